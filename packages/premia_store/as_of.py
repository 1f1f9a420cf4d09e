"""Looks stored features up for a user's own stocks and dates."""

import polars as pl

from premia_sources.any_table import TableLike
from premia_sources.any_table.as_of import as_of as look_up
from premia_sources.any_table.as_of import years_asked
from premia_store.features import FeatureStore


def as_of(store: FeatureStore, rows: TableLike, scaled: bool) -> pl.DataFrame:
    """`rows` with each feature as it stood at the start of the month that holds the row's date."""

    def values(year: int) -> pl.DataFrame:
        if scaled:
            return store.table("panel", [year], ["stock", "month", *store.features])
        return store.table("panel", [year], ["stock", "month"]).hstack(store.table("raw", [year], store.features))

    years = [year for year in years_asked(rows) if year in store.years]
    return look_up(rows, map(values, years or [min(store.years)]))
