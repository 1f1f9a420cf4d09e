"""Sums of squares by month: all that R² and the Diebold-Mariano test need to know of the rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from premia_evaluation.scored_rows import ScoredRows, run_starts
from premia_schemas.arrays import Doubles, Mask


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
