"""Joins downloads of the same stocks. Each rebases its adjusted prices, so only returns can be compared."""

from collections.abc import Sequence

import polars as pl

from premia_schemas.errors import InputError
from premia_schemas.ledger import Ledger
from premia_sources.prices.price_file import PriceFile
from premia_sources.repeats import REPEATED

# Covers prices cut to five significant digits; rounding to fixed decimals is allowed for separately.
_RETURN_TOLERANCE = 5e-4


def chain(files: Sequence[PriceFile], period: str, ledger: Ledger) -> None:
    """Leaves each stock and period in one file, on one base: that of the file that ends first."""
    oldest_first = sorted(
        (file for file in files if file.rows.height),
        key=lambda file: (file.rows["date"].max(), file.rows["date"].min(), file.name),
    )
    earlier: list[tuple[PriceFile, set[str]]] = []
    for file in oldest_first:
        stocks = set(file.rows["stock"].unique())
        sharing = [_prices(other, period) for other, its_stocks in earlier if not stocks.isdisjoint(its_stocks)]
        if sharing:
            _attach(file, pl.concat(sharing), period, ledger)
        earlier.append((file, stocks))


def _prices(file: PriceFile, period: str) -> pl.DataFrame:
    price = pl.col("adjusted_close")
    in_cents = ((price * 100).round() - price * 100).abs().max() < 1e-6
    rounding = pl.when(in_cents).then(0.01).otherwise(0.0001) / price
    return file.rows.select("stock", period, "input", price=price, rounding=rounding)


def _attach(file: PriceFile, known: pl.DataFrame, period: str, ledger: Ledger) -> None:
    keys = ["stock", period]
    shared = known.join(_prices(file, period), on=keys, suffix="_new").sort(keys)
    _check_returns(shared, period)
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


def _check_returns(shared: pl.DataFrame, period: str) -> None:
    old, new = (pl.col(name) / pl.col(name).shift() for name in ("price", "price_new"))
    rounding = pl.col("rounding") + pl.col("rounding_new")
    differs = (new / old - 1).abs() > _RETURN_TOLERANCE + (rounding + rounding.shift()) / 2
    clashes = shared.with_columns(old=old - 1, new=new - 1).filter(differs, pl.col("stock") == pl.col("stock").shift())
    for row in clashes.head(1).iter_rows(named=True):
        when = f"in {row[period]:%Y-%m}" if period == "month" else f"on {row[period]}"
        raise InputError(
            f"{row['input']} and {row['input_new']} disagree about stock {row['stock']} {when}: its return "
            f"is {row['old']:.2%} and {row['new']:.2%}. Remove the overlapping rows from one of the files."
        )
