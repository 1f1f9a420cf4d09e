"""The settings that decide what models are fitted on."""

from typing import Literal, Self

from pydantic import Field, model_validator

from premia_schemas.section import Section

MacroScaling = Literal["minmax", "none"]
Target = Literal["excess", "demeaned", "standardised", "rank", "gaussian_rank", "size_relative"]
Weights = Literal["equal", "market_cap", "inverse_variance"]


class FittingSettings(Section):
    """What all models are fitted on."""

    target: Target = "excess"
    """What models fit: "excess" returns or, within each month, "demeaned", "standardised", "rank", "gaussian_rank" or
    "size_relative" ones. Forecasts are always in return units."""
    clip: float = Field(0, ge=0, lt=0.5)
    """The share of each month's returns that is winsorised at either end before fitting, such as 0.01."""
    weights: Weights = "equal"
    """How much each row of a month counts in a fit: "equal", by "market_cap", or by "inverse_variance"."""
    refit: bool = False
    """Whether the chosen settings are fitted again on the training and validation years together."""
    industry_dummies: bool = False
    """Whether each two-digit industry seen in the fitted years is a predictor."""
    macro_scaling: MacroScaling = "minmax"
    """With "minmax", the fitted years' range is mapped to -1..1 and later values are clipped; or "none"."""


class SplitSettings(Section):
    """Each test year has its own model: tuned on the years just before it, trained on earlier ones."""

    first_test_year: int = Field(ge=1800, le=2200)
    """The first year to forecast."""
    last_test_year: int | None = Field(None, ge=1800, le=2200)
    """The last year to forecast. Leave it out to go on as far as the data does."""
    validation_years: int = Field(ge=1, le=200)
    """How many years before a test year are kept for tuning."""
    first_training_year: int | None = Field(None, ge=1800, le=2200)
    """The first year to fit on. Leave it out to start where the data does."""
    training_years: int | None = Field(None, ge=1, le=400)
    """Train on only this many years before the validation years. Leave it out for a window that grows."""

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.last_test_year is not None and self.last_test_year < self.first_test_year:
            raise ValueError("last_test_year is before first_test_year")
        if self.first_training_year is not None and self.first_training_year >= self.first_test_year:
            raise ValueError("first_training_year must be before first_test_year")
        return self
