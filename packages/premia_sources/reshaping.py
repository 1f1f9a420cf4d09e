"""Shows other shapes of features as long tables: one wide file a feature, and one file a month."""

import calendar
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import polars as pl

from premia_schemas.errors import EntryError
from premia_sources.cells.dates import MONTHS, is_date, month_number
from premia_sources.column_names import IDENTIFIERS, USUAL_NAMES, bare_name, plain_name
from premia_sources.containers.table import LINE, ColumnTypes, Table, TableView, even_blocks
from premia_sources.messages import IN_ENTRY
from premia_sources.source import Source

_STOCK, _DATE, _VALUE = "0", "1", "2"
_RETURNS, _CLOSES = ("ret", "return", "returns"), ("close", "prices", *USUAL_NAMES["adjusted_close"])
_FEWEST_STOCKS_ACROSS = 3
_YEAR = r"(?<!\d)(?P<year>(?:19|20)\d\d)"
_NAMED_MONTH = rf"(?<![a-z])(?P<month>{'|'.join(name[:3] for name in MONTHS)})[a-z]{{0,6}}"
_DATES_IN_NAMES = (
    rf"{_YEAR}[-_. ]?(?P<month>0[1-9]|1[0-2])[-_. ]?(?P<day>0[1-9]|[12]\d|3[01])(?!\d)",
    rf"{_YEAR}(?:[-_. m/]|/month=)?(?P<month>0[1-9]|1[0-2])(?!\d)",
    rf"{_YEAR}(?:[-_. m/]|/month=)(?P<month>[1-9])(?!\d)",
    rf"{_NAMED_MONTH}[-_. ]?{_YEAR}(?!\d)",
    rf"{_YEAR}[-_. /]?{_NAMED_MONTH}",
    rf"(?<![\d_.-])(?P<month>0[1-9]|1[0-2])[-_. ]{_YEAR}(?!\d)",
)


def in_long_form(sources: Sequence[Source]) -> list[Source]:
    """One input's tables as they are, but for features in one of those shapes."""
    return [_in_long_form(source) for source in sources]


def market_data_apart(sources: Sequence[Source]) -> tuple[list[Source], list[Source]]:
    """A folder's features, and its files that are named as returns or prices, each as an input of its own."""
    entry, features, apart = sources[0].entry, [], []
    for source in sources:
        stem = bare_name(PurePosixPath(source.table.name).name.partition(".")[0])
        role = "returns" if stem in _RETURNS else "prices" if stem in _CLOSES else None
        if role is None or entry.role != "characteristics":
            features.append(source)
        else:
            apart.append(source.recast(source.table.name, source.table, role=role))
    if not features or not apart:
        return list(sources), []
    return [source.recast(source.name, source.table, return_month=None, return_kind=None) for source in features], apart


def _in_long_form(source: Source) -> Source:
    entry = source.entry
    if not source.table.header or entry.role not in (None, "characteristics", "signals", "returns", "prices"):
        return source
    stock = source.column_for("stock") or source.column_for("firm")
    date = source.column_for("date")
    has_dates = date is not None and (date != "" or source.kind(date) == "date")
    if entry.role in ("returns", "prices") and has_dates:
        # Their readers take months down the page themselves, and days too.
        return source
    if entry.role and (wide := _months_down(source, stock, date) if has_dates else months_across(source, stock)):
        source.accounting.note(f"{source.name} was read as stocks by months. Each filled cell counts as a row.")
        return source.recast(source.name, wide, columns={}, ignore=())
    if entry.feature:
        raise EntryError(
            f"{source.table.name} is no wide table, which has dates down its first column or along its header, and "
            f"stocks along the other. Remove feature {IN_ENTRY}."
        )
    # Within a folder or zip, a table's name goes on from its input's.
    is_cross_section = not has_dates and (stock or entry.role not in (None, "prices"))
    if is_cross_section and (day := _date_in_name(source.table.name.removeprefix(source.name))):
        return source.recast(source.name, _DatedTable(source.table, day))
    return source


def _months_down(source: Source, stock: str | None, date: str | None) -> Table | None:
    # ID is a ticker too, which `feature` settles.
    if date is None or (stock and not source.entry.feature):
        return None
    across = {source.place(name): source.table.header[source.place(name)] for name in source.columns if name != date}
    days = source.table.top(1000)[str(source.place(date))].drop_nulls()
    is_long = days.n_unique() < len(days) / 2 or any(bare_name(name) in ("cik", "permco") for name in source.columns)
    if is_long or (len(across) < _FEWEST_STOCKS_ACROSS and not source.entry.feature):
        return None
    return _UnpivotedTable(source, source.place(date), across, ("stock", "date"), down=_DATE)


def months_across(source: Source, stock: str | None) -> Table | None:
    # R puts an X before a name that starts with a digit.
    names = {source.place(name): source.table.header[source.place(name)].removeprefix("X") for name in source.columns}
    across = {place: name for place, name in names.items() if is_date(name)}
    if len(across) < max(2, len(names) / 2):
        return None
    # The identifier keeps its name, which says whether it needs a link table.
    name = stock if stock and bare_name(stock) in IDENTIFIERS else "stock"
    return _UnpivotedTable(source, source.place(stock) if stock else 0, across, (name, "date"), down=_STOCK)


class _UnpivotedTable(TableView):
    """Stock, date and the feature, for each filled cell."""

    def __init__(self, source: Source, key: int, across: dict[int, str], keys: Sequence[str], down: str) -> None:
        wide = source.table
        feature = plain_name(source.entry.feature or PurePosixPath(wide.name).name.partition(".")[0])
        if source.entry.role in ("returns", "prices"):
            feature = "ret" if source.entry.role == "returns" else "close"
        elif bare_name(feature) in _RETURNS:
            raise EntryError(f'{wide.name} is a wide table of returns. Give it role = "returns" {IN_ENTRY}.')
        super().__init__(wide, [*keys, feature])
        self._key, self._across, self._down = key, across, down

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        along = _STOCK if self._down == _DATE else _DATE
        labels = {str(place): label for place, label in self._across.items()}
        wished = dict.fromkeys(self._across, types.get(int(_VALUE), pl.String))
        for block in even_blocks(self._table, {self._key: pl.String} | wished):
            cells = block.rename({str(self._key): "KEY"}).unpivot(list(labels), index=[LINE, "KEY"]).drop_nulls("value")
            columns = {
                self._down: pl.col("KEY"),
                along: pl.col("variable").replace_strict(labels),
                _VALUE: pl.col("value"),
            }
            yield cells.select(LINE, **{str(place): columns[str(place)] for place in types})


def _date_in_name(name: str) -> str | None:
    for pattern in _DATES_IN_NAMES:
        if matches := list(re.finditer(pattern, name.lower())):
            found = matches[-1].groupdict()
            year, month = int(found["year"]), month_number(found["month"])
            return f"{year}-{month:02}-{found.get('day') or calendar.monthrange(year, month)[1]}"
    return None


class _DatedTable(TableView):
    """A cross-section, with the date in its file's name as a last column."""

    def __init__(self, table: Table, day: str) -> None:
        super().__init__(table, [*table.header, "date"])
        self._day = day

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        last = len(self._table.header)
        for block in even_blocks(self._table, {place: dtype for place, dtype in types.items() if place != last}):
            yield block.with_columns(pl.lit(self._day).alias(str(last))) if last in types else block
