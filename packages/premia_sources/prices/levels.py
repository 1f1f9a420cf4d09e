"""Decides which closes, volumes and share counts are as they were at the time.

Many vendors restate all three for later splits. Stocks split after they rise, so a restated level knows the future:
only a restated close times a restated volume does not.
"""

from collections.abc import Callable
from math import log

import numpy as np
import polars as pl

from premia_schemas.accounting import RowAccounting
from premia_schemas.arrays import Doubles
from premia_sources.prices.price_file import IN_ONE_FILE, log_move

_SMALLEST_SPLIT = log(1.4)
# A month's dividend adds to the jump that a split leaves between a close and an adjusted close.
_ROUNDING, _DIVIDEND = 0.01, 0.03
# Stocks split every few decades. A special dividend that looks like a split is a hundred times rarer.
_MOST_YEARS_A_SPLIT = 200
_FEWEST_SPLITS = 5
_MOST_SPLITS_CHECKED = 500
_VOLUME_DAYS, _REPORTING_DAYS = 95, 460
_VOUCH = "If they are as traded, set close_is_traded = true under [reading]."


def settle_levels(rows: pl.DataFrame, is_vouched_for: bool, accounting: RowAccounting) -> pl.DataFrame:
    """Leaves `close` and `shares` only if they are as traded, and `restated_close` only to price a restated volume.

    The rows are sorted by stock and date, and may have a `traded_close` beside the `close`.
    """
    rows = _without_fixed_caps(rows, accounting)
    if "traded_close" in rows.columns:
        # Sharadar's close is restated for splits alone, so its ratio to the traded one undoes the restatement.
        if "close" in rows.columns and not _shows_splits(rows, "close"):
            rows = rows.rename({"close": "restated_close"})
        rows = rows.drop("close", strict=False).rename({"traded_close": "close"})
    elif not is_vouched_for and not ("close" in rows.columns and _shows_splits(rows, "close")):
        return _without_levels(rows, accounting)
    if "close" in rows.columns:
        splits = _splits(rows, "close")
        for name in ("volume", "shares"):
            if name in rows.columns and _is_restated(rows, name, splits):
                rows = _as_traded(rows, name, accounting)
    return rows.drop("restated_close", strict=False)


def _without_fixed_caps(rows: pl.DataFrame, accounting: RowAccounting) -> pl.DataFrame:
    if "market_cap" not in rows.columns:
        return rows
    cap = pl.col("market_cap")
    stocks = rows.drop_nulls("market_cap").group_by("stock").agg(days=_days(), is_fixed=cap.min() == cap.max())
    if not stocks.filter(pl.col("days") > 366).select(pl.col("is_fixed").mean() > 0.5).item():
        return rows
    accounting.caveat(
        "The market caps never change, so they are one day's and know the returns before it. They are not used."
    )
    return rows.drop("market_cap")


def _without_levels(rows: pl.DataFrame, accounting: RowAccounting) -> pl.DataFrame:
    has_close, has_shares = "close" in rows.columns, "shares" in rows.columns
    if has_shares and "volume" in rows.columns:
        splits = split_like(rows, log_move("shares"))
        if splits.height >= _FEWEST_SPLITS and _share_following(rows, "volume", splits) > 0.5:
            # Volume and shares are both as reported, so turnover is right, though nothing prices them.
            accounting.note(f"The closes are restated for later splits, so they give no market cap. {_VOUCH}")
            return rows.drop("close", strict=False)
    if has_close or has_shares:
        (accounting.caveat if has_shares else accounting.note)(
            "Nothing shows that the closes and volumes are as traded: Yahoo's, among others, are restated for later "
            f"splits. So they give no market cap, turnover or price for a filter. {_VOUCH}"
        )
    return rows.drop("shares", strict=False).rename({"close": "restated_close"}, strict=False)


