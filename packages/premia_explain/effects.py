"""Marginal effects: the forecast along one characteristic, for a stock that is at the median of all the others."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from premia_explain.parts import PERCENTILES, Combination, Recorded, Term, by_term, weighted_sum
from premia_features.design import PanelArrays
from premia_schemas.arrays import Doubles

LEVELS = {"low": 10, "high": 90}
SIZE = "mvel1"
_MEDIAN = PERCENTILES.index(50)
_ROWS_FOR_PERCENTILES = 10_000


def marginal_effects(
    models: Mapping[str, Combination], panel: PanelArrays, fitted_macro: Doubles, macro_variables: Sequence[str]
) -> Iterator[tuple[str, pl.DataFrame]]:
    """For each model: given, level, characteristic, percentile, and the effect against the 50th.

    Ranks and votes only deal their members' weighted forecasts out again, so they have that sum's effects.
    """
    keys, made_up = effect_rows(panel, fitted_macro, macro_variables)

    def forecasts(term: Term) -> Doubles:
        if isinstance(term, Recorded):
            return np.zeros(len(keys)) if term.curves is None else term.curves
        return term.predict(made_up)

    for name, by_member in by_term(models, forecasts):
        curves = weighted_sum(models[name], by_member).reshape(-1, len(PERCENTILES))
        table = keys.with_columns(effect=(curves - curves[:, [_MEDIAN]]).ravel())
        yield name, table.filter((pl.col("given") != "size") | (pl.col("characteristic") != SIZE))


def effect_rows(
    panel: PanelArrays, fitted_macro: Doubles, macro_variables: Sequence[str]
) -> tuple[pl.DataFrame, PanelArrays]:
    """What each made-up row stands for, and the rows.

    The macro state is the fitted months' mean. `given` is "nothing", "size" or a macro variable, which is then
    set to its low or high level. One that has either name is marked "(macro)".
    """
    spread = panel.characteristics[:: max(1, len(panel.returns) // _ROWS_FOR_PERCENTILES)]
    grid = np.percentile(spread, PERCENTILES, axis=0, method="nearest")
    median, usual = grid[_MEDIAN], fitted_macro.mean(axis=0)
    cases = {("nothing", "median"): (median, usual)}
    for level, percentile in LEVELS.items():
        if SIZE in panel.names:
            stock = np.where(np.array(panel.names) == SIZE, grid[PERCENTILES.index(percentile)], median)
            cases["size", level] = (stock, usual)
        for place, variable in enumerate(macro_variables):
            state = np.where(np.arange(len(usual)) == place, np.percentile(fitted_macro[:, place], percentile), usual)
            cases[f"{variable} (macro)" if variable in ("nothing", "size") else variable, level] = (median, state)

    # Each case is a month of a made-up panel.
    stocks, states = (np.array(part) for part in zip(*cases.values(), strict=True))
    varied = np.eye(panel.width, dtype=bool)[:, None, :]
    rows = np.where(varied, grid, stocks[:, None, None, :]).reshape(-1, panel.width)
    made_up = PanelArrays.of(rows, np.zeros(len(rows)), np.full(len(cases), grid.size), states, names=panel.names)
    keys = pl.DataFrame(list(cases), ["given", "level"], orient="row")
    for more in ({"characteristic": panel.names}, {"percentile": PERCENTILES}):
        keys = keys.join(pl.DataFrame(more), how="cross", maintain_order="left_right")
    return keys, made_up
