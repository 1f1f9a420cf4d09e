"""One table of one input, with what the user said about it: all that a layout's reader works from."""

import datetime
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import cast

import polars as pl

from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import EntryError, InputError
from premia_schemas.input_settings import VENDOR_COLUMNS, InputFile
from premia_schemas.inputs import EXCHANGE
from premia_sources.cells.bad_cell import Fault, refusal
from premia_sources.cells.codes import StockNames, parse_countries, parse_exchanges, plain_code
from premia_sources.cells.dates import month_end, month_number, parse_dates
from premia_sources.cells.kinds import Kind, kind_of
from premia_sources.cells.numbers import find_code_of_nines, is_missing_word, without
from premia_sources.column_names import (
    INDUSTRY_NAMES,
    MONTH_NAMES,
    SIMULATED,
    USUAL_NAMES,
    YEAR_NAMES,
    bare_name,
    is_unnamed,
    plain_name,
)
from premia_sources.containers.table import LINE, MISFIT_WIDTH, Table, blaming, without_blank_rows
from premia_sources.fields import Field, FieldReader, Label, Number, cell_address
from premia_sources.industry_codes import IndustryCodes
from premia_sources.messages import IN_ENTRY, listing

_SAMPLE_ROWS = 2_000
_COLUMNS_COMPARED = 50
_YEAR, _DAY = "YEAR", "DAY"
# Stands in for the year of a month from 1 to 12, until it is joined with the column of years.
_NO_YEAR = 1


