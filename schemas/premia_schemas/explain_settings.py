"""What a run explains, and on how many rows."""

from typing import Literal

from pydantic import Field, PositiveInt

from premia_schemas.section import Section

WHY_UNEXPLAINED = (
    "only the forecasts are known of a file, or of a regressor that was added with explain=False or by premia 0.1"
)


class ExplainSettings(Section):
    """Importance and SHAP values for every model."""

    enabled: bool = True
    """Whether a run makes them. `premia explain` works either way."""
    importance_on: Literal["test", "training"] = "test"
    """Whose R² importance is measured on. "training" takes 24 months, evenly spread, of each fit's own years."""
    shap_rows: int = Field(600, ge=1, le=20_000)
    """Stock-months drawn from each test year for SHAP values."""
    orderings: PositiveInt = Field(16, le=10_000)
    """Orders of the predictors that sampled SHAP values are averaged over. Four times as many halve the error."""
    pictured: tuple[str, ...] = Field((), max_length=4)
    """Up to four models whose SHAP values the report draws. By default the best three by R², ensembles aside."""
