"""The macro state and risk-free rate, as known at the start of each month."""

from dataclasses import dataclass

import polars as pl

from premia_features.months import delayed, months_later
from premia_features.rows.mismatches import input_names, no_shared_months
from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import EntryError, InputError
from premia_schemas.inputs import Inputs, MacroTable
from premia_schemas.panel_settings import FeatureSettings
from premia_schemas.registry import MACRO_VARIABLES

# A series of the user's may be quarterly or yearly. One that is silent for longer than its usual step has ended.
_LONGEST_STEP_MONTHS = 12


@dataclass(frozen=True)
class MacroState:
    rows: pl.DataFrame
    """month, rf (null where no input gives it) and the variables, for each month that has them all."""
    variables: tuple[str, ...]


def macro_state(
    inputs: Inputs, stocks: pl.DataFrame, settings: FeatureSettings, accounting: RowAccounting
) -> MacroState:
    """For the months of `stocks`. Past the end of the macro data, each variable keeps its last value."""
    state = stocks.select(pl.col("month").unique().sort())
    state = state.join(_risk_free_rates(inputs), "month", "left", maintain_order="left")
    sources: dict[str, pl.DataFrame] = {}
    if inputs.macro is not None:
        known = delayed(_goyal_variables(inputs.macro, settings), settings.macro_lag)
        state = state.join(known, "month", "left", maintain_order="left")
        sources = dict.fromkeys(settings.macro, inputs.macro)
    for table in inputs.user_macro:
        for name in table.variables:
            if name in sources:
                raise EntryError(
                    f"{input_names(table.rows)} has a macro variable named {name}, as {input_names(sources[name])} "
                    "has. Rename the column, or list it under ignore in the file's [[inputs]] entry."
                )
            state, sources[name] = state.with_columns(_latest(state, table, name)), table.rows
    variables = tuple(sources)
    others = [name for name in variables if name not in MACRO_VARIABLES]
    state = state.with_columns(pl.lit(None, pl.Float64).alias(name) for name in MACRO_VARIABLES if name not in state)
    state = state.select("month", "rf", *MACRO_VARIABLES, *others)

    complete = state.drop_nulls(["month", *variables])["month"]
    if complete.is_empty():
        raise _no_state(stocks, state, sources)
    is_late = pl.col("month") > complete[-1]
    state = state.filter(pl.col("month").is_in(complete.implode()) | is_late)
    if late := state.filter(is_late).height:
        accounting.caveat(
            f"The macro data ends {late} month{'s' if late > 1 else ''} before the stocks do. Months after "
            f"{complete[-1]:%Y-%m} use the last known macro state."
        )
    return MacroState(state.with_columns(pl.col(variables).forward_fill()), variables)


def _risk_free_rates(inputs: Inputs) -> pl.DataFrame:
    """Each month's, from the first input that has it."""
    rates = [pl.DataFrame(schema={"month": pl.Date, "rf": pl.Float64})]
    if inputs.macro is not None:
        rates.append(delayed(inputs.macro.select("month", rf=(1 + pl.col("tbl")) ** (1 / 12) - 1), 1))
    if inputs.factors is not None and "rf" in inputs.factors:
        # French's rate for a month is that of the bill bought at its start.
        given = inputs.factors.select("month", "rf")
        # Another market's rate is not extended with that of US bills.
        rates = [given] if inputs.factor_rate_first else [*rates, given]
    return pl.concat(rates).drop_nulls().unique("month", keep="first")


def _goyal_variables(goyal: pl.DataFrame, settings: FeatureSettings) -> pl.DataFrame:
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


def _latest(months: pl.DataFrame, table: MacroTable, name: str) -> pl.Series:
    """The last value known when each month began, and null in the months before the series or after it."""
    values = table.rows.drop_nulls(name).sort("date")
    known = values.select(name, month=months_later(pl.col("date"), table.lag_months + 1)).unique(
        "month", keep="last", maintain_order=True
    )
    latest = months.select("month").join_asof(known, on="month")
    if known.is_empty():
        return latest[name]
    counted = 12 * pl.col("month").dt.year() + pl.col("month").dt.month()
    step = min(round(known.select(counted.diff().median()).item() or 1), _LONGEST_STEP_MONTHS)
    end = known.select(months_later(pl.col("month").max(), step - 1)).item()
    return latest.select(pl.when(pl.col("month") <= end).then(name)).to_series()


def _no_state(stocks: pl.DataFrame, state: pl.DataFrame, sources: dict[str, pl.DataFrame]) -> InputError:
    empty = [name for name in sources if not state[name].count()] or list(sources)
    source = sources[empty[0]]
    if any(rows is source and state[name].count() for name, rows in sources.items()):
        return InputError(
            f"{input_names(source)} gives no {', '.join(empty)} for any of the study's months that has the other macro "
            "variables. Fill its columns in, or shorten features.macro."
        )
    return no_shared_months(stocks, source.rename({"date": "month"}, strict=False))
