"""How inputs name their stocks: dated link tables such as CCM's, and the refusal of a mix of systems without one."""

from collections.abc import Iterable, Sequence
from datetime import date
from functools import partial
from typing import NamedTuple

import polars as pl

from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import EntryError
from premia_sources.cells.codes import parse_membership
from premia_sources.column_names import USUAL_NAMES, bare_name
from premia_sources.fields import Field, Label
from premia_sources.messages import IN_ENTRY
from premia_sources.repeats import collapse_repeats
from premia_sources.source import Source

_SYSTEM_OF_COLUMN = {
    "permno": "permno", "lpermno": "permno", "permco": "permco", "lpermco": "permco", "gvkey": "gvkey", "cik": "cik",
}  # fmt: skip
_FIRMS = ("gvkey", "cik", "permco", "lpermco", "firm")
_STARTS = ("linkdt", "linkstart", "start", "startdate", "begdate", "validfrom", "from")
_ENDS = ("linkenddt", "linkend", "end", "enddate", "validto", "thrudate", "to")
# CCM's links that CRSP has researched or that need no research, to each firm's primary security.
_SOUND_LINKS = {"linktype": ("lc", "lu"), "linkprim": ("p", "c")}
# CCM writes E, and SAS .E, for a link that has not ended, and B for one with no known beginning.
_OPEN_ENDS = ("e", ".e", "b", ".b")


class Link(NamedTuple):
    """How a table of signals meets a link table."""

    firms: str
    """The link table's column."""
    column: str
    """The signals' column."""


def holds_links(source: Source) -> bool:
    """A merged CCM extract has these columns too, beside each period's date."""
    if source.find("linkdt") and source.find("linkenddt"):
        return not source.find("datadate")
    stock = source.find(*USUAL_NAMES["stock"])
    has_firms = stock and any(source.find(name) not in (None, stock) for name in _FIRMS)
    return bool(has_firms and source.find(*_STARTS) and source.find(*_ENDS) and not source.find(*USUAL_NAMES["date"]))


def find_link(signals: Source, tables: Sequence[Source]) -> Link | None:
    """Signals go through a link table if they have its firms' column, and not its stocks'."""
    mapped = signals.column_for("firm") if "firm" in signals.entry.columns else None
    stock = signals.column_for("stock")
    for table in tables:
        offered = _firm_columns(table)
        if mapped:
            return Link(next((name for name in offered if _system(name) == _system(mapped)), offered[0]), mapped)
        if stock and _system(stock) == _system(_stock_column(table)):
            continue
        for firms in offered:
            column = signals.find(*_spellings(firms))
            if column and (column == stock or "stock" not in signals.entry.columns):
                return Link(firms, column)
    if mapped:
        raise EntryError(f'{signals.name} names firms, so it needs a link table: an input with role = "links".')
    return None


def _stock_column(table: Source) -> str:
    stock = table.required("stock")
    if "stock" not in table.entry.columns and bare_name(stock) in _FIRMS:
        raise table.lacks("stock", f'Set columns = {{ stock = "..." }} {IN_ENTRY}.', EntryError)
    return stock


def _firm_columns(table: Source) -> list[str]:
    if "firm" in table.entry.columns:
        return [table.required("firm")]
    found = [column for name in _FIRMS if (column := table.find(name)) and column != _stock_column(table)]
    return found or [table.required("firm")]


def _system(column: str) -> str:
    return _SYSTEM_OF_COLUMN.get(bare_name(column), bare_name(column))


def _spellings(column: str) -> list[str]:
    return [bare_name(column), *(name for name, system in _SYSTEM_OF_COLUMN.items() if system == _system(column))]