class Source:
    """Columns go by their lower-case names. An unnamed index is "", and serves only as dates."""

    def __init__(
        self,
        name: str,
        table: Table,
        entry: InputFile,
        accounting: RowAccounting,
        stocks: StockNames,
        industries: IndustryCodes | None = None,
    ) -> None:
        self.name, self.table, self.entry, self.accounting, self.stocks = name, table, entry, accounting, stocks
        self.industries = industries or IndustryCodes()
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, written in enumerate(table.header):
            if not is_unnamed(written):
                self._places[plain_name(written)].append(place)
        named = (*entry.columns.values(), *entry.ignore)
        if table.header and (absent := [name for name in named if plain_name(name) not in self._places]):
            raise self.lacks(" or ".join(absent), f"Correct the name {IN_ENTRY}.", EntryError)
        renamed = {key: plain_name(name) for key, name in entry.columns.items() if key in VENDOR_COLUMNS}
        self._places |= {key: self._places.pop(name, []) for key, name in renamed.items()}
        self._mapped = {role: plain_name(name) for role, name in entry.columns.items() if role not in renamed}
        self.is_simulated = SIMULATED in self._places
        unread = {SIMULATED, *map(plain_name, entry.ignore)} - renamed.keys()
        self.columns = tuple(column for column in self._places if column not in unread)
        self._by_bare_name = {bare_name(column): column for column in reversed(self.columns)}

    def recast(self, name: str, table: Table, **settings: object) -> "Source":
        """A part or a new shape of this input, with these settings changed."""
        entry = self.entry.model_copy(update=settings)
        return Source(name, table, entry, self.accounting, self.stocks, self.industries)

    def find(self, *bare_names: str) -> str | None:
        return next((self._by_bare_name[name] for name in bare_names if name in self._by_bare_name), None)

    def column_for(self, role: str) -> str | None:
        """The column that the user mapped to a role, or else one with a usual name for it."""
        if mapped := self._mapped.get(role):
            return mapped
        found = self.find(*USUAL_NAMES.get(role, ()), *(INDUSTRY_NAMES if role == "industry" else ()))
        if found is None and role == "date":
            if self.year_beside(month := self.find(*MONTH_NAMES)):
                return month
            return self._first_if_dates if self._index_place is None else ""
        # yfinance heads the dates of a wide table Ticker.
        is_dates = role == "stock" and found == self.column_for("date")
        return None if is_dates or found in self._mapped.values() else found

    @cached_property
    def _index_place(self) -> int | None:
        """The unnamed column that holds the dates. pandas saves its index first in text, and last in Parquet."""
        unnamed = [place for place, written in enumerate(self.table.header) if is_unnamed(written)]
        dated = (place for place in unnamed if kind_of(self._top[place]) == "date")
        has_stock = "stock" in self._mapped or self.find(*USUAL_NAMES["stock"])
        return next(dated, 0 if 0 in unnamed and not has_stock else None)

    @cached_property
    def _first_if_dates(self) -> str | None:
        """The first column under any name, if it alone holds dates, and they cannot be a stock's number."""
        first = self.columns[0] if self.columns else None
        if first is None or first in self._mapped.values() or len(self._places[first]) > 1:
            return None
        # Web services give Unix time, which could be any number.
        if self.kind(first) != "date" and first != "time":
            return None
        if bare_name(first) in USUAL_NAMES["stock"] and self.sample[first].str.contains(r"^\d+$").any():
            return None
        others = (
            self._top[places[0]] for name, places in islice(self._places.items(), _COLUMNS_COMPARED) if name != first
        )
        return None if any(kind_of(cells) == "date" for cells in others) else first

    def required(self, role: str) -> str:
        return self.required_all(role)[0]

    def required_all(self, *roles: str) -> list[str]:
        columns = [self.column_for(role) for role in roles]
        if absent := [role for role, column in zip(roles, columns, strict=True) if column is None]:
            mapped = {**self.entry.columns, **dict.fromkeys(absent, "...")}
            written = ", ".join(f'{role} = "{name}"' for role, name in mapped.items())
            raise self.lacks(" or ".join(absent), f"Add one, or set columns = {{ {written} }} {IN_ENTRY}.", EntryError)
        return cast(list[str], columns)

    @cached_property
    def _top(self) -> list[pl.Series]:
        with blaming(self.table.name, self.table.is_file):
            top = without_blank_rows(self.table.top(_SAMPLE_ROWS))
        if MISFIT_WIDTH in top.columns:
            top = top.filter(pl.col(MISFIT_WIDTH).is_null())
        return [_as_text(top.get_column(str(place), default=pl.Series())) for place in range(len(self.table.header))]

    @cached_property
    def sample(self) -> pl.DataFrame:
        """The first rows as text."""
        return pl.DataFrame({column: self._top[self._places[column][0]] for column in self.columns})

    def kind(self, column: str) -> Kind:
        """What the column holds in the first rows."""
        return kind_of(self._top[self.place(column)], self.entry.missing)

    def lacks(self, column: str, advice: str, kind: type[InputError] = InputError) -> InputError:
        written = listing(filter(None, self.table.header), 12)
        return kind(f"{self.table.name} has no {column} column, only: {written}. {advice}")

    def is_single(self, column: str) -> bool:
        return len(self._places[column]) == 1

    def place(self, column: str) -> int:
        places = self._places[column] if column else [self._index_place or 0]
        if len(places) > 1:
            raise InputError(f"{self.table.name} has {len(places)} columns named {column}. Rename or remove one.")
        return places[0]

    def error_at(self, column: str, line: int, problem: str, kind: type[InputError] = InputError) -> InputError:
        return kind(f"{cell_address(self.table, self.place(column), line)}: {problem}")

    def number(self, column: str, dtype: type[pl.DataType] = pl.Float64) -> Number:
        return Number(self.place(column), dtype)

    def stock(self, column: str, dtype: type[pl.DataType] = pl.String) -> Label:
        return Label(self.place(column), dtype, self.stocks.parse)

    def date(self, column: str) -> Label:
        return Label(self.place(column), pl.Date, partial(self._parse_dates, column))

    def month(self, column: str) -> Label:
        def parse(texts: Sequence[str]) -> list[datetime.date | None]:
            return [day and month_end(day) for day in self._parse_dates(column, texts)]

        return Label(self.place(column), pl.Date, parse)

    def _parse_dates(self, column: str, texts: Sequence[str]) -> list[datetime.date | None]:
        filled = [text for text in texts if not is_missing_word(text)]
        yearless = _yearless_months(filled) if self.year_beside(column) else None
        days = yearless or parse_dates(filled, self.entry.date_order, self.entry.time_zone)
        parsed = dict(zip(filled, days, strict=True))
        return [parsed.get(text) for text in texts]

    def year_beside(self, column: str | None) -> str | None:
        return self.find(*YEAR_NAMES) if column in MONTH_NAMES else None

    def industry(self, column: str) -> Label:
        return Label(self.place(column), pl.Int16, partial(self.industries.parse, column=column))

    def exchange(self, column: str) -> Label:
        return Label(self.place(column), EXCHANGE, parse_exchanges)

    def country(self, column: str) -> Label:
        return Label(self.place(column), pl.String, parse_countries)

    def read(
        self, fields: Mapping[str, Field], ends_at_text: bool = False, needs_dates: bool = True
    ) -> list[pl.DataFrame]:
        """Blocks of `LINE`, the fields and `input`. Every row has its date and its stock."""
        dates = [key for key in ("date", "month") if key in fields]
        if dates and (year := self.year_beside(self.column_for("date"))):
            fields = {**fields, _YEAR: Label(self.place(year), pl.Int32, _years)}
            if "day" in self.columns and "date" in fields:
                fields[_DAY] = self.number("day")
        reader = FieldReader(self.table, fields, self.entry)
        with blaming(self.table.name, self.table.is_file):
            blocks = reader.read(ends_at_text)
        dates = [key for key in dates if blocks and key in blocks[0].columns]
        if _YEAR in fields:
            blocks = [_with_years(block, dates) for block in blocks]
        undated = [fault for key in dates if needs_dates and (fault := self._undated(blocks, key, fields[key].place))]
        if reader.faults or undated:
            raise refusal([*reader.faults, *undated])
        for rows in self.table.passed_over:
            self.accounting.note(f"In {self.name}, {rows} were passed over.")
        self._blank_nines(blocks, fields)
        # Every block shares this one column, which would otherwise weigh as much as four features.
        names = pl.repeat(self.name, max((block.height for block in blocks), default=0), eager=True).alias("input")
        for place, block in enumerate(blocks):
            if "stock" in fields and (nameless := block["stock"].null_count()):
                self.accounting.drop(self.name, "no stock", nameless)
                block = block.drop_nulls("stock")
            blocks[place] = block.hstack([names.head(block.height)])
        return blocks

    def _undated(self, blocks: Sequence[pl.DataFrame], key: str, place: int) -> Fault | None:
        lines = [block[LINE].filter(block[key].is_null()) for block in blocks if block[key].has_nulls()]
        if not lines:
            return None
        others = sum(map(len, lines)) - 1
        more = f" The same goes for {others:,} more." if others else ""
        return Fault(f"{cell_address(self.table, place, lines[0][0])}: no date. Fill it in, or remove the row.{more}")

    def _blank_nines(self, blocks: list[pl.DataFrame], fields: Mapping[str, Field]) -> None:
        """Left in, a feature's -999 would rank as its lowest value. Features are the fields in single precision."""
        for name, field in fields.items():
            is_feature = isinstance(field, Number) and field.dtype == pl.Float32
            if is_feature and (code := find_code_of_nines([block[name] for block in blocks])):
                count = sum((block[name] == code).sum() for block in blocks)
                for place, block in enumerate(blocks):
                    blocks[place] = block.with_columns(without(block[name], block[name] == code))
                column = self.table.header[field.place]
                self.accounting.note(
                    f"In {self.table.name}, {code:g} was read as missing in {count:,} cells of {column}."
                )

    def read_some(self, fields: Mapping[str, Field], ends_at_text: bool = False) -> list[pl.DataFrame]:
        """As `read`, for a table that is of no use without rows."""
        blocks = self.read(fields, ends_at_text)
        if not any(block.height for block in blocks):
            raise no_rows_error(self.table.name)
        return blocks


