"""Users' own signals: dated values with a stated lag and maximum age."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from premia_schemas.inputs import SignalsTable
from premia_schemas.ledger import Ledger
from premia_sources.fields import Field
from premia_sources.layouts.features import feature_columns
from premia_sources.repeats import collapse_repeats, stacked
from premia_sources.source import Source
from premia_sources.wording import listing

_MONTHS_TO_PUBLISH_ACCOUNTS = 3


@dataclass(frozen=True, order=True)
class _Series:
    """Files that share all of this extend each other."""

    features: tuple[str, ...]
    lag_months: int
    max_age_months: int


@dataclass(frozen=True)
class SignalFile:
    name: str
    series: _Series
    blocks: list[pl.DataFrame]


def read_signals(source: Source) -> SignalFile:
    stock, date = source.required("stock"), source.required("date")
    features = feature_columns(source, (stock, date))
    fields: dict[str, Field] = {"stock": source.stock(stock), "date": source.date(date)}
    fields |= {name: source.number(column, pl.Float32) for name, column in features.items()}
    lag, age = source.entry.lag_months, source.entry.max_age_months
    assert lag is not None and age is not None, "InputFile requires both of a signal"
    _describe(source, features, stock, date, lag)
    return SignalFile(source.name, _Series(tuple(features), lag, age), source.read_some(fields))


def _describe(source: Source, features: Collection[str], stock: str, date: str, lag: int) -> None:
    source.ledger.note(
        f"{source.name} was read as signals, by {stock} and {date or 'its first column'}: {listing(features)}. "
        f"A value is first used to forecast the month that is {lag + 1} after its own."
    )
    if date == "datadate" and lag < _MONTHS_TO_PUBLISH_ACCOUNTS:
        source.ledger.caveat(
            f"{source.name} is dated by datadate, the end of a fiscal period, with lag_months = {lag}. Accounts "
            "come out months later, so its signals may be used before they were known."
        )


def merge_signals(files: Sequence[SignalFile], ledger: Ledger) -> tuple[SignalsTable, ...]:
    tables = []
    for series in sorted({file.series for file in files}):
        alike = [file for file in files if file.series == series]
        blocks = [block for file in alike for block in file.blocks]
        collapse_repeats(blocks, ("stock", "date"), ledger)
        rows = stacked(blocks, ("stock", "date", "input")).sort("stock", "date")
        tables.append(SignalsTable(rows, series.features, series.lag_months, series.max_age_months))
    return tuple(tables)
