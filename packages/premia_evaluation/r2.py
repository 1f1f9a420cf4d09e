"""Out-of-sample R²: sums of squares by month, their bootstrap, and the thesis's compounded figure."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from premia_evaluation.scored_rows import ScoredRows, calendar_years, run_starts
from premia_schemas.arrays import Doubles, Integers, Mask


@dataclass(frozen=True)
class MonthlySums:
    months: NDArray[np.datetime64]
    rows: NDArray[np.intp]
    squared_returns: Doubles
    squared_errors: dict[str, Doubles]

    def r2(self, model: str, months: Mask | slice = slice(None)) -> float | None:
        """1 − Σ(r − r̂)² / Σr², pooled over the rows. Returns are not demeaned: the yardstick is zero."""
        return percent_explained(self.squared_errors[model][months], self.squared_returns[months])

    def mean_squared_errors(self, model: str) -> Doubles:
        return self.squared_errors[model] / self.rows


def monthly_sums(rows: ScoredRows, keep: Mask | slice = slice(None)) -> MonthlySums:
    """NumPy adds in a fixed order, which a parallel group-by does not."""
    months, returns = rows.months[keep], rows.returns[keep]
    starts = run_starts(months)
    return MonthlySums(
        months=months[starts],
        rows=np.diff(starts, append=len(months)),
        squared_returns=np.add.reduceat(returns**2, starts),
        squared_errors={
            model: np.add.reduceat((returns - forecasts[keep]) ** 2, starts)
            for model, forecasts in rows.forecasts.items()
        },
    )


def percent_explained(squared_errors: Doubles, yardstick: Doubles) -> float | None:
    total = yardstick.sum()
    return float(100 * (1 - squared_errors.sum() / total)) if total > 0 else None


def pooled_r2(returns: Doubles, forecasts: Doubles) -> float | None:
    """R² in percent, over the rows whose return is not NaN."""
    known = ~np.isnan(returns)
    return percent_explained((returns - forecasts)[known] ** 2, returns[known] ** 2)


DRAWS = 2000
SEED = 0
FEWEST_MONTHS = 12
"""With fewer, the resamples are too alike for their spread to mean anything."""


def resampled_months(months: int, horizon: int = 1) -> Integers:
    """A circular block bootstrap: DRAWS rows of month positions, in blocks of about months^(1/3), or a horizon."""
    block = max(round(months ** (1 / 3)), horizon)
    starts = np.random.default_rng(SEED).integers(months, size=(DRAWS, math.ceil(months / block), 1))
    return ((starts + np.arange(block)) % months).reshape(DRAWS, -1)[:, :months]


def can_resample(months: int, horizon: int) -> bool:
    return months >= max(FEWEST_MONTHS, 4 * horizon)


def r2_interval(
    squared_errors: Doubles, yardstick: Doubles, horizon: int = 1
) -> tuple[float, float] | tuple[None, None]:
    """The 95% percentile interval of 100 (1 − Σ squared_errors / Σ yardstick), from monthly sums."""
    if not can_resample(len(yardstick), horizon):
        return None, None
    draws = resampled_months(len(yardstick), horizon)
    totals = yardstick[draws].sum(axis=1)
    if not totals.all():
        return None, None
    low, high = np.quantile(100 * (1 - squared_errors[draws].sum(axis=1) / totals), [0.025, 0.975])
    return float(low), float(high)


def compound_by_year(rows: ScoredRows) -> ScoredRows:
    """One row a (stock, year), dated by the year, in the size group of its first scored month.

    It leaks. February's forecast is made knowing January's return, which is part of the year being forecast.
    """
    years = calendar_years(rows.months)
    stocks = rows.stocks.rank("dense").to_numpy()
    order = np.lexsort((stocks, years))  # stable, so that each stock's months stay in order
    starts = run_starts(years[order], stocks[order])
    first = order[starts]

    def compound(monthly: Doubles) -> Doubles:
        return np.multiply.reduceat(1 + monthly[order], starts) - 1

    return ScoredRows(
        stocks=rows.stocks.gather(first),
        months=rows.months[first].astype("datetime64[Y]"),
        returns=compound(rows.returns),
        forecasts={model: compound(forecasts) for model, forecasts in rows.forecasts.items()},
        groups={group: members[first] for group, members in rows.groups.items()},
    )
