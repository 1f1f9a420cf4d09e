"""A table of one industry code a stock."""

import polars as pl

from premia_schemas.accounting import RowAccounting
from premia_sources.repeats import collapse_repeats
from premia_sources.source import Source


def read_industries(source: Source) -> pl.DataFrame:
    fields = {
        "stock": source.stock(source.required("stock")),
        "industry": source.industry(source.required("industry")),
    }
    rows = pl.concat(source.read_some(fields))
    coded = rows.drop_nulls("industry")
    source.accounting.drop(source.name, "no industry code", rows.height - coded.height)
    # Tickers are reused, and an undated table cannot say which company held one when.
    settled = coded.filter(pl.col("industry").n_unique().over("stock") == 1)
    source.accounting.drop(source.name, "stock has several industries", coded.height - settled.height)
    source.accounting.caveat(
        f"{source.name} has no dates, so a firm that changed industry has its later one throughout."
    )
    return settled


def merge_industries(tables: list[pl.DataFrame], accounting: RowAccounting) -> pl.DataFrame:
    collapse_repeats(tables, ("stock",), accounting)
    rows = pl.concat(tables)
    for name, count in rows["input"].value_counts().rows():
        accounting.keep(name, count)
    return rows.select("stock", "industry").sort("stock")
