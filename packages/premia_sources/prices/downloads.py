"""Joins downloads of the same stocks. Each rebases its adjusted prices, so only returns can be compared."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import log, sqrt

import polars as pl

from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import InputError
from premia_sources.messages import listing
from premia_sources.prices.price_file import FOLLOWS, IN_ONE_FILE, IS_REBASED, PriceFile, log_move
from premia_sources.repeats import REPEATED

# Covers prices cut to five significant digits; rounding to fixed decimals is allowed for separately.
_RETURN_TOLERANCE = 5e-4
# Vendors correct a price now and then. More than this is another stock, or another kind of price.
_MOST_RESTATED_SHARE = 0.25
_REPLACED = "replaced by a later download"

_SPLITS = (5 / 4, 4 / 3, 3 / 2, 2, 5 / 2)
"""Any larger move could be a split."""
_SMALLEST_DAILY_JUMP, _SMALLEST_MONTHLY_JUMP = log(1.18), log(1.3)
_FEWEST_MOVES = 10
_SMALLEST_DIVIDEND = 0.005
_FEWEST_BY_CHANCE = 3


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


def chain(files: Sequence[PriceFile], period: str, accounting: RowAccounting) -> None:
    """Leaves each stock and period in one file, on one base: that of the file that ends first."""
    oldest_first = sorted(
        (file for file in files if file.rows.height),
        key=lambda file: (file.rows["date"].max(), file.rows["date"].min(), file.name),
    )
    earlier: list[tuple[PriceFile, set[str]]] = []
    for file in oldest_first:
        stocks = set(file.rows["stock"].unique())
        if sharing := [other for other, its_stocks in earlier if not stocks.isdisjoint(its_stocks)]:
            _attach(file, sharing, period, accounting)
        earlier.append((file, stocks))


def _prices(file: PriceFile, period: str) -> pl.DataFrame:
    price = pl.col("adjusted_close")
    in_cents = ((price * 100).round() - price * 100).abs().max() < 1e-6
    rounding = pl.when(in_cents).then(0.01).otherwise(0.0001) / price
    return file.rows.select("stock", period, "input", price=price, rounding=rounding)


def _attach(file: PriceFile, earlier: Sequence[PriceFile], period: str, accounting: RowAccounting) -> None:
    keys = ["stock", period]
    known, new = pl.concat(_prices(other, period) for other in earlier), _prices(file, period)
    shared = _compared(known.join(new, on=keys, suffix="_new").sort(keys))
    factors = shared.select(*keys, factor=pl.col("price") / pl.col("price_new"))
    if shared["differs"].any():
        mends = _mends(shared, known, new, period, accounting)

        def unmended(rows: pl.DataFrame) -> pl.DataFrame:
            starts = rows.select("stock").join(mends, on="stock", how="left", maintain_order="left")["start"]
            return rows.filter((rows[period] < starts).fill_null(True))

        for other in earlier:
            other.narrow(unmended(other.rows), _REPLACED)
        known = unmended(known)
        from_start = mends.select("stock", pl.col("start").alias(period), "factor")
        factors = pl.concat([factors.join(mends, on="stock", how="anti"), from_start]).sort(keys)
    added = file.rows.join(known, on=keys, how="anti").sort(keys)
    added = added.join_asof(factors, on=period, by="stock", strategy="nearest", check_sortedness=False)
    rebased = added.with_columns(
        pl.col("adjusted_close") * pl.col("factor").fill_null(1), pl.col("factor").is_not_null().alias(IS_REBASED)
    )
    file.narrow(rebased.drop("factor"), REPEATED)


def _compared(shared: pl.DataFrame) -> pl.DataFrame:
    """Adds both files' returns, and whether they differ: null on each stock's first row."""
    old, new = (pl.col(name) / pl.col(name).shift() for name in ("price", "price_new"))
    rounding = pl.col("rounding") + pl.col("rounding_new")
    differs = (new / old - 1).abs() > _RETURN_TOLERANCE + (rounding + rounding.shift()) / 2
    return shared.with_columns(old=old - 1, new=new - 1, differs=pl.when(FOLLOWS).then(differs))


def _mends(
    shared: pl.DataFrame, known: pl.DataFrame, new: pl.DataFrame, period: str, accounting: RowAccounting
) -> pl.DataFrame:
    """For each stock whose later download stands: the `start` of its prices, and the `factor` that rebases them."""
    ends = [
        rows.group_by("stock").agg(pl.col(period).max().alias(name))
        for rows, name in ((known, "end"), (new, "end_new"))
    ]
    shared = shared.join(ends[0], on="stock", maintain_order="left").join(ends[1], on="stock", maintain_order="left")
    is_later = pl.col("end_new") > pl.col("end")
    # A download made while the market was open ends with prices that were not yet closes.
    _check_returns(shared.remove(is_later & (pl.col(period) == pl.col("end"))), period, accounting)

    before = known.sort("stock", period).select("stock", period, before=pl.when(FOLLOWS).then(pl.col("price").shift()))
    shared = shared.join(before, on=["stock", period], maintain_order="left").with_columns(
        factor=pl.col("price") / pl.col("price_new")
    )
    # The files are joined where they last agreed, unless that is their first shared price and it is the bad one.
    factor = pl.col("factor")
    jump, mended_jump = (
        (price / pl.col("before")).log().abs().shift()
        for price in (pl.col("price"), pl.col("price_new") * factor.shift(-1))
    )
    starts_badly = (pl.col("differs").shift().is_null() & (mended_jump < jump / 2)).fill_null(False)
    clashes = shared.with_columns(
        start=pl.when(starts_badly).then(pl.col(period).shift()).otherwise(period),
        factor=pl.when(starts_badly).then(factor).otherwise(factor.shift()),
    ).filter("differs")
    old, later = (pl.col(name).log1p() for name in ("old", "new"))
    is_calmer = later.abs().sum() < old.abs().sum()
    has_new_tick = (later.abs().max() > log(2)) & ((later - old).sum().abs() < log(2) / 10) & ~is_calmer
    # Of files that end together, neither is known to be the later.
    stands = (is_later.first() & ~has_new_tick) | ((pl.col("end_new") == pl.col("end")).first() & is_calmer)
    return clashes.group_by("stock").agg(pl.first("start", "factor"), stands=stands).filter("stands").drop("stands")


def _check_returns(shared: pl.DataFrame, period: str, accounting: RowAccounting) -> None:
    clashes = shared.with_columns(share=pl.col("differs").mean().over("stock")).filter("differs")
    for row in clashes.sort("share", descending=True, maintain_order=True).head(1).iter_rows(named=True):
        old, new = row["input"], row["input_new"]
        when = f"in {row[period]:%Y-%m}" if period == "month" else f"on {row[period]}"
        clash = (
            f"{f'Two files in {old}' if old == new else f'{old} and {new}'} disagree about stock {row['stock']} "
            f"{when}: its return is {row['old']:.2%} and {row['new']:.2%}."
        )
        if row["share"] > _MOST_RESTATED_SHARE:
            raise InputError(
                f"{clash} Remove the overlapping rows from one of the files, or if one holds no prices, give its role."
            )
        accounting.note(
            f"{clash} Where they differ ({clashes.height:,} in all) the later download stands, unless it brings a "
            "bad tick. Of two that end together, the one with the smaller moves does."
        )


def check_joins(rows: pl.DataFrame, daily: bool) -> None:
    """Refuses files that continue each other without a shared date, if the moves between them look rebased.

    Such a move cannot be told from a real one, so blanking it would take out real crashes.
    """
    is_linked = pl.col(IS_REBASED).fill_null(False) if IS_REBASED in rows.columns else pl.repeat(False, pl.len())
    is_join = (FOLLOWS & ~IN_ONE_FILE & ~is_linked & ~is_linked.shift()).fill_null(False)
    if not rows.select(is_join.any()).item():
        return
    move = pl.col("move")
    moves = rows.select(
        "stock",
        "date",
        "input",
        before=pl.col("input").shift(),
        move=log_move("adjusted_close"),
        is_join=is_join,
        lost_dividends=_lost_dividends() if "close" in rows.columns else False,
    ).drop_nulls("move")
    if not (suspects := moves.filter("is_join", "lost_dividends")).height:
        suspects = _unusual_splits(moves, daily)
    if suspects.height:
        worst = suspects.sort(move.abs(), descending=True, maintain_order=True)
        returns = worst.select("stock", "date", move.exp() - 1).iter_rows()
        examples = listing((f"{stock} moves {ret:+.1%} to {day}" for stock, day, ret in returns), 5)
        names = dict.fromkeys(worst.select("before", "input").row(0))
        files = " and ".join(names) if len(names) > 1 else f"Files in {next(iter(names))}"
        raise InputError(
            f"{files} continue each other without sharing a date, and seem to have been adjusted for different "
            f"splits or dividends: {examples}. "
            "Download the later prices again, from a month before the earlier ones end. If the files are parts "
            "of one download, or these moves are real, set one_download = true under [reading]."
        )


def _lost_dividends() -> pl.Expr:
    """A download ends with its adjusted close equal to its close. Only a later one can then be below it."""
    ratio = pl.col("adjusted_close") / pl.col("close")
    return ((ratio.shift() - 1).abs() < 1e-6) & (ratio < 1 - _SMALLEST_DIVIDEND)


def _unusual_splits(moves: pl.DataFrame, daily: bool) -> pl.DataFrame:
    """The joins whose moves could be splits, if there are more of them than other dates would lead one to expect."""
    move, size, spread = pl.col("move"), pl.col("size"), pl.col("spread")
    market = pl.when(pl.len() >= _FEWEST_MOVES).then(move.median()).otherwise(0).over("date")
    # If most stocks jump together, the files differ in their unit and the market did not move.
    moves = moves.with_columns(size=(move - market.clip(-log(1.3), log(1.3))).abs())
    usual = size.filter(~pl.col("is_join"))
    stock_spread = pl.when(usual.len() >= _FEWEST_MOVES).then(usual.median()).over("stock")
    moves = moves.with_columns(spread=1.5 * pl.coalesce(stock_spread, usual.median(), 0.02))
    is_near = pl.any_horizontal((size - log(ratio)).abs() < 3 * spread + 0.02 for ratio in _SPLITS)
    is_large = size > (_SMALLEST_DAILY_JUMP if daily else _SMALLEST_MONTHLY_JUMP)
    is_split = is_large & (is_near | (size > log(max(_SPLITS))))
    joins = int(moves["is_join"].sum())
    for is_unusual in (is_split & (size > 3 * spread), is_split & (size > 6 * spread), size > log(4)):
        found = moves.filter(is_unusual, "is_join")
        by_date = moves.remove("is_join").group_by("date").agg(rate=is_unusual.mean(), moves=pl.len())
        rate, weight = pl.col("rate"), pl.col("moves") / pl.col("moves").sum()
        mean = (rate * weight).sum()
        # Large moves come in waves, so a date's rate strays further from the mean than chance alone would take it.
        expected, scatter = by_date.select(
            mean=joins * mean, scatter=joins * ((rate - mean) ** 2 * weight).sum().sqrt()
        ).row(0)
        dates = moves.filter("is_join")["date"].n_unique()
        if found.height and (expected < _FEWEST_BY_CHANCE or found.height > expected + 3 * scatter / sqrt(dates)):
            return found
    return moves.clear()
