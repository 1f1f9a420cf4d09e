"""Simulated values as the rows of each vendor's file, oddities included."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from premia_schemas.arrays import Doubles, Integers, Mask
from premia_simulate.returns import Delistings, SimulatedReturns
from premia_simulate.stocks import Stocks

Columns = dict[str, NDArray[Any]]

_STILL_LISTED = 100


def datashare_columns(stocks: Stocks, month: np.datetime64, characteristics: Mapping[str, Doubles]) -> Columns:
    return {
        "permno": stocks.permno,
        "DATE": _last_trading_day(month, len(stocks)),
        **characteristics,
        "sic2": np.where(_is_unclassified(stocks), np.nan, stocks.industry),
    }


def truth_columns(stocks: Stocks, month: np.datetime64, expected: Doubles) -> Columns:
    return {
        "stock": stocks.permno,
        "month": np.full(len(stocks), _last_day(month)),
        "expected_excess_return": expected,
    }


def listing_columns(stocks: Stocks, month: np.datetime64) -> Columns:
    """CRSP rows with a price and no return, as in a stock's first month."""
    count = len(stocks)
    is_midpoint = (stocks.price < 10) & (stocks.permno % 3 == 0)
    return {
        "PERMNO": stocks.permno,
        "date": _last_trading_day(month, count),
        "SHRCD": stocks.share_code,
        "EXCHCD": stocks.exchange,
        "SICCD": np.where(_is_unclassified(stocks), np.nan, 100 * stocks.industry + stocks.permno % 9 * 10),
        "DLSTCD": np.zeros(count, dtype=np.int64),
        "DLRET": np.full(count, np.nan),
        "PRC": np.where(is_midpoint, -stocks.price, stocks.price),
        "RET": np.full(count, np.nan),
        "SHROUT": stocks.shares.astype(np.int64),
        "is_first_month": stocks.months_listed == 0,
    }


def crsp_columns(
    stocks: Stocks, month: np.datetime64, returns: SimulatedReturns, delistings: Delistings, is_last_month: bool
) -> Columns:
    columns = listing_columns(stocks, month) | {
        "DLSTCD": np.where(is_last_month & (delistings.code == 0), _STILL_LISTED, delistings.code),
        "DLRET": delistings.ret,
        "RET": np.where(returns.reported, returns.ret, np.nan),
    }
    # An export repeats a stock-month for each distribution paid in it.
    copies = 1 + ((stocks.permno + 7 * stocks.months_listed) % 401 == 0)
    return {name: np.repeat(values, copies) for name, values in columns.items()}


def datashare_table(months: Sequence[Columns]) -> pl.DataFrame:
    return labelled(_stacked(months).with_columns(pl.col("sic2").cast(pl.Int64)))


def truth_table(months: Sequence[Columns]) -> pl.DataFrame:
    return _stacked(months).with_columns(pl.col("stock").cast(pl.String))


def crsp_table(months: Sequence[Columns]) -> pl.DataFrame:
    """Letters stand for missing values: C no earlier price, B no trading, A still listed, S no source."""
    code = pl.col("DLSTCD")
    no_return = pl.when("is_first_month").then(pl.lit("C")).otherwise(pl.lit("B"))
    no_delisting_return = (
        pl.when(code == _STILL_LISTED)
        .then(pl.lit("A"))
        .when((code > 0) & (pl.col("PERMNO") % 2 == 0))
        .then(pl.lit("S"))
    )
    table = _stacked(months).with_columns(
        pl.col("RET").cast(pl.String).fill_null(no_return),
        pl.col("DLRET").cast(pl.String).fill_null(no_delisting_return),
        pl.col("SICCD").cast(pl.Int64).cast(pl.String).fill_null("Z"),
        pl.when(code > 0).then(code),
    )
    return labelled(table.drop("is_first_month"))


def labelled(table: pl.DataFrame) -> pl.DataFrame:
    """The extra column by which a study knows that its results are simulated."""
    return table.with_columns(simulated=1)


def _stacked(months: Sequence[Columns]) -> pl.DataFrame:
    columns = {name: np.concatenate([month[name] for month in months]) for name in months[0]}
    return pl.DataFrame(columns, nan_to_null=True)


def _is_unclassified(stocks: Stocks) -> Mask:
    unclassified: Mask = stocks.permno % 67 == 0
    return unclassified


def _last_day(month: np.datetime64) -> np.datetime64:
    return month + np.timedelta64(1, "M") - np.timedelta64(1, "D")


def _last_trading_day(month: np.datetime64, rows: int) -> Integers:
    day = np.busday_offset(_last_day(month), 0, roll="backward")
    return np.full(rows, int(str(day).replace("-", "")))
