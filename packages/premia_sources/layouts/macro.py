"""Macro data: Goyal's monthly predictors, in both published layouts, and the user's own series."""

from collections.abc import Sequence

import polars as pl

from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import EntryError, InputError
from premia_schemas.input_tables import MACRO_COLUMNS
from premia_schemas.inputs import MacroTable
from premia_sources.containers.table import LINE
from premia_sources.fields import Field
from premia_sources.layouts.features import numeric_columns
from premia_sources.messages import IN_ENTRY, listing
from premia_sources.repeats import collapse_repeats, stacked
from premia_sources.source import Source

_ONLY_IN_GOYAL = ("d12", "e12", "bm", "ntis", "svar", "lty", "rfree")
_USUAL_NAMES = {name: (name,) for name in MACRO_COLUMNS} | {
    "price": ("price", "index", "sp500", "sp500index", "spindex", "spx", "prices"),
    "d12": ("d12", "dividends", "dividend", "div12"),
    "e12": ("e12", "earnings", "earn12"),
    "bm": ("bm", "btm", "booktomarket"),
    "tbl": ("tbl", "tbill", "tbills"),
}
_RATES = ("tbl", "lty", "baa", "aaa")
_HIGHEST_RATE = 0.5


def holds_goyal(source: Source) -> bool:
    if sum(source.find(name) is not None for name in _ONLY_IN_GOYAL) < 2:
        return False
    if key := source.find("yyyyq", "yyyy"):
        frequency = "quarterly" if key == "yyyyq" else "annual"
        raise InputError(f"{source.name} holds Goyal's {frequency} predictors. Use his monthly file or sheet.")
    return True


def read_goyal(source: Source) -> pl.DataFrame:
    found = {name: source.find(*spellings) for name, spellings in _USUAL_NAMES.items()}
    found["price"] = source.column_for("price") or found["price"]
    columns = {name: column for name, column in found.items() if column}
    if absent := [name for name in found if name not in columns]:
        mapping = ", ".join(f'{name} = "..."' for name in absent)
        raise source.lacks(
            " or ".join(absent),
            f"Use Goyal's file with all its columns, or set columns = {{ {mapping} }} {IN_ENTRY}. For variables "
            'that are already worked out, set role = "macro" and lag_months.',
            EntryError,
        )
    fields: dict[str, Field] = {"month": source.month(source.required("date"))}
    fields |= {name: source.number(column) for name, column in columns.items()}
    blocks = source.read_some(fields)
    collapse_repeats(blocks, ("month",), source.accounting)
    rows = pl.concat(blocks)
    for name in _RATES:
        for line, rate in rows.filter(pl.col(name) > _HIGHEST_RATE).select(LINE, name).iter_rows():
            problem = f"a rate of {rate:g} looks like percent. Write 5% as 0.05, as Goyal's own file does."
            raise source.error_at(columns[name], line, problem)
    return rows.select("month", "input", *MACRO_COLUMNS)


def merge_goyal(vintages: Sequence[pl.DataFrame], accounting: RowAccounting) -> pl.DataFrame:
    """The vintage that ends first stands, so a new download revises no month that a model has seen."""
    oldest_first = sorted(vintages, key=lambda rows: (rows["month"].max(), rows["input"][0]))
    merged = oldest_first[0].clear()
    for rows in oldest_first:
        name, added = rows["input"][0], rows.join(merged, on="month", how="anti")
        accounting.keep(name, added.height)
        accounting.drop(name, "month is in an earlier vintage", rows.height - added.height)
        if added.height < rows.height:
            accounting.note(
                f"{name} adds {added.height:,} months to an earlier Goyal file, whose values stand. "
                "To take its revisions too, remove the earlier file."
            )
        merged = pl.concat([merged, added])
    return merged.sort("month")


def read_user_macro(source: Source) -> MacroTable:
    date, lag = source.required("date"), source.entry.lag_months
    assert lag is not None, "InputFile requires it of macro variables"
    variables = tuple(sorted(numeric_columns(source, (name for name in source.columns if name != date))))
    if not variables:
        raise source.lacks("macro variable", "Add a column of numbers.")
    # A predictor is named as turn*svar, and Polars takes ^...$ for a pattern.
    if reserved := [name for name in variables if name in ("rf", "input") or {"*", "$"} & set(name)]:
        raise EntryError(
            f"{source.name}: a macro variable cannot be called {reserved[0]}. Rename the column, or list it under "
            f'ignore {IN_ENTRY}. A risk-free rate is an input with role = "factors".'
        )
    fields: dict[str, Field] = {"date": source.date(date), **{name: source.number(name) for name in variables}}
    source.accounting.note(
        f"{source.name} was read as macro variables: {listing(variables)}. A value is first used to forecast the "
        f"month that is {lag + 1} after its own."
    )
    return MacroTable(pl.concat(source.read_some(fields)), variables, lag)


def merge_user_macro(files: Sequence[MacroTable], accounting: RowAccounting) -> tuple[MacroTable, ...]:
    """Files with the same variables and lag extend each other."""
    tables = []
    for series in sorted({(file.variables, file.lag_months) for file in files}):
        blocks = [file.rows for file in files if (file.variables, file.lag_months) == series]
        collapse_repeats(blocks, ("date",), accounting)
        rows = stacked(blocks, ("date", "input")).sort("date")
        accounting.count(rows, pl.lit("kept"))
        tables.append(MacroTable(rows, *series))
    return tuple(tables)
