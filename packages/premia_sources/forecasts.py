"""A user's own forecasts: one row for each stock and month."""

from dataclasses import dataclass

import polars as pl

from premia_schemas.errors import InputError, SettingsError
from premia_sources.any_table.opening import TableLike, advising_without_a_study, key_column, lone_source
from premia_sources.column_names import IDENTIFIERS, USUAL_NAMES, bare_name
from premia_sources.containers.table import LINE
from premia_sources.fields import Number
from premia_sources.source import Source

_FORECAST_NAMES = ("forecast", "prediction", "predicted", "pred", "yhat", "expectedreturn")
_KEYS = ("stock", "month")
_LONGEST_LAG = 120


@dataclass(frozen=True)
class ForecastTable:
    name: str
    rows: pl.DataFrame
    """stock (in lower case, for `match_stocks`), month (in which the return is earned) and forecast."""
    dropped: dict[str, int]
    """The other rows, counted by reason."""


def read_forecasts(
    table: TableLike,
    column: str | None = None,
    sheet: str | None = None,
    lag: int = 0,
    percent: bool = False,
    encoding: str | None = None,
) -> ForecastTable:
    """`lag` is the number of months from a row's date to the month that it forecasts."""
    if not 0 <= lag <= _LONGEST_LAG:
        raise SettingsError(f"The lag must be from 0 to {_LONGEST_LAG} months, not {lag}.")
    with advising_without_a_study():
        source = lone_source(table, _FORECAST_NAMES, sheet, encoding)
        stock, date = (key_column(source, role) for role in ("stock", "date"))
        values = _forecast_column(source, column)
        keys = {"stock": source.stock(stock), "month": source.month(date)}
        forecasts = Number(source.place(values), in_percent=percent)
        read = pl.concat(source.read_some({**keys, "forecast": forecasts}), how="vertical_relaxed")
    filled = read.filter(pl.col("forecast").is_finite()).with_columns(pl.col("stock").str.to_lowercase())
    if filled.is_empty():
        raise InputError(f"{source.name} has no number in the column {values}. Name another with --column.")
    distinct = filled.unique([*_KEYS, "forecast"], keep="first", maintain_order=True)
    if len(twice := distinct.filter(~pl.struct(_KEYS).is_first_distinct())):
        line, name, month = twice.select(LINE, *_KEYS).row(0)
        problem = f"a second forecast for {name} in {month:%Y-%m}. Give one model, with one row a stock and month."
        raise source.error_at(values, line, problem)
    dropped = {outcome: rows for _, outcome, rows in source.accounting.counts}
    dropped |= {"dropped: no forecast": len(read) - len(filled), "dropped: repeated": len(filled) - len(distinct)}
    month = pl.col("month").dt.offset_by(f"{lag}mo").dt.month_end()
    return ForecastTable(source.name, distinct.select("stock", month, "forecast"), dropped)


def _forecast_column(source: Source, named: str | None) -> str:
    if found := source.find(*([bare_name(named)] if named else _FORECAST_NAMES)):
        return found
    # A lone column of realised returns must not pass for forecasts.
    others = [name for name in source.columns if bare_name(name) not in {*IDENTIFIERS, *USUAL_NAMES["ret"]}]
    if named or len(others) != 1:
        raise source.lacks(named or "forecast", "Name the one to use with --column.")
    return others[0]
