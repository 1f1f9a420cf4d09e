"""Decides what each portfolio holds. Nothing here sees a return."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from premia_evaluation.portfolios.months import Opening, Positions, follows, months_of
from premia_evaluation.sorting import DECILES, Sort, sort_into_deciles
from premia_schemas.arrays import Doubles, Mask
from premia_schemas.portfolio_settings import Weighting
from premia_schemas.result_tables import UNIVERSES, WEIGHTINGS

TIMINGS = ("base", "late")
LEGS = ("long", "short")
CAP_QUANTILE = 0.8


@dataclass(frozen=True)
class Legs:
    """The stocks in either extreme group, as positions in the month. Each leg's weights sum to one."""

    members: Positions
    long: Doubles
    short: Doubles

    @property
    def largest(self) -> float:
        return float(np.abs(self.long - self.short).max())


@dataclass(frozen=True)
class Formed:
    """One model's ten portfolios for one month."""

    model: str
    weighting: str
    universe: str
    timing: str
    members: Positions
    forecasts: Doubles
    sizes: Doubles
    """What each member is weighted by."""
    sort: Sort
    legs: Legs | None
    """None when either extreme decile has no stock with a market cap to weigh it by."""


def form(opening: Opening, before: Opening | None) -> Iterator[Formed]:
    """Every portfolio of one month. `before` is the month before, whose forecasts the `late` ones are sorted on."""
    everyone = np.arange(len(opening.stocks))
    sources = {"base": (opening, everyone, everyone)}
    if before and follows(opening.month, before.month):
        _, now, then = np.intersect1d(opening.stocks, before.stocks, assume_unique=True, return_indices=True)
        sources["late"] = before, now, then
    for (timing, (source, members, places)), universe in product(sources.items(), UNIVERSES):
        if universe == "no_microcaps":
            members, places = members[large := opening.is_large[members]], places[large]
        if len(members) < DECILES:
            continue
        sizes = {"equal": np.ones(len(members))} | ({"value": opening.caps[members]} if opening.microcap_rule else {})
        for model, everyones in source.forecasts.items():
            sort = sort_into_deciles(forecasts := everyones[places])
            for weighting, legs in extreme_legs(sort, members, sizes).items():
                yield Formed(model, weighting, universe, timing, members, forecasts, sizes[weighting], sort, legs)


def position_sizes(caps: Doubles, weighting: Weighting, on_nyse: Mask | None = None) -> Doubles:
    """What stocks are weighted by. An unknown cap is zero.

    Capped weights stop at the 80th percentile (Jensen, Kelly and Pedersen): of the NYSE's caps, if any are known.
    """
    if weighting == "equal":
        return np.ones(len(caps))
    known = caps > 0
    if weighting == "value" or not known.any():
        return caps
    listed = known if on_nyse is None or not (known & on_nyse).any() else known & on_nyse
    return np.minimum(caps, np.quantile(caps[listed], CAP_QUANTILE))


def extreme_legs(sort: Sort, members: Positions, sizes: Mapping[str, Doubles]) -> dict[str, Legs | None]:
    """The top and bottom groups of the sorted `members`, under each weighting."""
    held = np.flatnonzero(sort.shares[:, [0, -1]].any(axis=1).take(sort.cells))
    cells, positions = sort.cells[held], members[held]
    top, bottom = sort.shares[:, -1].take(cells), sort.shares[:, 0].take(cells)
    return {name: _legs(positions, top * (part := size[held]), bottom * part) for name, size in sizes.items()}


def _legs(members: Positions, long: Doubles, short: Doubles) -> Legs | None:
    long_total, short_total = long.sum(), short.sum()
    return Legs(members, long / long_total, short / short_total) if long_total and short_total else None


def leg_weights(rows: pl.DataFrame, model: str) -> pl.DataFrame:
    """stock, month and its weight in each leg of the model's long-short portfolios. `rows` are as for `backtest`.

    The legs are kept apart because a flat forecast nets them to zero, which would hide how they were weighted.
    """
    months, before = [], None
    for opening, _ in months_of(rows, [model]):
        weights = {key: np.zeros(len(opening.stocks)) for key in product(WEIGHTINGS, UNIVERSES, TIMINGS, LEGS)}
        for formed in form(opening, before):
            if legs := formed.legs:
                for leg, held in zip(LEGS, (legs.long, legs.short), strict=True):
                    weights[formed.weighting, formed.universe, formed.timing, leg][legs.members] = held
        columns = {" ".join(key): column for key, column in weights.items()}
        months.append(pl.DataFrame({"stock": opening.names, "month": opening.month} | columns))
        before = opening
    return pl.concat(months)
