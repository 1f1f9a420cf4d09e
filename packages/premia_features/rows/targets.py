"""Each row's excess return, and whether it can be fitted and scored."""

import polars as pl

from premia_features.rows.horizon import compounded_target
from premia_features.rows.mismatches import input_names, no_shared_months
from premia_features.rows.returns import Returns
from premia_schemas.errors import InputError
from premia_schemas.inputs import Inputs
from premia_schemas.ledger import Ledger


def with_excess_returns(
    rows: pl.DataFrame,
    inputs: Inputs,
    returns: Returns,
    macro: pl.DataFrame,
    variables: tuple[str, ...],
    horizon: int,
    ledger: Ledger,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows with `excess_return`, and the macro state of their months, carried past its end."""
    has_rate = inputs.macro is not None or (inputs.factors is not None and "rf" in inputs.factors.columns)
    needs_rate = has_rate and not returns.is_excess
    if not has_rate and not returns.is_excess:
        ledger.caveat("No Goyal or French file gives a risk-free rate, so these are raw returns, not excess returns.")
    complete = macro.drop_nulls([*variables, *["rf"] * needs_rate])["month"]
    if complete.is_empty():
        source = inputs.macro if inputs.macro is not None else inputs.factors
        assert source is not None
        if empty := [name for name in variables if not macro[name].count() and macro["rf"].count()]:
            raise InputError(
                f"{input_names(source)} gives no {', '.join(empty)} for any of the study's months. "
                "Fill its columns in, or shorten features.macro."
            )
        raise no_shared_months(rows, source if "input" in source else source.with_columns(input=pl.lit("French")))
    past_the_end = pl.col("month") > complete[-1]
    usable = pl.col("month").is_in(complete.implode()) | past_the_end
    rows = ledger.filter(rows, usable, "no macro state or risk-free rate for the month")
    macro = macro.filter(usable).with_columns(pl.col(variables).forward_fill())
    if late := macro.filter(past_the_end).height:
        ledger.caveat(
            f"The macro data or risk-free rate ends {late} month{'s' * (late > 1)} before the stocks do. Months after "
            f"{complete[-1]:%Y-%m} are neither fitted nor scored, and their forecasts use the last known macro state."
        )
    rate = pl.col("month").replace_strict(macro["month"], macro["rf"]) if needs_rate else pl.lit(0.0)
    rows = rows.with_columns(excess_return=pl.when(~past_the_end).then(pl.col("ret") - rate))
    rows = rows.with_columns(MonthReturn="excess_return")
    if horizon > 1:
        rates = rows.drop_nulls("excess_return").select(pl.col("month").unique()).with_columns(rf=rate)
        rows = rows.with_columns(compounded_target(rows, returns.rows, rates, horizon))
    ledger.count(
        rows,
        pl.when(pl.col("ret").is_null())
        .then(pl.lit("kept, not fitted or scored: no return"))
        .when(past_the_end)
        .then(pl.lit("kept, not fitted or scored: after the macro data ends"))
        .when(pl.col("excess_return").is_null())
        .then(pl.lit(f"kept, not fitted or scored: its {horizon} months are not all in the data"))
        .otherwise(pl.lit("kept")),
    )
    return rows, macro
