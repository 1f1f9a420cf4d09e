"""Users' own signals: dated values with a stated lag or release date, and a maximum age."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import InputError
from premia_schemas.inputs import SignalsTable
from premia_sources.fields import Field
from premia_sources.layouts.features import FeatureBlocks, by_features, feature_columns, no_features_error
from premia_sources.layouts.links import Link
from premia_sources.messages import IN_ENTRY, listing
from premia_sources.repeats import collapse_repeats, stacked
from premia_sources.source import Source

_MONTHS_TO_PUBLISH_ACCOUNTS = 3
_RELEASE = "release_date"


@dataclass(frozen=True, order=True)
class _Series:
    """Files that share all of this extend each other."""

    features: tuple[str, ...]
    lag_months: int
    max_age_months: int
    has_release_dates: bool
    linked_by: str
    """The kind of firm that the rows name, such as gvkey. Empty where they name stocks."""


@dataclass(frozen=True)
class SignalFile:
    series: _Series
    blocks: list[pl.DataFrame]


def read_signals(sources: Sequence[Source], link: Link | None) -> list[SignalFile]:
    entry = sources[0].entry
    assert entry.max_age_months is not None, "InputFile requires it of a signal"
    dating = (entry.lag_months or 0, entry.max_age_months, _RELEASE in entry.columns, link.firms if link else "")
    parts = by_features(_read(source, link) for source in sources)
    return [SignalFile(_Series(part.features, *dating), part.blocks) for part in parts]


def _read(source: Source, link: Link | None) -> FeatureBlocks:
    release = source.column_for(_RELEASE)
    stock = link.column if link else source.required("stock")
    date = release if release and source.column_for("date") is None else source.required("date")
    features = feature_columns(source, (stock, date, release, source.column_for("stock")))
    if not features:
        raise no_features_error(source)
    fields: dict[str, Field] = {"stock": source.stock(stock), "date": source.date(date)}
    if release:
        fields[_RELEASE] = source.date(release)
    fields |= {name: source.number(column, pl.Float32) for name, column in features.items()}
    blocks = source.read_some(fields)
    if release and not source.entry.lag_months:
        is_dated = pl.col(_RELEASE).is_not_null()
        blocks = [source.accounting.filter(block, is_dated, "no release date, and no lag_months") for block in blocks]
        if not any(block.height for block in blocks):
            raise InputError(f"{source.table.name} has no date in the column {release}. Set lag_months {IN_ENTRY}.")
    _describe(source, features, stock, date, release)
    return FeatureBlocks(tuple(features), blocks)


def _describe(source: Source, features: Collection[str], stock: str, date: str, release: str | None) -> None:
    lag = source.entry.lag_months or 0
    first_use = f"the month that is {lag + 1} after its own"
    if release:
        first_use = f"the month after its {release}" + (f", or without one {first_use}" if lag else "")
    source.accounting.note(
        f"{source.name} was read as signals, by {stock} and {date or 'its first column'}: {listing(features)}. "
        f"A value is first used to forecast {first_use}."
    )
    if date == "datadate" and lag < _MONTHS_TO_PUBLISH_ACCOUNTS and (lag or not release):
        source.accounting.caveat(
            f"{source.name} is dated by datadate, the end of a fiscal period, with lag_months = {lag}. Accounts "
            "come out months later, so its signals may be used before they were known."
        )


def merge_signals(
    files: Sequence[SignalFile], links: Mapping[str, pl.DataFrame], accounting: RowAccounting
) -> tuple[SignalsTable, ...]:
    tables = []
    for series in sorted({file.series for file in files}):
        blocks = [block for file in files if file.series == series for block in file.blocks]
        # A restatement has the date of the row that it replaces, and a later release date.
        keys = ("stock", "date", _RELEASE) if series.has_release_dates else ("stock", "date")
        collapse_repeats(blocks, keys, accounting)
        rows = stacked(blocks, ("stock", "date", "input")).sort(keys)
        dating = (series.lag_months, series.max_age_months)
        tables.append(SignalsTable(rows, series.features, *dating, links.get(series.linked_by)))
    return tuple(tables)
