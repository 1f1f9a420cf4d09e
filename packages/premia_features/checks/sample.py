"""A sample of whole stock histories, small enough for the leak check to search in many ways."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from premia_features.rows.lookup import Lookup
from premia_features.scaling import scaled_ranks
from premia_features.threads import in_threads
from premia_schemas.arrays import Floats, Integers

MARKET_CAP = "the market cap"
_ROWS, _FEWEST_A_MONTH = 80_000, 120
_LABELS = ("industry", "exchange", "country")
_CLOSE_PAIR, _MOST_PAIRS = 0.9, 25
_PARTS = 16


class Ranked(NamedTuple):
    """Months × columns × stocks."""

    ranks: Floats
    """Within the month, from −1 to 1, and 0 where missing."""
    present: Floats
    """1 or 0."""

    @classmethod
    def of(cls, values: Floats) -> "Ranked":
        ranks = np.concatenate(in_threads(scaled_ranks, np.array_split(values, _PARTS)))
        return cls(ranks, (~np.isnan(values)).astype(np.float32))

    def only(self, columns: slice | Integers) -> "Ranked":
        return Ranked(self.ranks[:, columns], self.present[:, columns])


class Subject(NamedTuple):
    """What a column is made from, and what to call it."""

    features: tuple[str, ...]
    text: str


class View(NamedTuple):
    """One form in which the features might hold a return."""

    subjects: list[Subject]
    columns: Ranked


@dataclass(frozen=True)
class LeakSample:
    """Every month has the same number of places, and those that no stock fills hold NaN, −1 or null."""

    months: list[date]
    stocks: Integers
    """Months × stocks: each one's place in `stock_names`."""
    stock_names: list[str]
    labels: pl.DataFrame
    """Any industry, exchange and country, with a row for each place of each month."""
    values: Floats
    """Months × columns × stocks: the features, and last the market cap."""
    returns: Floats
    """Last month's, the month's own, and those of as many later months as the horizon has."""
    excess: Floats
    """Over the month, and over the horizon."""
    return_ranks: Ranked
    target: Ranked
    levels: View
    changes: View
    """Since the month before. A size or a ratio taken at the month's closing price shows only here."""
    gaps: View
    pairs: View

    @property
    def horizon(self) -> int:
        return int(self.returns.shape[1]) - 2

    @property
    def views(self) -> tuple[View, ...]:
        return self.levels, self.changes, self.gaps, self.pairs

    @cached_property
    def years(self) -> list[slice]:
        return _years(len(self.months))

    @property
    def runs(self) -> list[slice]:
        """Which of `years` are judged together: all, each two in a row, and each alone."""
        count = len(self.years)
        lengths = sorted({count, min(2, count), 1}, reverse=True)
        return [slice(first, first + length) for length in lengths for first in range(count - length + 1)]

    def months_of(self, run: slice) -> slice:
        return slice(self.years[run][0].start, self.years[run][-1].stop)


