"""Joins users' own signals as of the start of each month."""

import polars as pl

from premia_features.months import months_later
from premia_schemas.errors import InputError
from premia_schemas.inputs import SignalsTable
from premia_schemas.ledger import Ledger


def join_signals(rows: pl.DataFrame, signals: SignalsTable, ledger: Ledger) -> pl.DataFrame:
    """Adds each signal's latest value that was known before the row's month began and is not too old.

    `rows` is sorted by month. A row with no such value stays, with a null.
    """
    values = (
        signals.rows.with_columns(
            pl.col("stock").cast(rows.schema["stock"], strict=False),
            First=months_later(pl.col("date"), signals.lag_months + 1),
            Last=months_later(pl.col("date"), signals.lag_months + signals.max_age_months),
        )
        .sort("date")
        .with_row_index("Source")
    )
    used = pl.Series(dtype=pl.UInt32)
    for feature in signals.features:
        known = values.select("stock", "First", "Last", "Source", feature).drop_nulls()
        latest = rows.select("stock", "month").join_asof(
            known, left_on="month", right_on="First", by="stock", check_sortedness=False
        )
        latest = latest.select(pl.when(pl.col("month") <= pl.col("Last")).then(name) for name in (feature, "Source"))
        rows = rows.with_columns(latest[feature])
        used = pl.concat([used, latest["Source"].drop_nulls()]).unique()
    if used.is_empty():
        raise InputError(
            f"{', '.join(values['input'].unique().sort().cast(pl.String))} gives no value for any stock and month "
            f"of the study. Its stocks look like {signals.rows['stock'].first()!r} and the study's like "
            f"{rows['stock'].first()!r}; check those, its dates, and its lag_months and max_age_months."
        )
    is_used = pl.col("Source").is_in(used.implode())
    outcome = pl.when(is_used).then(pl.lit("kept")).otherwise(pl.lit("dropped: the latest value for no stock-month"))
    ledger.count(values, outcome)
    return rows
