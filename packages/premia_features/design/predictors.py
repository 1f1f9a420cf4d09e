"""The predictors that a panel gives, under one fit's macro scale and industries."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from premia_features.design.panel import NO_INDUSTRY, PanelArrays, slices
from premia_features.macro_scaling import MacroScaler
from premia_features.threads import in_threads
from premia_schemas.arrays import Doubles, Floats, Integers
from premia_schemas.registry import PAST_SIGNALS

_ROWS_A_TASK, _BLOCK_ROWS = 40_000, 1000


@dataclass(frozen=True)
class Design:
    """What a model sees: a panel, with the macro scale and the industries of the window that was fitted."""

    panel: PanelArrays
    scaler: MacroScaler
    industries: tuple[int, ...] = ()
    """Those that have a dummy."""
    demeaned: bool = False

    def __len__(self) -> int:
        return len(self.panel.characteristics)

    @cached_property
    def state(self) -> Floats:
        """(1, scaled macro), one row a month."""
        scaled = self.scaler(self.panel.macro)
        return np.column_stack([np.ones(len(scaled)), scaled]).astype(np.float32)

    @cached_property
    def dummy(self) -> NDArray[np.uint8]:
        """Each row's place in `industries`, or one past their end if it has no dummy."""
        places = np.full(NO_INDUSTRY + 1, len(self.industries), np.uint8)
        places[list(self.industries)] = np.arange(len(self.industries))
        return places.take(self.panel.industry)

    @cached_property
    def target_shift(self) -> Doubles:
        """What comes off each month's returns: their mean, when the target is demeaned."""
        if not self.demeaned:
            return np.zeros(len(self.state))
        panel = self.panel
        means = panel.month_means(panel.weighted(panel.returns))
        return means if panel.weights is None else means / panel.month_means(panel.weights)

    @cached_property
    def target(self) -> Doubles:
        returns = self.panel.returns
        return returns - self.panel.by_row(self.target_shift) if self.demeaned else returns

    @cached_property
    def target_mean(self) -> float:
        return self.mean(self.target)

    def mean(self, values: Doubles) -> float:
        """Over the rows, by their weights."""
        return float(self.panel.weighted(values).mean())

    @property
    def interactions(self) -> int:
        return int(self.state.shape[1]) * self.panel.width

    @property
    def predictors(self) -> int:
        return self.interactions + len(self.industries)

    def narrowed(self, columns: Integers, order: Literal["C", "F"] = "C", past: Floats | None = None) -> "Design":
        """With only these characteristics. The past's signals follow the last, and `past` saves reading them."""
        if np.array_equal(columns, np.arange(self.panel.width)) and self.panel.characteristics.flags[order]:
            return self
        panel, characteristics = self.panel, np.empty((len(self), len(columns)), np.float32, order)
        sources = [panel.characteristics]
        if columns.max() >= panel.width:
            sources.append(panel.past if past is None else past)

        def copy(blocks: list[tuple[int, slice]]) -> None:
            for _, rows in blocks:
                block = np.hstack([source[rows] for source in sources]) if sources[1:] else sources[0][rows]
                characteristics[rows] = block[:, columns] if order == "F" else block.take(columns, axis=1)

        in_threads(copy, self.tasks(_BLOCK_ROWS))
        names = tuple((*panel.names, *PAST_SIGNALS)[column] for column in columns if panel.names)
        narrow = PanelArrays.of(
            characteristics, panel.returns, np.diff(panel.starts), panel.macro, panel.industry, names
        )
        return replace(self, panel=replace(narrow, weights=panel.weights, read_past=panel.read_past))

    def thinned(self, most_rows: int | None) -> "Design":
        """Every kth row of each month, from a first one that moves from month to month."""
        if not most_rows or len(self) <= most_rows:
            return self
        every, months = -(-len(self) // most_rows), enumerate(pairwise(self.panel.starts))
        rows = [np.arange(start + month % min(every, end - start), end, every) for month, (start, end) in months]
        return replace(self, panel=self.panel.take(np.concatenate(rows)))

    def tasks(self, most_rows: int) -> list[list[tuple[int, slice]]]:
        """Every row once, as (month, rows) blocks that lie within a month, bundled into work for a thread."""
        tasks: dict[int, list[tuple[int, slice]]] = {}
        for month, (start, end) in enumerate(pairwise(self.panel.starts.tolist())):
            for rows in slices(end, most_rows, start):
                tasks.setdefault(rows.start // _ROWS_A_TASK, []).append((month, rows))
        return list(tasks.values())

    def dense(self, rows: Integers) -> Floats:
        """Z itself, for a sample or a block of rows."""
        state = self.state[self.panel.months_of(rows)]
        z = (state[:, :, None] * self.panel.columns(rows)[:, None, :]).reshape(len(rows), self.interactions)
        return np.hstack([z, self.dummy[rows, None] == np.arange(len(self.industries))]) if self.industries else z

    def mean_squared_error(self, forecasts: Doubles | float) -> float:
        return self.mean(np.square(self.target - forecasts))
