"""Finds the rows that sum up a table's other rows. Total is also a company, so the figures must bear it out."""

from collections.abc import Collection, Mapping
from contextlib import suppress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from premia_sources.any_table.kinds import numbers_and_words
from premia_sources.cells.bad_cell import BadCellError

_LABELS = {
    "sum": r"\b(sub-?)?total[es]?\b|^(sum|summe|somme|suma|gesamt|razem|all|overall)\W*$|合计|合計|总计|小计",
    "mean": r"\b(average|avg|mean)\b|平均",
    "median": r"\bmedian\b",
}
# Figures are often saved as they were shown.
_ROUNDING = 2e-3
_LAST_DECIMAL = 0.0051
_FEWEST_ROWS = 4


def find_totals(columns: Mapping[str, pl.Series], figures: Collection[str], decimal_mark: str) -> list[int]:
    """The places of such rows. `figures` names the columns that may hold numbers."""
    height = len(next(iter(columns.values())))
    if height < _FEWEST_ROWS:
        return []
    numbers = []
    labelled: dict[int, str] = {}
    for name, cells in columns.items():
        if cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Categorical, pl.Enum):
            # The caller refuses a column that cannot be read, if it is to be used.
            with suppress(BadCellError):
                values, words = numbers_and_words(cells, decimal_mark)
                labelled |= _labelled_rows(words)
                if name in figures and values.drop_nulls().n_unique() > 1:
                    numbers.append(values.to_numpy())
    if not numbers:
        return []
    others = np.ones(height, bool)
    others[list(labelled)] = False
    totals, first = [], 0
    for row, statistic in sorted(labelled.items()):
        if _sums_up(numbers, row, others, statistic) or _sums_up(numbers, row, slice(first, row), statistic):
            totals.append(row)
            first = row + 1
        else:
            others[row] = True
    # pandas loses the label when it saves a table without its index.
    last = height - 1
    if last not in labelled and _matches(numbers, last, slice(last), "sum").sum() >= max(2, len(numbers) / 2):
        totals.append(last)
    return totals


def _labelled_rows(words: pl.Series) -> dict[int, str]:
    found: dict[int, str] = {}
    for statistic, pattern in _LABELS.items() if words.count() else ():
        rows = words.str.contains(f"(?i){pattern}").arg_true()
        # A word in many rows is a category, such as a rating of Average.
        if len(rows) <= (min(len(words) / 3, 1000) if statistic == "sum" else 1):
            found |= dict.fromkeys(rows, statistic)
    return found


def _sums_up(numbers: list[NDArray[np.float64]], row: int, others: NDArray[np.bool_] | slice, statistic: str) -> bool:
    matches = _matches(numbers, row, others, statistic)
    # A row of totals often has ratios too, which are not sums. No firm equals all the others by chance.
    is_grand_total = statistic == "sum" and not isinstance(others, slice)
    return bool(matches.any() and (is_grand_total or matches.mean() >= 0.5))


def _matches(
    numbers: list[NDArray[np.float64]], row: int, others: NDArray[np.bool_] | slice, statistic: str
) -> NDArray[np.bool_]:
    """For each of the row's figures other than zero, whether it is that statistic of the others."""
    matches = []
    for values in numbers:
        rest = values[others]
        rest = rest[~np.isnan(rest)]
        if len(rest) and np.nan_to_num(values[row]):
            slack = 0 if statistic == "sum" else _LAST_DECIMAL
            # A flag with one other 1 equals its column's sum by chance.
            is_trivial = len(rest) > 1 and np.count_nonzero(rest) < 2
            matches.append(np.isclose(values[row], getattr(np, statistic)(rest), _ROUNDING, slack) and not is_trivial)
    return np.array(matches, bool)
