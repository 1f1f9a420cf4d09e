"""The macro state and risk-free rate, as known at the start of each month."""

import polars as pl

from premia_features.months import delayed
from premia_schemas.inputs import Inputs
from premia_schemas.panel_settings import FeatureSettings
from premia_schemas.registry import MACRO_VARIABLES


def macro_state(inputs: Inputs, months: pl.Series, settings: FeatureSettings) -> pl.DataFrame:
    """month, rf and the macro variables for each of `months`; null where the inputs do not say."""
    state = months.unique().sort().to_frame("month")
    if inputs.macro is not None:
        bills = inputs.macro.select("month", rf=(1 + pl.col("tbl")) ** (1 / 12) - 1)
        state = state.join(delayed(bills, 1), on="month", how="left")
        state = state.join(delayed(_variables(inputs.macro, settings), settings.macro_lag), "month", "left")
    elif inputs.factors is not None and "rf" in inputs.factors.columns:
        # French's rate for a month is that of the bill bought at its start.
        state = state.join(inputs.factors.select("month", "rf"), on="month", how="left")
    absent = [name for name in ("rf", *MACRO_VARIABLES) if name not in state.columns]
    return state.with_columns(pl.lit(None, pl.Float64).alias(name) for name in absent).sort("month")


def _variables(goyal: pl.DataFrame, settings: FeatureSettings) -> pl.DataFrame:
    dividends = delayed(goyal.select("month", "d12"), settings.dividends_lag)
    earnings = delayed(goyal.select("month", "e12"), settings.earnings_lag)
    known = goyal.drop("d12", "e12").join(dividends, "month", "left").join(earnings, "month", "left")
    variables = known.with_columns(
        dp=pl.col("d12").log() - pl.col("price").log(),
        ep=pl.col("e12").log() - pl.col("price").log(),
        tms=pl.col("lty") - pl.col("tbl"),
        dfy=pl.col("baa") - pl.col("aaa"),
    )
    return variables.select("month", *(pl.when(pl.col(v).is_finite()).then(v) for v in MACRO_VARIABLES))
