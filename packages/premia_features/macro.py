"""The macro state and risk-free rate, as known at the start of each month."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from premia_features.months import delayed
from premia_schemas.inputs import Inputs
from premia_schemas.registry import MACRO_VARIABLES
from premia_schemas.settings import FeatureSettings, MacroScaling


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


@dataclass(frozen=True)
class MacroScaler:
    """Maps each variable's range in a fitted window to [-1, 1]. With no bounds it changes nothing."""

    low: list[float] | None = None
    high: list[float] | None = None

    @classmethod
    def of(cls, macro: NDArray[np.float64], scaling: MacroScaling) -> Self:
        if scaling == "none":
            return cls()
        return cls(macro.min(axis=0).tolist(), macro.max(axis=0).tolist())

    def __call__(self, macro: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.low is None or self.high is None:
            return macro
        low, high = np.array(self.low), np.array(self.high)
        # Clipped, so that a month wilder than any seen cannot blow a forecast up.
        centred: NDArray[np.float64] = 2 * np.clip(macro, low, high) - low - high
        return centred / np.where(high > low, high - low, 1.0)
