"""One table of one input, with what the user said about it: all that a layout's reader works from."""

import datetime
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import cast

import polars as pl

from premia_schemas.errors import EntryError, InputError
from premia_schemas.input_settings import ColumnRole, InputFile
from premia_schemas.ledger import Ledger
from premia_sources.cells.codes import StockNames, parse_industries
from premia_sources.cells.dates import month_end, parse_dates
from premia_sources.column_names import SIMULATED, USUAL_NAMES, bare_name, is_unnamed, plain_name
from premia_sources.containers.table import LINE, Table, blaming
from premia_sources.fields import Field, Label, Number, cell_address, read_fields
from premia_sources.wording import IN_ENTRY, listing
from premia_sources.year_and_month import YEAR, parse_yearless_months, parse_years, with_years


class Source:
    """Columns go by their lower-case names. An unnamed first column is "", and serves only as dates."""

    def __init__(self, name: str, table: Table, entry: InputFile, ledger: Ledger, stocks: StockNames) -> None:
        self.name, self.table, self.entry, self.ledger, self.stocks = name, table, entry, ledger, stocks
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, written in enumerate(table.header):
            if not is_unnamed(written):
                self._places[plain_name(written)].append(place)
        for named in (*entry.columns.values(), *entry.ignore):
            if plain_name(named) not in self._places:
                raise self.lacks(named, f"Correct the name {IN_ENTRY}.", EntryError)
        self.is_simulated = SIMULATED in self._places
        unread = {SIMULATED, *map(plain_name, entry.ignore)}
        self.columns = tuple(column for column in self._places if column not in unread)
        self._by_bare_name = {bare_name(column): column for column in reversed(self.columns)}

    def find(self, *bare_names: str) -> str | None:
        return next((self._by_bare_name[name] for name in bare_names if name in self._by_bare_name), None)

    def column_for(self, role: str) -> str | None:
        """The column that the user mapped to a role, or else one with a usual name for it."""
        if mapped := self.entry.columns.get(cast(ColumnRole, role)):
            return plain_name(mapped)
        found = self.find(*USUAL_NAMES[role])
        if found is None and role == "date":
            is_index = self.table.header and is_unnamed(self.table.header[0]) and not self.column_for("stock")
            return "" if is_index else None
        return None if found in {plain_name(name) for name in self.entry.columns.values()} else found

    def required(self, role: str) -> str:
        column = self.column_for(role)
        if column is None:
            raise self.lacks(role, f'Add one, or set a role and columns = {{ {role} = "..." }} {IN_ENTRY}.', EntryError)
        return column

    def lacks(self, column: str, advice: str, kind: type[InputError] = InputError) -> InputError:
        written = listing(filter(None, self.table.header), 12)
        return kind(f"{self.table.name} has no {column} column, only: {written}. {advice}")

    def place(self, column: str) -> int:
        places = self._places[column] if column else [0]
        if len(places) > 1:
            raise InputError(f"{self.table.name} has {len(places)} columns named {column}. Rename or remove one.")
        return places[0]

    def error_at(self, column: str, line: int, problem: str, kind: type[InputError] = InputError) -> InputError:
        return kind(f"{cell_address(self.table, self.place(column), line)}: {problem}")

    def number(self, column: str, dtype: type[pl.DataType] = pl.Float64) -> Number:
        return Number(self.place(column), dtype)

    def stock(self, column: str) -> Label:
        return Label(self.place(column), pl.String, self.stocks.parse)

    def date(self, column: str) -> Label:
        return Label(self.place(column), pl.Date, partial(self._parse_dates, column))

    def month(self, column: str) -> Label:
        return Label(self.place(column), pl.Date, lambda texts: list(map(month_end, self._parse_dates(column, texts))))

    def _parse_dates(self, column: str, texts: Sequence[str]) -> list[datetime.date]:
        yearless = parse_yearless_months(texts) if self._has_year_beside(column) else None
        return yearless or parse_dates(texts, self.entry.date_order)

    def _has_year_beside(self, column: str | None) -> bool:
        return column == "month" and "year" in self.columns

    def industry(self, column: str) -> Label:
        return Label(self.place(column), pl.Int16, partial(parse_industries, four_digit=column == "siccd"))

    def read(self, fields: Mapping[str, Field], ends_at_text: bool = False) -> list[pl.DataFrame]:
        """Blocks of `LINE`, the fields and `input`. Every row has its date and its stock."""
        dates = fields.keys() & {"date", "month"}
        if dates and self._has_year_beside(self.column_for("date")):
            fields = {**fields, YEAR: Label(self.place("year"), pl.Int32, parse_years)}
        with blaming(self.table.name):
            blocks = read_fields(self.table, fields, self.entry.decimal_mark, ends_at_text)
        # Every block shares this one column, which would otherwise weigh as much as four features.
        names = pl.repeat(self.name, max((block.height for block in blocks), default=0), eager=True).alias("input")
        for place, block in enumerate(blocks):
            for key in dates:
                if YEAR in fields:
                    block = with_years(block, key)
                if block[key].has_nulls():
                    line = block[LINE].filter(block[key].is_null())[0]
                    raise InputError(
                        f"{cell_address(self.table, fields[key].place, line)}: no date. Fill it in, or remove the row."
                    )
            if "stock" in fields and (nameless := block["stock"].null_count()):
                self.ledger.drop(self.name, "no stock", nameless)
                block = block.drop_nulls("stock")
            blocks[place] = block.hstack([names.head(block.height)])
        return blocks

    def read_some(self, fields: Mapping[str, Field], ends_at_text: bool = False) -> list[pl.DataFrame]:
        """As `read`, for a table that is of no use without rows."""
        blocks = self.read(fields, ends_at_text)
        if not any(block.height for block in blocks):
            raise no_rows_error(self.table.name)
        return blocks


def no_rows_error(name: str) -> InputError:
    return InputError(f"{name} has a header but no usable rows. Check that it was exported and copied whole.")
