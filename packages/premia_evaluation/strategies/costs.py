"""What trading and borrowing cost, as shares of capital."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from premia_evaluation.portfolios.returns import BASIS_POINT
from premia_evaluation.strategies.outlook import Outlook
from premia_schemas.arrays import Doubles
from premia_schemas.portfolio_settings import PortfolioSettings

IMPACT = 0.2
"""Trading 1% of a day's value costs 0.1% of the trade (Jensen, Kelly, Malamud and Pedersen)."""
_NARROW_QUANTILE = 0.25
"""A spread that is estimated from prices often comes out as zero. It is replaced by this quantile of the others,
or the optimiser would trade those stocks for nothing."""
_THIN_QUANTILE = 0.1
"""A stock with no traded value gets this quantile of the others'."""


class Costs(NamedTuple):
    """A trade δ costs Σ linear·|δ| + Σ impact·δ²/2, and a month's short positions cost `borrow` of their size."""

    linear: Doubles
    impact: Doubles
    borrow: float

    @classmethod
    def of(cls, outlook: Outlook, settings: PortfolioSettings) -> Self:
        spreads, traded = outlook.spreads, outlook.traded_value
        if (is_positive := spreads > 0).any():
            spreads = np.where(spreads == 0, np.quantile(spreads[is_positive], _NARROW_QUANTILE), spreads)
        is_flat = np.isnan(spreads) | (not settings.use_spreads)
        linear = np.where(is_flat, cls.flat(settings), spreads / 2)
        impact = np.zeros(len(traded))
        if settings.capital and (known := ~np.isnan(traded)).any():
            impact = settings.capital * IMPACT / np.where(known, traded, np.quantile(traded[known], _THIN_QUANTILE))
        return cls(linear, impact, settings.borrow_fee_bps * BASIS_POINT / 12)

    @staticmethod
    def flat(settings: PortfolioSettings) -> float:
        return settings.cost_bps * BASIS_POINT

    def spread_paid(self, trades: Doubles) -> Doubles:
        return self.linear * np.abs(trades)

    def impact_paid(self, trades: Doubles) -> Doubles:
        return self.impact * np.square(trades) / 2

    def fee_paid(self, weights: Doubles) -> Doubles:
        return self.borrow * np.maximum(-weights, 0)


def describe_costs(settings: PortfolioSettings, rows: int, with_spread: int, with_traded_value: int) -> Iterator[str]:
    """Which costs are charged on these rows."""
    flat = f"a flat {settings.cost_bps:g} basis points"
    if not with_spread or not settings.use_spreads:
        why = "use_spreads is off" if with_spread else "the data gives no bid-ask spreads"
        yield f"Every trade pays {flat}, since {why}."
    elif with_spread == rows:
        yield "Every trade pays half its stock's bid-ask spread."
    else:
        lacking = f"{1 - with_spread / rows:.1%} of stock-months"
        yield f"A trade pays half its stock's bid-ask spread, or {flat} in the {lacking} without one."
    if not with_traded_value:
        yield "No price impact is charged, since the data gives no traded values."
    elif not settings.capital:
        yield "No price impact is charged, since no capital is set."
    else:
        thin = "" if with_traded_value == rows else " A stock without one is taken to be among the thinnest."
        yield f"Price impact is that of a fund of {settings.capital:,.0f}, beside each stock's traded value.{thin}"
    yield f"Short positions pay {settings.borrow_fee_bps:g} basis points a year."
