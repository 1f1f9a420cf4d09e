"""Tells apart the downloads in one folder, whose adjusted prices may be on different bases."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import polars as pl


def separate_downloads(tables: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """Joins the tables into as few as it can, such that none covers a stock's dates twice."""
    if len(tables) == 1:
        return list(tables)
    places = pl.Series("place", range(len(tables)))
    rows = pl.concat([table.select("stock", "date") for table in tables])
    rows = rows.with_columns(places.repeat_by(pl.Series([table.height for table in tables])).explode())
    spans = rows.group_by("stock", "place").agg(first=pl.col("date").min(), last=pl.col("date").max())
    overlaps = pl.col("first") <= pl.col("last").cum_max().shift()
    repeated = spans.sort("first", "place").filter(overlaps.any().over("stock"))
    ends = repeated.group_by("place").agg(pl.col("last").max(), pl.col("stock").min(), stocks=pl.len())
    downloads: dict[object, list[pl.DataFrame]] = defaultdict(list)
    keys: dict[int, object] = {}
    seen: Counter[object] = Counter()
    for place, last, stock, stocks in ends.sort("place").iter_rows():
        # Single tickers' files that end on one day make one download.
        seen[last, stock] += 1
        keys[place] = (last, seen[last, stock]) if stocks == 1 else place
    for place, table in enumerate(tables):
        downloads[keys.get(place)].append(table)
    return [pl.concat(download, how="diagonal") for download in downloads.values()]
