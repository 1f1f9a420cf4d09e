"""Names the stocks and columns that stop just before the rest, since the newest ranking turns on them."""

import polars as pl

from premia_schemas.inputs import PricesTable
from premia_schemas.ledger import Ledger
from premia_sources.prices.periods import LONGEST_WEEKEND
from premia_sources.wording import listing


def note_stragglers(prices: PricesTable, ledger: Ledger) -> None:
    end = prices.rows.select(pl.col("date").max()).item()
    start = end.replace(day=1)
    recent = prices.rows.filter(pl.col("date") >= pl.lit(start).dt.offset_by("-1mo"))
    lasts = recent.group_by("stock").agg(pl.col("date").max()).sort("date", "stock")
    if absent := lasts.filter(pl.col("date") < start)["stock"].sort().to_list():
        ledger.caveat(
            f"No price in {end:%Y-%m}, and so no later forecast, for {listing(absent, 5)}. "
            "If they still trade, update their prices."
        )
    stale = lasts.filter(pl.col("date") >= start, (end - pl.col("date")).dt.total_days() > LONGEST_WEEKEND)
    if prices.daily and stale.height:
        examples = listing((f"{stock} on {day}" for stock, day in stale.iter_rows()), 5)
        ledger.caveat(
            f"Prices stop early in {end:%Y-%m} for {examples}. The next month's forecasts use those last prices."
        )
    earlier, newest = recent.filter(pl.col("date") < start), recent.filter(pl.col("date") >= start)
    if lost := [column.name for column in earlier if column.count() and not newest[column.name].count()]:
        ledger.caveat(
            f"The prices for {end:%Y-%m} lack columns that the month before has: {listing(lost)}. The characteristics "
            "that need them are missing from the newest forecasts. Download the same columns each time."
        )
