"""Importance: how much worse forecasts get when one variable is neutralised or shuffled, the model held fixed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from premia_explain.parts import (
    INDUSTRY,
    Combination,
    Recorded,
    Term,
    by_term,
    term_forecasts,
    weighted_sum,
)
from premia_explain.shifts import fitted_shifts
from premia_features.design import NO_INDUSTRY, PanelArrays
from premia_schemas.arrays import Doubles, Floats


def neutralised(panel: PanelArrays, fitted_macro: Doubles) -> PanelArrays:
    """A macro variable goes to its mean over the fitted months, since 0 on its scale can be a crash month."""
    macro = np.broadcast_to(fitted_macro.mean(axis=0), panel.macro.shape)
    industry = np.full_like(panel.industry, NO_INDUSTRY)
    return replace(panel, characteristics=np.zeros_like(panel.characteristics), macro=macro, industry=industry)


def shuffled(panel: PanelArrays, fitted_macro: Doubles, random: np.random.Generator) -> PanelArrays:
    """Across each month's stocks. They share one macro state, so that is drawn from the fitted months."""
    # Each variable is altered alone, so one order serves them all.
    order = np.concatenate([start + random.permutation(end - start) for start, end in pairwise(panel.starts)])
    macro = fitted_macro[random.integers(len(fitted_macro), size=len(panel.macro))]
    return replace(panel, characteristics=panel.characteristics[order], macro=macro, industry=panel.industry[order])


def added_errors(
    models: Mapping[str, Combination],
    panel: PanelArrays,
    groups: pl.DataFrame,
    others: Mapping[str, PanelArrays],
    macro_variables: Sequence[str],
) -> dict[str, pl.DataFrame]:
    """For each model: group, method, kind, variable, what altering it adds to the squared errors, and Σr².

    `groups` has a Boolean column a group, and `others` a panel a method. Rows whose return is NaN are not scored.
    """
    scored = np.ascontiguousarray(groups.to_numpy().T & ~np.isnan(panel.returns), np.float64)
    returns, usual = np.nan_to_num(panel.returns), term_forecasts(models.values(), panel)
    kinds = ["characteristic"] * panel.width + ["macro"] * len(macro_variables) + ["industry"]
    variables = pl.DataFrame({"kind": kinds, "variable": [*panel.names, *macro_variables, INDUSTRY]})
    totals = pl.DataFrame({"group": groups.columns, "squared_returns": scored @ np.square(returns)})
    keys = totals.join(variables, how="cross", maintain_order="left_right")

    def shifts_of(method: str, term: Term) -> Floats:
        if isinstance(term, Recorded):
            return term.shifts.get(method, np.zeros((len(kinds), len(returns)), np.float32))
        return fitted_shifts(term, panel, others[method])

    tables: dict[str, list[pl.DataFrame]] = {name: [] for name in models}
    for method in others:
        for name, by_member in by_term(models, partial(shifts_of, method)):
            model = models[name]
            forecasts = model.combine(usual, panel)
            moved = (
                {key: usual[key] + moves[place] for key, moves in by_member.items()} for place in range(len(kinds))
            )
            ranked = (model.combine(each, panel) - forecasts for each in moved)
            shifts = ranked if model.rule else weighted_sum(model, by_member)
            twice_errors = 2 * (returns - forecasts)
            added = [scored @ (shift * (shift - twice_errors)) for shift in shifts]
            table = keys.with_columns(method=pl.lit(method), added_error=np.ravel(added, "F"))
            tables[name].append(table if model.industries else table.remove(kind="industry"))
    return {name: pl.concat(methods) for name, methods in tables.items()}


def importance(yearly: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Pools the years' `added_errors` into the fall in R², in points, and its shares."""
    keys = [*by, "group", "method", "kind"]
    scored = yearly.filter(pl.col("squared_returns") > 0).group_by(*keys, "variable", maintain_order=True)
    falls = scored.agg(delta_r2=100 * pl.col("added_error").sum() / pl.col("squared_returns").sum())
    total = pl.col("delta_r2").abs().sum().over(keys)
    positive = pl.col("delta_r2").clip(lower_bound=0)
    return falls.with_columns(
        share=pl.when(total > 0).then(pl.col("delta_r2") / total),
        positive_share=(positive / positive.sum().over(keys)).fill_nan(None),
    )
