"""How much worse the forecasts get when one variable is neutralised or shuffled, with the model held fixed.

Variables are always in this order: the characteristics, the macro variables, industry.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from premia_explain.contributions import INDUSTRY
from premia_explain.linear import linear_shifts
from premia_explain.networks import network_shifts
from premia_explain.parts import parts
from premia_explain.sums import Sum, forecasts, industries_of, weighted_sums
from premia_explain.trees import tree_shifts
from premia_features.design import NO_INDUSTRY, Design, Panel
from premia_models.contract import Predictor
from premia_models.fitting import Fitted
from premia_models.linear.forecaster import Linear
from premia_models.networks.forecaster import Network
from premia_models.trees.ensemble import Trees
from premia_schemas.arrays import Doubles, Floats


def neutralised(panel: Panel, fitted_macro: Doubles) -> Panel:
    """A macro variable goes to its mean over the fitted months, since 0 on its scale can be a crash month."""
    macro = np.broadcast_to(fitted_macro.mean(axis=0), panel.macro.shape)
    industry = np.full_like(panel.industry, NO_INDUSTRY)
    return replace(panel, characteristics=np.zeros_like(panel.characteristics), macro=macro, industry=industry)


def shuffled(panel: Panel, fitted_macro: Doubles, random: np.random.Generator) -> Panel:
    """Across each month's stocks. They share one macro state, so that is drawn from the fitted months."""
    # Each variable is altered alone, so one order serves them all.
    order = np.concatenate([start + random.permutation(end - start) for start, end in pairwise(panel.starts)])
    macro = fitted_macro[random.integers(len(fitted_macro), size=len(panel.macro))]
    return replace(panel, characteristics=panel.characteristics[order], macro=macro, industry=panel.industry[order])


def forecast_shifts(forecaster: Predictor, design: Design, other: Design) -> Floats:
    """Variables × rows: how each forecast moves when that variable alone is taken from `other`."""
    shifts = np.zeros((design.panel.width + design.state.shape[1], len(design)), np.float32)
    for part in parts(forecaster):
        seen, altered = part.seen(design), part.seen(other)
        own = np.empty((seen.panel.width + design.state.shape[1], len(design)), np.float32)
        match part.model:
            case Linear():
                linear_shifts(part.model, seen, altered, own)
            case Trees():
                tree_shifts(part.model, seen, altered, own)
            case Network():
                network_shifts(part.model, seen, altered, own)
        shifts[part.variables(design)] += np.multiply(own, part.weight, out=own)
    return shifts


def added_errors(
    models: Mapping[str, Sum],
    panel: Panel,
    groups: pl.DataFrame,
    others: Mapping[str, Panel],
    macro_variables: Sequence[str],
) -> dict[str, pl.DataFrame]:
    """For each model: group, method, kind, variable, what altering it adds to the squared errors, and Σr².

    `groups` has a Boolean column a group, and `others` a panel a method. Rows whose return is NaN are not scored.
    """
    scored = np.ascontiguousarray(groups.to_numpy().T & ~np.isnan(panel.returns), np.float64)
    returns = np.nan_to_num(panel.returns)
    twice_errors = {name: 2 * (returns - own) for name, own in forecasts(models, panel)}
    kinds = ["characteristic"] * panel.width + ["macro"] * len(macro_variables) + ["industry"]
    variables = pl.DataFrame({"kind": kinds, "variable": [*panel.names, *macro_variables, INDUSTRY]})
    totals = pl.DataFrame({"group": groups.columns, "squared_returns": scored @ np.square(returns)})
    keys = totals.join(variables, how="cross", maintain_order="left_right")

    def shifts_of(other: Panel, fitted: Fitted) -> Floats:
        return forecast_shifts(fitted.forecaster, fitted.design(panel), fitted.design(other))

    tables: dict[str, list[pl.DataFrame]] = {name: [] for name in models}
    for method, other in others.items():
        for name, shifts in weighted_sums(models, partial(shifts_of, other), (len(kinds), len(returns))):
            added = np.ravel([scored @ (shift * (shift - twice_errors[name])) for shift in shifts], "F")
            table = keys.with_columns(method=pl.lit(method), added_error=added)
            tables[name].append(table if industries_of(models[name]) else table.remove(kind="industry"))
    return {name: pl.concat(own) for name, own in tables.items()}


def importance(yearly: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Pools the years' `added_errors` into the fall in R², in points, and its share."""
    keys = [*by, "group", "method", "kind"]
    scored = yearly.filter(pl.col("squared_returns") > 0).group_by(*keys, "variable", maintain_order=True)
    falls = scored.agg(delta_r2=100 * pl.col("added_error").sum() / pl.col("squared_returns").sum())
    total = pl.col("delta_r2").abs().sum().over(keys)
    return falls.with_columns(share=pl.when(total > 0).then(pl.col("delta_r2") / total))
