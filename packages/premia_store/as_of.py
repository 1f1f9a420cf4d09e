"""Looks features up for a user's own stocks and dates."""

import polars as pl

from premia_schemas.errors import InputError
from premia_store.features import FeatureStore

_STOCK, _DAY = ("stock", "permno", "ticker"), ("date", "month")


def as_of(store: FeatureStore, rows: pl.DataFrame, scaled: bool) -> pl.DataFrame:
    """`rows` with each feature as it stood at the start of the month that holds the row's date."""
    columns = {name.lower(): name for name in rows.columns}
    key, day = (next((columns[name] for name in names if name in columns), None) for names in (_STOCK, _DAY))
    if key is None or day is None:
        raise InputError(f"The rows need the columns stock and date; they have {', '.join(rows.columns)}.")
    try:
        date = pl.col(day).str.to_date("%Y-%m-%d") if rows.schema[day] == pl.String else pl.col(day).dt.date()
        stock = pl.col(key).cast(pl.Int64) if rows.schema[key].is_numeric() else pl.col(key)
        # As between input files, a ticker is the same stock in any letter case.
        keys = rows.select(stock=stock.cast(pl.String).str.to_lowercase(), month=date.dt.month_end())
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The rows' {day} column must hold dates, or text like 1987-05-29.") from error
    found = []
    for year in sorted(set(keys["month"].dt.year()) & set(store.years)) or [min(store.years)]:
        panel = store.table("panel", [year], [*keys.columns, *store.features * scaled])
        values = panel if scaled else panel.hstack(store.table("raw", [year]))
        found.append(values.with_columns(pl.col("stock").str.to_lowercase()).join(keys, keys.columns, "semi"))
    values = keys.join(pl.concat(found), keys.columns, "left", maintain_order="left")
    return rows.with_columns(values.select(store.features))
