"""Goyal's monthly predictors, in both published layouts."""

from collections.abc import Sequence

import polars as pl

from premia_schemas.input_tables import MACRO_COLUMNS
from premia_schemas.ledger import Ledger
from premia_sources.containers.table import LINE
from premia_sources.fields import Field
from premia_sources.repeats import collapse_repeats
from premia_sources.source import Source

_RATES = ("tbl", "lty", "baa", "aaa")
_HIGHEST_RATE = 0.5
_WRITTEN_AS = {"price": "Index or price", "bm": "b/m"}


def read_goyal(source: Source) -> pl.DataFrame:
    fields: dict[str, Field] = {"month": source.month(source.required("date"))}
    columns = {}
    for name in MACRO_COLUMNS:
        column = source.find("price", "index") if name == "price" else source.find(name)
        if column is None:
            raise source.lacks(_WRITTEN_AS.get(name, name), "Use Goyal's file with all its columns.")
        columns[name] = column
        fields[name] = source.number(column)
    blocks = source.read_some(fields)
    collapse_repeats(blocks, ("month",), source.ledger)
    rows = pl.concat(blocks)
    for name in _RATES:
        for line, rate in rows.filter(pl.col(name) > _HIGHEST_RATE).select(LINE, name).iter_rows():
            problem = f"a rate of {rate:g} looks like percent. Write 5% as 0.05, as Goyal's own file does."
            raise source.error_at(columns[name], line, problem)
    return rows.select("month", "input", *MACRO_COLUMNS)


def merge_goyal(vintages: Sequence[pl.DataFrame], ledger: Ledger) -> pl.DataFrame:
    """The vintage that ends first stands, so a new download revises no month that a model has seen."""
    oldest_first = sorted(vintages, key=lambda rows: (rows["month"].max(), rows["input"][0]))
    merged = oldest_first[0].clear()
    for rows in oldest_first:
        name, added = rows["input"][0], rows.join(merged, on="month", how="anti")
        ledger.keep(name, added.height)
        ledger.drop(name, "month is in an earlier vintage", rows.height - added.height)
        if added.height < rows.height:
            ledger.note(
                f"{name} adds {added.height:,} months to an earlier Goyal file, whose values stand. "
                "To take its revisions too, remove the earlier file."
            )
        merged = pl.concat([merged, added])
    return merged.sort("month")
