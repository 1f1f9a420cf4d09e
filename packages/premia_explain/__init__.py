"""Why a model forecasts what it does: importance, SHAP values and marginal effects."""
