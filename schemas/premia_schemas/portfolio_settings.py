"""The settings of the decile portfolios."""

from pydantic import Field

from premia_schemas.section import Section


class PortfolioSettings(Section):
    """Decile portfolios, sorted afresh each month on each model's forecasts. No fit depends on these."""

    cost_bps: float = Field(25, ge=0, le=10_000)
    """The cost of trading, in basis points of every amount bought or sold."""
    delisting_return: float = Field(-0.3, ge=-1, le=0)
    """In the delisting stress, the return of a held stock that has none and never has one again."""
