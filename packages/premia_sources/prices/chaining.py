"""Joins downloads of the same stocks. Each rebases its adjusted prices, so only returns can be compared."""

from collections.abc import Sequence

import polars as pl

from premia_schemas.errors import InputError
from premia_schemas.ledger import Ledger
from premia_sources.prices.price_file import PriceFile
from premia_sources.repeats import REPEATED

# Covers prices cut to five significant digits; rounding to fixed decimals is allowed for separately.
_RETURN_TOLERANCE = 5e-4
# Vendors correct a price now and then. More than this is another stock, or another kind of price.
_MOST_RESTATED_SHARE = 0.25
_UNFINISHED = "taken before the close, and replaced by a later download"


def chain(files: Sequence[PriceFile], period: str, ledger: Ledger) -> None:
    """Leaves each stock and period in one file, on one base: that of the file that ends first."""
    oldest_first = sorted(
        (file for file in files if file.rows.height),
        key=lambda file: (file.rows["date"].max(), file.rows["date"].min(), file.name),
    )
    earlier: list[tuple[PriceFile, set[str]]] = []
    for file in oldest_first:
        stocks = set(file.rows["stock"].unique())
        if sharing := [other for other, its_stocks in earlier if not stocks.isdisjoint(its_stocks)]:
            _attach(file, sharing, period, ledger)
        earlier.append((file, stocks))


def _prices(file: PriceFile, period: str) -> pl.DataFrame:
    price = pl.col("adjusted_close")
    in_cents = ((price * 100).round() - price * 100).abs().max() < 1e-6
    rounding = pl.when(in_cents).then(0.01).otherwise(0.0001) / price
    return file.rows.select("stock", period, "input", price=price, rounding=rounding)


def _attach(file: PriceFile, earlier: Sequence[PriceFile], period: str, ledger: Ledger) -> None:
    keys = ["stock", period]
    known, new = pl.concat(_prices(other, period) for other in earlier), _prices(file, period)
    shared = _compared(known.join(new, on=keys, suffix="_new").sort(keys))
    # A download made while the market was open ends with prices that were not yet closes.
    ends, new_ends = (rows.group_by("stock").agg(pl.col(period).max()) for rows in (known, new))
    unfinished = shared.filter("differs").join(ends, on=keys, how="semi").join(new_ends, on=keys, how="anti")
    if unfinished.height:
        for other in earlier:
            other.narrow(other.rows.join(unfinished, on=keys, how="anti", maintain_order="left"), _UNFINISHED)
        known, shared = (rows.join(unfinished, on=keys, how="anti", maintain_order="left") for rows in (known, shared))
    _check_returns(shared, period, ledger)
    factors = shared.select(*keys, factor=pl.col("price") / pl.col("price_new"))
    added = file.rows.join(known, on=keys, how="anti").sort(keys)
    added = added.join_asof(factors, on=period, by="stock", strategy="nearest", check_sortedness=False)
    unlinked = added.filter(pl.col("factor").is_null()).join(known, on="stock", how="semi")["stock"].n_unique()
    if unlinked:
        ledger.note(
            f"{file.name} continues {unlinked:,} stocks from another file without sharing a date with it. "
            "If its prices were adjusted at another time, the return across the join is wrong: let the "
            "files overlap."
        )
    rebased = added.with_columns(pl.col("adjusted_close") * pl.col("factor").fill_null(1))
    file.narrow(rebased.drop("factor"), REPEATED)


def _compared(shared: pl.DataFrame) -> pl.DataFrame:
    """Adds both files' returns, and whether they differ: null on each stock's first row."""
    old, new = (pl.col(name) / pl.col(name).shift() for name in ("price", "price_new"))
    rounding = pl.col("rounding") + pl.col("rounding_new")
    differs = (new / old - 1).abs() > _RETURN_TOLERANCE + (rounding + rounding.shift()) / 2
    follows = pl.col("stock") == pl.col("stock").shift()
    return shared.with_columns(old=old - 1, new=new - 1, differs=pl.when(follows).then(differs))


def _check_returns(shared: pl.DataFrame, period: str, ledger: Ledger) -> None:
    clashes = shared.with_columns(share=pl.col("differs").mean().over("stock")).filter("differs")
    for row in clashes.sort("share", descending=True, maintain_order=True).head(1).iter_rows(named=True):
        old, new = row["input"], row["input_new"]
        when = f"in {row[period]:%Y-%m}" if period == "month" else f"on {row[period]}"
        clash = (
            f"{f'Two files in {old}' if old == new else f'{old} and {new}'} disagree about stock {row['stock']} "
            f"{when}: its return is {row['old']:.2%} and {row['new']:.2%}."
        )
        if row["share"] > _MOST_RESTATED_SHARE:
            raise InputError(f"{clash} Remove the overlapping rows from one of the files.")
        ledger.note(
            f"{clash} The earlier download stands wherever they differ ({clashes.height:,} in all). "
            "Remove it to use the later one."
        )