def _is_restated(rows: pl.DataFrame, name: str, splits: pl.DataFrame) -> bool:
    """Volume is too noisy to judge by a few splits, and is then taken to go with the file's `close`."""
    if name == "volume" and splits.height < _FEWEST_SPLITS:
        return "restated_close" in rows.columns
    return _share_following(rows, name, splits) < 0.5


def _as_traded(rows: pl.DataFrame, name: str, accounting: RowAccounting) -> pl.DataFrame:
    if "restated_close" in rows.columns:
        return rows.with_columns(pl.col(name) * (pl.col("restated_close") / pl.col("close")))
    accounting.caveat(
        f"The column of {name} does not jump at splits, so it is restated for later ones, and is not used."
    )
    return rows.drop(name)


def _days() -> pl.Expr:
    return (pl.col("date").max() - pl.col("date").min()).dt.total_days()


def _splits(rows: pl.DataFrame, close: str) -> pl.DataFrame:
    return split_like(rows, pl.when(IN_ONE_FILE).then(log_move("adjusted_close") - log_move(close)))


def split_like(rows: pl.DataFrame, jump: pl.Expr) -> pl.DataFrame:
    """The `row` and the log `size` of each jump by a whole number or a half, or by the inverse of one."""
    size = pl.col("size")
    jumps = rows.select("input", size=jump).with_row_index("row").filter(size.abs() > _SMALLEST_SPLIT)
    excess = size - size.sign() * ((2 * size.abs().exp()).round() / 2).log()
    return jumps.filter(excess.is_between(-_ROUNDING, _DIVIDEND))


def _shows_splits(rows: pl.DataFrame, close: str) -> bool:
    """Whether the close jumps where the adjusted close does not, about as often as stocks split, in every input."""
    splits = _splits(rows, close)
    years = (
        rows.drop_nulls(close).group_by("input", "stock").agg(days=_days()).group_by("input").agg(pl.sum("days") / 365)
    )
    total = years["days"].sum()
    if splits.is_empty() or splits.height * _MOST_YEARS_A_SPLIT < total:
        return False
    if "shares" in rows.columns and 3 * splits.height < split_like(rows, log_move("shares")).height:
        return False
    without = years.join(splits, on="input", how="anti")
    return not (without["days"] * splits.height > _FEWEST_SPLITS * total).any()


def _share_following(rows: pl.DataFrame, name: str, splits: pl.DataFrame) -> float:
    """The share of the splits at which the column jumps by the split's ratio. 1 if none can be judged."""
    # Stocks lie far enough apart on this line for no window to reach from one to the next.
    line = rows.select(pl.col("stock").rle_id().cast(pl.Int64) * 10**6 + pl.col("date").cast(pl.Int64)).to_series()
    days, values = line.to_numpy(), rows.select(pl.when(pl.col(name) > 0).then(name).log()).to_series().to_numpy()
    reach = _VOLUME_DAYS if name == "volume" else _REPORTING_DAYS
    follows: Callable[[Doubles, Doubles, float], bool] = _volume_follows if name == "volume" else _shares_follow
    verdicts = []
    for row, size in splits.gather_every(splits.height // _MOST_SPLITS_CHECKED + 1).select("row", "size").iter_rows():
        first, end = days.searchsorted([days[row] - reach, days[row] + reach])
        before, after = (part[~np.isnan(part)] for part in (values[first:row], values[row:end]))
        if len(before) and len(after):
            verdicts.append(follows(before, after, size))
    return float(np.mean(verdicts)) if verdicts else 1.0


def _volume_follows(before: Doubles, after: Doubles, size: float) -> bool:
    return bool((np.median(after) - np.median(before)) / size > 0.5)


def _shares_follow(before: Doubles, after: Doubles, size: float) -> bool:
    """The new count may be reported a little before the split, or as late as the next annual report."""
    steps = np.diff(np.concatenate([before[-3:], after]))
    return bool((np.abs(steps / size - 1) < 0.4).any())
