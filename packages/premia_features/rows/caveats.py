"""What a reader must know about the data before trusting an accuracy figure."""

import polars as pl

from premia_features.rows.mismatches import input_names
from premia_features.rows.returns import Returns
from premia_schemas.accounting import RowAccounting
from premia_schemas.inputs import CharacteristicsTable

_FEW_WITHOUT_RETURNS = 0.1
# Of the stocks listed. The US market loses several times as many.
_FEW_EXITS_A_YEAR = 0.01
_YEARS_TO_EXPECT_EXITS, _ROWS_TO_EXPECT_EXITS = 5, 3600
_TIED_AT_THE_TOP = 0.005


def add_data_caveats(
    table: CharacteristicsTable, returns: Returns, rows: pl.DataFrame, accounting: RowAccounting
) -> None:
    if returns.origin == "mom1m":
        accounting.caveat(
            "Returns were recovered from the next month's mom1m. Each stock's last month is lost, and with it "
            "every delisting return, which flatters the results."
        )
        if _is_clipped(returns.rows, "ret"):
            accounting.caveat(
                "mom1m was clipped at each month's extremes, so these returns understate the largest moves."
            )
    if table.layout == "datashare" and _is_clipped(rows, "market_cap"):
        accounting.caveat("Market caps were clipped at each month's extremes, so the largest stocks are tied.")
    if (share := _share_without_returns(rows)) > _FEW_WITHOUT_RETURNS:
        accounting.caveat(
            f"{share:.0%} of the stock-months have no return in {input_names(returns.rows)}, and are neither fitted "
            "nor scored. Check that it covers the same stocks and years."
        )
    if _only_survivors(rows, returns.rows):
        accounting.caveat(
            "Almost no stock leaves this data, at least in its earlier years, so it seems to hold survivors only. "
            "Its returns are too high, and results on it are no evidence about the market."
        )


def _is_clipped(rows: pl.DataFrame, name: str) -> bool:
    """Winsorising shows as several stocks tied at the month's maximum, month after month."""
    value = pl.col(name)
    tied = (value == value.max()).sum() >= pl.max_horizontal(2, _TIED_AT_THE_TOP * value.count())
    months = rows.group_by("month").agg(tied)[name]
    return bool(2 * months.sum() > len(months))


def _share_without_returns(rows: pl.DataFrame) -> float:
    """Up to the last month that has any: the months after it are waiting for theirs."""
    past = pl.col("month") <= pl.col("month").filter(pl.col("ret").is_not_null()).max()
    return float(rows.select(pl.col("ret").is_null().filter(past).mean()).item() or 0)


def _only_survivors(rows: pl.DataFrame, returns: pl.DataFrame) -> bool:
    """Too few exits in all, or in the earliest third: a list made on some date has lost only those that left since.

    Exits are read from the returns, so that a stock that drops out of a filter is not taken for one.
    """
    month, stocks = pl.col("month"), rows["stock"].unique().cast(returns.schema["stock"])
    studied = pl.col("stock").is_in(stocks.implode()) & month.is_between(rows["month"][0], rows["month"][-1])
    listed = returns.lazy().filter(studied, pl.col("ret").is_not_null())
    by_month = listed.group_by("month").len("stocks").sort("month").collect()
    is_small = len(by_month) < 24 or by_month["stocks"].sum() < _ROWS_TO_EXPECT_EXITS
    if len(by_month) < 12 * _YEARS_TO_EXPECT_EXITS and is_small:
        return False
    exits = listed.group_by("stock").agg(month.max()).group_by("month").len("exits").collect()
    # Downloads made on different days end in different months.
    by_month = by_month.head(-4).join(exits, "month", "left", maintain_order="left")
    rate = 12 * pl.col("exits").sum() / pl.col("stocks").sum()
    early = by_month.filter(pl.col("stocks").cum_sum() <= pl.col("stocks").sum() / 3)
    return bool(by_month.select(rate).item() < _FEW_EXITS_A_YEAR or early.select(rate).item() < _FEW_EXITS_A_YEAR / 2)
