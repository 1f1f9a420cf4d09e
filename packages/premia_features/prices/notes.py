"""What the user should know about characteristics computed from their prices."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from premia_features.prices.definitions import FEATURES
from premia_features.prices.history import LONGEST_PAUSE_DAYS, PriceHistory

_MOST_TICKS_LISTED = 20
_LACKS = {
    "daily": "the prices are monthly, not daily",
    "close": "only adjusted prices are known, and their level reflects later splits and dividends",
    "shares": "the prices come without shares outstanding",
    "volume": "the prices come without volume",
    "high": "the prices come without highs and lows",
    "low": "the prices come without highs and lows",
    "industry": "no industry codes were given",
}


def write_notes(history: PriceHistory, bad_ticks: pl.DataFrame) -> Iterator[str]:
    left_out = defaultdict(list)
    for name, definition in FEATURES.items():
        if lacking := [need for need in definition.needs if need not in history.has]:
            left_out[_LACKS[lacking[0]]].append(name)
    for reason, names in left_out.items():
        yield f"Left out {', '.join(names)}: {reason}."

    if bad_ticks.height:
        worst = bad_ticks.sort("ret", descending=True, maintain_order=True).head(_MOST_TICKS_LISTED)
        listed = "; ".join(f"{stock} {month:%Y-%m} ({ret:+,.0%})" for stock, month, ret in worst.iter_rows())
        unlisted = bad_ticks.height - worst.height
        yield (
            f"Monthly returns above {history.max_return:+,.0%} count as bad ticks. They and the next month's "
            f"are missing: {listed}{f'; and {unlisted:,} smaller ones' if unlisted else ''}."
        )

    # A monthly file's dates say nothing of this: vendors may stamp a month with its first day.
    if "daily" in history.has and (early := history.count_early_month_ends()):
        yield (
            f"In {early:,} of {len(history.month):,} stock-months the last price came more than "
            f"{LONGEST_PAUSE_DAYS} days before the month's end. It stands for the month-end price."
        )
