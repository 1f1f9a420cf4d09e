"""What altering a variable adds to the squared errors, and so takes from R²."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from premia_explain.importance.shifts import forecast_shifts
from premia_explain.names import INDUSTRY
from premia_explain.sums import forecasts, industries_of, weighted_sums
from premia_features.design import Panel
from premia_models.fitted import Fitted, WeightedSum
from premia_schemas.arrays import Floats


def added_errors(
    models: Mapping[str, WeightedSum],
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
