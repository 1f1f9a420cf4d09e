"""What a position earns beyond its month's own return: across a halt, and over several months."""

import numpy as np
import polars as pl

from premia_features.months import delayed
from premia_features.prices.table import GAP_MONTHS, GAP_MOVE
from premia_features.rows.lookup import Lookup
from premia_features.rows.returns import Returns
from premia_schemas.arrays import Doubles

# CRSP measures a return from the last price it has, if that is at most ten months old.
_LONGEST_SPAN = 10
_PRICES_AGREE = 0.1


def held_returns(rows: pl.DataFrame, returns: Returns) -> pl.Series:
    """Each row's total return, or for a stock that halts, the whole move to its next price.

    Nobody can buy a halted stock, so a row for the month in which it resumes does not earn that move again.
    """
    halts = _halts(rows, returns)
    if halts.is_empty():
        return rows["ret"]
    last_month = pl.col("month").dt.offset_by(pl.format("{}mo", pl.col(GAP_MONTHS) - 1)).dt.month_end()
    ends = rows[["stock", "month"]][halts["Row"]].hstack(halts).select("stock", last_month)
    resumed = Lookup(rows, ends).positions().drop_nulls()
    return rows["ret"].clone().scatter(resumed, None).scatter(halts["Row"], halts[GAP_MOVE])


def compounded_target(rows: pl.DataFrame, returns: Returns, rates: pl.DataFrame, horizon: int) -> pl.Series:
    """Each row's excess return, compounded from its month for `horizon` months, or until the stock leaves.

    The move across a halt counts in the month that trading resumes, so a target knows nothing past its span.
    `rates` has month and rf for the months that can be scored. A span that runs past them has no target for
    any stock: keeping those that had already left would keep only the failures.
    """
    found = Lookup(returns.rows, rows)

    def rate(ahead: int) -> Doubles:
        later = delayed(rates, -ahead)
        return _numbers(rows["month"].replace_strict(later["month"], later["rf"], default=None))

    first, move, resumes = _halts(rows, returns), np.full(len(rows), np.nan), np.full(len(rows), -1.0)
    move[first["Row"]], resumes[first["Row"]] = first[GAP_MOVE], first[GAP_MONTHS] - 1
    starts_halted = (resumes > 0) & (resumes < horizon)
    growth = np.where(starts_halted, 1, 1 + _numbers(rows["excess_return"]))
    # The months of a halt cost their interest, but only once it has proved to be a halt and not an exit.
    waiting = np.where(starts_halted, 1 - rate(0), 1)
    for ahead in range(1, horizon):
        later, rf = found.take(["ret", GAP_MOVE, GAP_MONTHS], months_before=-ahead), rate(ahead)
        if GAP_MOVE in later.columns:
            halts = later[GAP_MOVE].is_not_null().to_numpy()
            move = np.where(halts, _numbers(later[GAP_MOVE]), move)
            resumes = np.where(halts, ahead + _numbers(later[GAP_MONTHS]) - 1, resumes)
        total = np.select([resumes > ahead, resumes == ahead], [np.nan, move], _numbers(later["ret"]))
        growth *= np.where(np.isnan(total), np.where(np.isnan(rf), np.nan, 1), waiting * (1 + total - rf))
        waiting = np.where(np.isnan(total), waiting * (1 - rf), 1)
    return pl.Series("excess_return", growth - 1, nan_to_null=True)


def _numbers(values: pl.Series) -> Doubles:
    return values.cast(pl.Float64).to_numpy()


def _halts(rows: pl.DataFrame, returns: Returns) -> pl.DataFrame:
    """Each `Row` in whose month a halt begins, the move to the next price, and the months to it from the last."""
    if GAP_MOVE in returns.rows.columns:
        gaps = returns.rows.select(pl.col(GAP_MOVE, GAP_MONTHS).gather(rows["ReturnPosition"]))
        return gaps.with_row_index("Row").drop_nulls()
    # A gap in a table of characteristics may be a lost value, and nothing says that the next return covers it.
    places = (rows["ret"].is_null() & rows["PreviousRet"].is_not_null() & (returns.origin == "crsp")).arg_true()
    move, months = _next_returns(rows[["stock", "month"]][places], returns.rows)
    gaps = pl.DataFrame({"Row": places, GAP_MOVE: move, GAP_MONTHS: months}, nan_to_null=True)
    return gaps.drop_nulls().cast({GAP_MONTHS: pl.Int16})


def _next_returns(rows: pl.DataFrame, returns: pl.DataFrame) -> Doubles:
    """The first return after a halt spans it, unless the prices show that it is only its own month's."""
    their_own = pl.col("stock").is_in(rows["stock"].unique().cast(returns.schema["stock"]).implode())
    columns = pl.selectors.by_name("stock", "month", "ret", "price", require_all=False)
    found = Lookup(returns.lazy().select(columns).filter(their_own).collect(), rows)

    def price(ahead: int) -> Doubles:
        if "price" not in returns.columns:
            return np.full(len(rows), np.nan)
        return _numbers(found.take(["price"], months_before=-ahead)["price"])

    gaps, is_halted = np.full((2, len(rows)), np.nan), np.ones(len(rows), dtype=bool)
    for ahead in range(1, _LONGEST_SPAN):
        is_halted &= np.isnan(price(ahead - 1))
        ret = _numbers(found.take(["ret"], months_before=-ahead)["ret"])
        # Rows that are absent, rather than empty, may have been screened out while the stock traded on.
        is_absent = found.positions(months_before=1 - ahead).is_null().to_numpy()
        is_screened = is_absent & (np.abs((1 + ret) * price(-1) / price(ahead) - 1) > _PRICES_AGREE)
        spans = is_halted & ~np.isnan(ret) & ~is_screened
        gaps[0, spans], gaps[1, spans] = ret[spans], ahead + 1
        is_halted &= np.isnan(ret)
    return gaps
