"""SHAP values: each forecast as a base plus one contribution for each predictor."""
