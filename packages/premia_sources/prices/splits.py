"""Points out price jumps that look like splits for which nobody adjusted."""

import polars as pl

from premia_schemas.ledger import Ledger
from premia_sources.wording import listing

_SPLIT_RATIOS = (2, 3, 4, 5, 7, 8, 10, 20)
_NEARNESS = 0.02


def note_likely_splits(prices: pl.DataFrame, ledger: Ledger) -> None:
    """The prices must be sorted by stock and date."""
    change = pl.col("adjusted_close") / pl.col("adjusted_close").shift()
    fold = pl.max_horizontal("change", 1 / pl.col("change"))
    jumps = (
        prices.select("stock", "date", change=change)
        .filter(pl.col("stock") == pl.col("stock").shift(), fold > 1.5)
        .filter(pl.any_horizontal((fold / ratio - 1).abs() < _NEARNESS for ratio in _SPLIT_RATIOS))
        .sort("date", descending=True, maintain_order=True)
    )
    if jumps.height:
        examples = listing((f"{stock} on {day} (×{change:.2f})" for stock, day, change in jumps.iter_rows()), 5)
        # A jump in the last year is in the newest forecast's momentum.
        is_recent = prices.select(pl.col("date").max().dt.offset_by("-1y") < jumps["date"][0]).item()
        (ledger.caveat if is_recent else ledger.note)(
            f"Price jumps that look like splits, and are taken as returns: {examples}. "
            "If they are splits, give adjusted prices, in downloads that overlap."
        )