class Sampler:
    """Draws the same stocks month after month, for as long as they have returns."""

    def __init__(self, rows: pl.DataFrame, features: Sequence[str], horizon: int) -> None:
        codes, has_return = rows["stock"].to_physical().to_numpy(), rows["ret"].is_not_null().to_numpy()
        draw = np.random.default_rng(0).permutation(int(codes.max()) + 1)
        starts = [0, *rows["month"].rle().struct.field("len").cum_sum()]
        months = [slice(first, end) for first, end in pairwise(starts) if has_return[first:end].any()]
        most = max(_FEWEST_A_MONTH, _ROWS // max(1, len(months)))

        def drawn_in(month: slice) -> Integers:
            usable = month.start + np.flatnonzero(has_return[month])
            return np.sort(usable[draw[codes[usable]].argpartition(min(most, len(usable)) - 1)[:most]])

        drawn = list(map(drawn_in, months))
        self.months: list[date] = [rows["month"][month.start] for month in months]
        self._rows, self._names, self._horizon = rows, [*features, MARKET_CAP], horizon
        self._drawn = np.concatenate([np.empty(0, np.int64), *drawn])
        counts = np.array(list(map(len, drawn)), int)
        self._filled = np.arange(counts.max(initial=1)) < counts[:, None]
        self._month, self._place = np.nonzero(self._filled)
        self._values = self._empty(len(self._names))

    def add(self, values: Floats, first: int) -> None:
        """Takes its rows from `values`, which is features × the rows from `first` on."""
        part = slice(*self._drawn.searchsorted([first, first + values.shape[1]]))
        self._values[self._month[part], :-1, self._place[part]] = values[:, self._drawn[part] - first].T

    def sample(self) -> LeakSample:
        labels = [name for name in _LABELS if name in self._rows]
        wanted = ["stock", "month", "PreviousRet", "ret", "MonthReturn", "excess_return", "market_cap", *labels]
        rows, values, names = self._rows.select(wanted)[self._drawn], self._values, self._names
        histories = self._rows.select("stock", "month", "ret").filter(pl.col("stock").is_in(rows["stock"].implode()))
        found = Lookup(histories, rows)
        later = [found.take(["ret"], -ahead)["ret"] for ahead in range(1, self._horizon + 1)]
        returns = self._spread([rows["PreviousRet"], rows["ret"], *later])
        excess = self._spread([rows["MonthReturn"], rows["excess_return"]])
        values[:, -1:] = self._spread([rows["market_cap"]])
        stocks = np.full(self._filled.shape, -1)
        stocks[self._filled] = rows["stock"].rank("dense").to_numpy() - 1
        places = pl.Series(self._filled.ravel().cumsum() - 1).scatter(np.flatnonzero(~self._filled), None)
        levels = View(_subjects(names, "{}"), Ranked.of(values))
        return LeakSample(
            months=self.months,
            stocks=stocks,
            stock_names=rows["stock"].unique().sort().to_list(),
            labels=pl.DataFrame([rows[name].gather(places) for name in labels]),
            values=values,
            returns=returns,
            excess=excess,
            return_ranks=Ranked.of(returns),
            target=Ranked.of(excess[:, 1:]),
            levels=levels,
            changes=View(_subjects(names, "the monthly change in {}"), _changes(values, stocks, self.months)),
            gaps=_gaps(names, levels.columns.present, stocks),
            pairs=_close_pairs(names, values, levels.columns),
        )

    def _empty(self, columns: int) -> Floats:
        return np.full((len(self.months), columns, self._filled.shape[1]), np.nan, np.float32)

    def _spread(self, columns: Sequence[pl.Series]) -> Floats:
        spread = self._empty(len(columns))
        for index, column in enumerate(columns):
            spread[:, index][self._filled] = column.cast(pl.Float32).to_numpy()
        return spread


def stacked(values: Floats) -> Floats:
    """Months × columns × stocks, as columns × stock-months."""
    return values.swapaxes(0, 1).reshape(values.shape[1], -1)


def _years(months: int) -> list[slice]:
    """Counted back from the end, where a change of source most often leaves a feature unlagged."""
    return [slice(max(0, end - 12), end) for end in range(months, 0, -12)][::-1]


def _subjects(names: Sequence[str], text: str) -> list[Subject]:
    return [Subject((name,), text.format(name)) for name in names]


def _changes(values: Floats, stocks: Integers, months: Sequence[date]) -> Ranked:
    changes = np.full_like(values, np.nan)
    for month, (previous, current) in enumerate(pairwise(months), 1):
        if (current - previous).days <= 31:
            _, now, then = np.intersect1d(stocks[month], stocks[month - 1], return_indices=True)
            # Halved, so that the difference of two huge values stays finite.
            changes[month][:, now] = values[month][:, now] / 2 - values[month - 1][:, then] / 2
    return Ranked.of(changes)


def _gaps(names: Sequence[str], present: Floats, stocks: Integers) -> View:
    """A young stock has no history and wild returns, so only a gap after a value counts."""
    seen, had = np.zeros((stocks.max() + 2, len(names)), np.float32), np.empty_like(present)
    for month, listed in enumerate(stocks):
        had[month] = seen[listed].T
        seen[listed] = np.maximum(seen[listed], present[month].T)
    gaps = had * (1 - present)
    found = np.flatnonzero(gaps.any(axis=(0, 2)))
    return View(_subjects([names[i] for i in found.tolist()], "whether {} is missing"), Ranked(gaps, had).only(found))


def _close_pairs(names: Sequence[str], values: Floats, levels: Ranked) -> View:
    """The difference and the ratio of the pairs that are most alike in some year.

    Two prices a month apart are such a pair, and their ranks may be too coarse to show the return between them.
    """
    closest = np.zeros((len(names), len(names)))
    for year in _years(len(values)):
        x = stacked(levels.ranks[year])
        squares = np.square(x) @ stacked(levels.present[year]).T
        alike = np.where(np.minimum(squares, squares.T) > 10, x @ x.T / np.sqrt(squares * squares.T + 1e-9), 0)
        closest = np.where(np.abs(alike) > np.abs(closest), alike, closest)
    pairs = np.argwhere(np.triu(np.abs(closest), 1) > _CLOSE_PAIR).tolist()
    pairs = sorted(pairs, key=lambda pair: -abs(closest[*pair]))[:_MOST_PAIRS]
    subjects, columns = [], [values[:, :0]]
    for a, b in pairs:
        forms = (
            {"minus": np.subtract, "divided by": np.divide}
            if closest[a, b] > 0
            else {"plus": np.add, "times": np.multiply}
        )
        for word, combine in forms.items():
            subjects.append(Subject((names[a], names[b]), f"{names[a]} {word} {names[b]}"))
            with np.errstate(all="ignore"):
                columns.append(combine(values[:, [a]], values[:, [b]]))
    combined = np.concatenate(columns, axis=1)
    return View(subjects, Ranked.of(np.where(np.isfinite(combined), combined, np.float32(np.nan))))