def no_rows_error(name: str) -> InputError:
    return InputError(
        f"{name} has a header but no usable rows. Check that its stocks are named, and that it was copied whole."
    )


def first_cells(sources: Sequence[Source], most: int) -> dict[str, pl.Series]:
    """Each column's first cells by its place, from those of the tables that have the first one's header."""
    tables, blocks = [source.table for source in sources if source.table.header == sources[0].table.header], []
    for table in tables:
        cells = 0
        with blaming(table.name, table.is_file):
            for block in table.blocks(dict.fromkeys(range(len(table.header)), pl.String)):
                blocks.append(block)
                if (cells := cells + block.height * block.width) >= most / len(tables):
                    break
    if not any(block.height for block in blocks):
        raise no_rows_error(tables[0].name)
    return pl.concat(blocks, how="diagonal_relaxed").to_dict()


def _as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        return pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
    return (cells.cast(pl.UInt8) if cells.dtype == pl.Boolean else cells).cast(pl.String)


def _yearless_months(texts: Sequence[str]) -> list[datetime.date] | None:
    """None unless every text is a month's number or name."""
    numbers = [month_number(plain_code(text).lower()) for text in texts]
    return [datetime.date(_NO_YEAR, number, 1) for number in numbers] if all(0 < n <= 12 for n in numbers) else None


def _years(texts: Sequence[str]) -> list[int | None]:
    return [int(code) if re.fullmatch(r"[12][0-9]{3}", code) else None for code in map(plain_code, texts)]


def _with_years(block: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Gives yearless months their year, and their day if it has a column. Without those they become null."""
    for key in keys:
        day = pl.col(key)
        dated = pl.date(pl.col(_YEAR), day.dt.month(), 1).dt.month_end()
        if _DAY in block.columns:
            number = pl.when(pl.col(_DAY).is_between(1, dated.dt.day())).then(pl.col(_DAY).cast(pl.Int8, strict=False))
            dated = pl.date(pl.col(_YEAR), day.dt.month(), number)
        block = block.with_columns(pl.when(day.dt.year() == _NO_YEAR).then(dated).otherwise(day).alias(key))
    return block.drop(_YEAR, _DAY, strict=False)
