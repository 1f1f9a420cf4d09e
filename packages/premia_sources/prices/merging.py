"""Makes one table of all the price inputs."""

from collections.abc import Sequence

import polars as pl

from premia_schemas.errors import InputError
from premia_schemas.inputs import PricesTable
from premia_schemas.ledger import Ledger
from premia_sources.prices.chaining import chain
from premia_sources.prices.periods import drop_daily_part_month, drop_monthly_part_month, is_daily
from premia_sources.prices.price_file import PriceFile
from premia_sources.prices.shapes import LAST_TRADE
from premia_sources.prices.splits import note_likely_splits
from premia_sources.prices.stragglers import note_stragglers
from premia_sources.repeats import REPEATED, drop_repeats, stacked
from premia_sources.wording import listing


def merge_prices(files: Sequence[PriceFile], ledger: Ledger) -> PricesTable:
    daily = is_daily(files)
    period = "date" if daily else "month"
    if daily:
        drop_daily_part_month(files, ledger)
    for file in files:
        if not daily:
            drop_monthly_part_month(file, files, ledger)
            file.rows = file.rows.with_columns(month=pl.col("date").dt.month_end())
        blocks = [file.rows.drop(LAST_TRADE, strict=False)]
        drop_repeats(
            blocks,
            ("stock", period),
            [name for name in blocks[0].columns if blocks[0][name].dtype.is_float()],
        )
        file.narrow(blocks[0], REPEATED)
    chain(files, period, ledger)
    for file in files:
        file.keep_the_rest()
    rows = stacked(
        [file.rows.drop("month", strict=False) for file in files],
        ("stock", "date", "input", "adjusted_close"),
    )
    if rows.is_empty():
        names = listing(dict.fromkeys(file.name for file in files))
        raise InputError(f"No whole month of prices is in {names}. Give a longer history.")
    if len(files) > 1:
        rows = rows.sort("stock", "date")
    prices = PricesTable(rows, daily)
    note_likely_splits(rows, ledger)
    note_stragglers(prices, ledger)
    return prices