def read_links(tables: Sequence[Source], used: Iterable[Link], accounting: RowAccounting) -> dict[str, pl.DataFrame]:
    """stock, firm, start and end, for each kind of firm that some signal names."""
    kinds = sorted({link.firms for link in used})
    blocks: dict[str, list[pl.DataFrame]] = {firms: [] for firms in kinds}
    for table in tables:
        offered = [firms for firms in kinds if firms in _firm_columns(table)]
        if not offered:
            raise EntryError(
                f"{table.name} links stocks to firms by {_firm_columns(table)[0]}, but no table of signals names firms "
                f'so. Set columns = {{ firm = "..." }} in the signals\' [[inputs]] entry, or remove the link table.'
            )
        for firms in offered:
            # A table that serves two kinds of firm has its rows counted for each.
            name = table.name if len(offered) == 1 else f"{table.name}, by {firms}"
            blocks[firms].append(_sound_links(table, firms, name))
    links = {}
    for firms, parts in blocks.items():
        collapse_repeats(parts, ("stock", "firm", "start", "end"), accounting, compared=())
        rows = pl.concat(parts, how="diagonal")
        accounting.count(rows, pl.lit("kept"))
        links[firms] = rows.select("stock", "firm", "start", "end").sort(pl.all())
    return links


def _sound_links(source: Source, firms: str, name: str) -> pl.DataFrame:
    start, end = source.column_for("start") or source.find(*_STARTS), source.column_for("end") or source.find(*_ENDS)
    if start is None or end is None:
        # Today's links, applied to the past, would give a stock the accounts of a firm that bought it later.
        advice = f'A link needs its first and last day. Set columns = {{ start = "...", end = "..." }} {IN_ENTRY}.'
        raise source.lacks("start or end", advice, EntryError)
    fields: dict[str, Field] = {"stock": source.stock(_stock_column(source)), "firm": source.stock(firms)}
    fields |= {"start": _open_ended(source.date(start)), "end": _open_ended(source.date(end))}
    tests = [column for column in _SOUND_LINKS if column in source.columns]
    for column in tests:
        fields[column] = Label(
            source.place(column), pl.Boolean, partial(parse_membership, members=_SOUND_LINKS[column])
        )
    rows = pl.concat(source.read_some(fields)).with_columns(input=pl.lit(name))
    rows = source.accounting.filter(rows, pl.col("firm").is_not_null(), "no firm")
    for column in tests:
        rows = source.accounting.filter(
            rows, pl.col(column), f"{column} is not {' or '.join(map(str.upper, _SOUND_LINKS[column]))}"
        )
    return rows.drop(tests).with_columns(pl.col("start").fill_null(date(1800, 1, 1)))


def _open_ended(dates: Label) -> Label:
    def parse(texts: Sequence[str]) -> list[object]:
        # Databases end an open link on a day such as 9999-12-31.
        dated = [text for text in texts if text.strip().lower() not in _OPEN_ENDS and "9999" not in text]
        parsed = dict(zip(dated, dates.parse(dated), strict=True))
        return [parsed.get(text) for text in texts]

    return Label(dates.place, dates.dtype, parse)


def check_identifiers(stock_columns: Sequence[tuple[Source, str | None]]) -> None:
    """Refuses inputs that number stocks in different systems: the numbers overlap, and would join by chance.

    The first input sets the system, and a later one is asked to change.
    """
    known = [
        (source, _system(column))
        for source, column in stock_columns
        if bare_name(column or "") in _SYSTEM_OF_COLUMN and column
    ]
    for source, system in known[1:]:
        first, wanted = known[0]
        if system == wanted:
            continue
        if column := source.find(*_spellings(wanted)):
            advice = f'Set columns = {{ stock = "{column}" }} {IN_ENTRY}.'
        elif source.entry.role == "signals":
            advice = "Add a link table, such as CRSP/Compustat Merged's, to the inputs."
        else:
            advice = (
                f'Add each row\'s {wanted} to {source.name}, or give it role = "signals" and add a link table, such '
                "as CRSP/Compustat Merged's, to the inputs."
            )
        raise EntryError(
            f"{source.name} names stocks by {system} and {first.name} by {wanted}, so equal numbers are "
            f"different firms. {advice}"
        )
