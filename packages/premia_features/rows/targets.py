"""Each row's excess return, and whether it can be fitted and scored."""

import polars as pl

from premia_features.rows.horizon import compounded_target, held_returns
from premia_features.rows.mismatches import no_shared_months
from premia_features.rows.returns import Returns
from premia_schemas.accounting import RowAccounting
from premia_schemas.inputs import Inputs


def with_excess_returns(
    rows: pl.DataFrame, inputs: Inputs, returns: Returns, macro: pl.DataFrame, horizon: int, accounting: RowAccounting
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows with `excess_return`, and the macro state of their months."""
    has_rate = inputs.macro is not None or (inputs.factors is not None and "rf" in inputs.factors)
    if not has_rate and not returns.is_excess:
        accounting.caveat("No input gives a risk-free rate, so these are raw returns, not excess returns.")
    is_reduced = has_rate and not returns.is_excess
    if is_reduced:
        macro = _from_the_first_rate(macro, rows, inputs, accounting)
    usable = pl.col("month").is_in(macro["month"].implode())
    rows = accounting.filter(rows, usable, "no macro state or risk-free rate for the month")
    rates = macro.select("month", rf="rf" if is_reduced else 0.0)
    # Both are now sorted by the same months.
    rate = rates["rf"].gather(rows["month"].rle_id())
    rows = rows.with_columns(excess_return=rows["ret"] - rate, MonthReturn=held_returns(rows, returns) - rate)
    if horizon > 1:
        scored = rows["month"].filter(rows["excess_return"].is_not_null()).unique()
        rows = rows.with_columns(
            compounded_target(rows, returns, rates.filter(pl.col("month").is_in(scored.implode())), horizon)
        )
    accounting.count(
        rows,
        pl.when(pl.col("ret").is_null())
        .then(pl.lit("kept, not fitted or scored: no return"))
        .when(rate.is_null())
        .then(pl.lit("kept, not fitted or scored: after the risk-free rate ends"))
        .when(pl.col("excess_return").is_null())
        .then(pl.lit(f"kept, not fitted or scored: its {horizon} months are not all in the data"))
        .otherwise(pl.lit("kept")),
    )
    return rows, macro


def _from_the_first_rate(
    macro: pl.DataFrame, rows: pl.DataFrame, inputs: Inputs, accounting: RowAccounting
) -> pl.DataFrame:
    """The months that have a risk-free rate, and those after its end, which can still be forecast."""
    rated = macro.drop_nulls("rf")["month"]
    if rated.is_empty():
        source = inputs.factors if inputs.macro is None or inputs.factor_rate_first else inputs.macro
        assert source is not None
        raise no_shared_months(rows, source.with_columns(input=pl.lit("the risk-free rate")))
    is_late = pl.col("month") > rated[-1]
    if late := rows.filter(is_late & pl.col("ret").is_not_null())["month"].n_unique():
        accounting.caveat(
            f"The risk-free rate ends {late} month{'s' if late > 1 else ''} before the returns do. Months after "
            f"{rated[-1]:%Y-%m} are forecast, but neither fitted nor scored. A newer file of factors would mend that."
        )
    return macro.filter(pl.col("rf").is_not_null() | is_late)
