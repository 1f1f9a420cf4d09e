"""The settings of the decile portfolios and of the strategies."""

from typing import Literal, get_args

from pydantic import Field, field_validator

from premia_schemas.section import Section

Strategy = Literal["deciles", "banded", "optimal", "long_only"]
STRATEGY_NAMES: tuple[Strategy, ...] = get_args(Strategy)
Weighting = Literal["equal", "value", "capped"]


class PortfolioSettings(Section):
    """Decile portfolios of every model, and strategies that could be traded. No fit depends on these."""

    cost_bps: float = Field(25, ge=0, le=10_000)
    """The cost of trading, in basis points of every amount bought or sold."""
    delisting_return: float = Field(-0.3, ge=-1, le=0)
    """In the delisting stress, the return of a held stock that has none and never has one again."""
    strategies: tuple[Strategy, ...] = STRATEGY_NAMES
    """Any of deciles, banded, optimal and long_only. The settings below are theirs."""
    models: tuple[str, ...] = ()
    """The models whose forecasts they trade. Empty takes the study's default model."""
    use_spreads: bool = True
    """Whether a stock whose bid-ask spread is known costs half of that to trade, in place of cost_bps."""
    borrow_fee_bps: float = Field(25, ge=0, le=10_000)
    """The yearly fee on short positions, in basis points."""
    capital: float = Field(0, ge=0, le=1e18)
    """The fund's size, in the currency of the traded values. At 0 its trades move no price."""
    weighting: Weighting = "equal"
    """Within each side of deciles and banded: "equal", "value", or value "capped" at the 80th percentile."""
    band: float = Field(0.3, ge=0.1, le=0.5)
    """banded keeps a stock while it stays in this share at the top, or at the bottom."""
    target_volatility: float = Field(0.1, ge=0.001, le=1)
    """The yearly volatility that optimal aims at."""
    tracking_error: float = Field(0.04, ge=0.001, le=1)
    """The yearly volatility that long_only aims at, around its benchmark."""
    max_position: float | None = Field(None, gt=0, le=1)
    """The largest weight of a stock in optimal and long_only. Unless set, it may differ from the benchmark's (0 in
    optimal) by 0.05, or by 4 over the number of stocks if that is more."""
    max_leverage: float | None = Field(None, ge=0.01, le=100)
    """The most that optimal may hold, long and short together. Unless set, it takes less risk rather than pass 6."""
    neutral: tuple[str, ...] = ()
    """What optimal and long_only take no bet on: "market" (beta), "industries", or names of features."""

    @field_validator("strategies", "models", "neutral", mode="before")
    @classmethod
    def _one_or_many(cls, names: object) -> object:
        return (names,) if isinstance(names, str) else names

    @field_validator("strategies", "models")
    @classmethod
    def _without_repeats(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(names))

    @field_validator("neutral")
    @classmethod
    def _named_as_features_are(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name.strip().lower() for name in names))
