"""Which stock-months are in the study. Nothing here may look at a row's own return."""

import polars as pl

from premia_schemas.errors import SettingsError
from premia_schemas.ledger import Ledger
from premia_schemas.panel_settings import UniverseSettings


def apply_universe(rows: pl.DataFrame, settings: UniverseSettings, ledger: Ledger) -> pl.DataFrame:
    filters = [
        ("common_stock_only", "common_stock", pl.col("common_stock"), "not common stock"),
        ("exchanges", "exchange", pl.col("exchange").is_in(settings.exchanges), "on another exchange"),
        ("min_price", "price", pl.col("price") >= settings.min_price, f"price below {settings.min_price:g}"),
    ]
    for setting, column, wanted, reason in filters:
        if not getattr(settings, setting):
            continue
        if column not in rows.columns or rows[column].null_count() == len(rows):
            raise SettingsError(
                f"universe.{setting} needs each stock's {column.replace('_', ' ')} as it stood at the time, "
                "which no input gives. Add that column, or remove the filter."
            )
        rows = ledger.filter(rows, pl.col(column).is_not_null(), f"{column.replace('_', ' ')} unknown, for a filter")
        rows = ledger.filter(rows, wanted, reason)
    enough = pl.len().over("month") >= settings.min_stocks
    return ledger.filter(rows, enough, f"month with fewer than {settings.min_stocks} stocks")
