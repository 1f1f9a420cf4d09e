"""A signal's portfolio tables: sorts, costs, subperiods, alphas, and spanning by other features' portfolios."""

from collections.abc import Mapping, Sequence
from typing import get_args

import polars as pl

from premia_evaluation.inference import mean_test
from premia_evaluation.portfolios.months import Month
from premia_evaluation.portfolios.performance import alphas, break_even_bps, performance
from premia_evaluation.portfolios.returns import BASIS_POINT
from premia_evaluation.signals.sorts import (
    SORTS,
    market_returns,
    size_third,
    sorted_returns,
    spreads_side_by_side,
)
from premia_schemas.arrays import Floats
from premia_schemas.portfolio_settings import Weighting
from premia_schemas.result_tables import Records
from premia_schemas.result_tables.signal import SIGNAL_TABLES, SIZES

OWN_MARKET, ALL_CLOSEST = "own market", "all of these"


def sort_tables(months: Sequence[Month], values: Floats, direction: int, cost_bps: float) -> dict[str, pl.DataFrame]:
    """`direction` is 1 if the high end is the one to buy, and −1 if the low. Only figures after costs depend on it."""
    everyone = {
        (weighting, sort): rows
        for sort in SORTS
        for weighting, rows in sorted_returns(months, values, sort, get_args(Weighting), traded=True).items()
    }
    large = sorted_returns(months, values, among=lambda opening: opening.is_large, traded=True)
    variants = {(*key, "all"): rows for key, rows in everyone.items()}
    variants |= {(weighting, "deciles", "no_microcaps"): rows for weighting, rows in large.items()}
    records = {
        "sorts": (
            (weighting, sort, number, *_mean(rows[str(number)]))
            for (weighting, sort), rows in everyone.items()
            for number in range(1, SORTS[sort] + 1)
        ),
        "size_sorts": sorted(_size_sorts(months, values), key=lambda line: str(line[0])),
        "portfolio_summary": ((*key, *_summary(rows, direction, cost_bps)) for key, rows in variants.items()),
        "subperiods": (
            (weighting, f"{half['month'][0]:%Y-%m} to {half['month'][-1]:%Y-%m}", *_mean(half["spread"]))
            for (weighting, sort), rows in everyone.items()
            for half in rows.iter_slices((len(rows) + 1) // 2)
            if sort == "deciles"
        ),
    }
    tables = {name: SIGNAL_TABLES[name].of(lines) for name, lines in records.items()}
    monthly: dict[tuple[str, ...], pl.DataFrame] = {
        key: rows["month", "spread", "turnover"] for key, rows in variants.items()
    }
    return tables | {"long_short": SIGNAL_TABLES["long_short"].stacked(monthly)}


def _mean(returns: pl.Series) -> tuple[float | None, float | None]:
    return mean_test(returns.to_numpy())[:2]


def _size_sorts(months: Sequence[Month], values: Floats) -> Records:
    for third, size in enumerate(SIZES):
        for weighting, rows in sorted_returns(months, values, "quintiles", among=size_third(third)).items():
            yield weighting, size, *rows.select("1", "2", "3", "4", "5").mean().row(0), *_mean(rows["spread"])


def _summary(rows: pl.DataFrame, direction: int, cost_bps: float) -> tuple[object, ...]:
    spreads, turnover = rows["spread"].to_numpy(), rows["turnover"].to_numpy()
    net = direction * spreads - cost_bps * BASIS_POINT * turnover
    gross = *mean_test(spreads)[:2], performance(spreads).sharpe, float(turnover.mean())
    return (
        len(rows),
        *gross,
        *mean_test(net)[:2],
        performance(net).sharpe,
        break_even_bps(direction * spreads, turnover),
    )


def alpha_table(
    months: Sequence[Month],
    long_short: pl.DataFrame,
    factors: pl.DataFrame | None,
    models: Mapping[str, tuple[str, ...]],
) -> pl.DataFrame:
    """Over the panel's own market, which every study has, and over each of the factor `models`."""
    market = pl.DataFrame(list(market_returns(months)), ["month", "market"], orient="row")
    own: Mapping[str, tuple[str, ...]] = {OWN_MARKET: ("market",)}
    sets = [(market, own)] if factors is None else [(market, own), (factors, models)]
    return SIGNAL_TABLES["alphas"].of(
        line
        for weighting, spreads in _decile_spreads(long_short).items()
        for returns, named in sets
        for line in _alphas(weighting, spreads, returns, named)
    )


def spanning_table(months: Sequence[Month], long_short: pl.DataFrame, closest: Mapping[str, Floats]) -> pl.DataFrame:
    """Over each close feature's own decile spread, and over all of them."""
    sorts = {name: sorted_returns(months, values) for name, values in closest.items()}
    lines: list[tuple[object, ...]] = []
    for weighting, spreads in _decile_spreads(long_short).items():
        # Under numbers, since a feature's name could be that of any column.
        found = {name: rows[weighting] for name, rows in sorts.items() if weighting in rows}
        columns = {name: f"Feature{number}" for number, name in enumerate(found)}
        models: dict[str, tuple[str, ...]] = {name: (column,) for name, column in columns.items()}
        if len(found) > 1:
            models[ALL_CLOSEST] = tuple(columns.values())
        if found:
            factors = spreads_side_by_side({columns[name]: rows for name, rows in found.items()})
            lines += _alphas(weighting, spreads, factors, models)
    return SIGNAL_TABLES["spanning"].of(lines)


def _decile_spreads(long_short: pl.DataFrame) -> dict[str, pl.DataFrame]:
    by_weighting = long_short.filter(sort="deciles", universe="all").group_by("weighting", maintain_order=True)
    return {str(weighting): rows for (weighting,), rows in by_weighting}


def _alphas(
    weighting: str, spreads: pl.DataFrame, factors: pl.DataFrame, models: Mapping[str, tuple[str, ...]]
) -> Records:
    for line in alphas(spreads, factors, models):
        yield weighting, *(line[name] for name in ("factors", "months", "alpha", "t", "r2"))
