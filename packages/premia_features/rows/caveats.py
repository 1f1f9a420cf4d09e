"""What a reader must know about the data before trusting an accuracy figure."""

import polars as pl

from premia_features.rows.mismatches import input_names
from premia_features.rows.returns import Returns
from premia_schemas.inputs import CharacteristicsTable
from premia_schemas.ledger import Ledger

_FEW_WITHOUT_RETURNS = 0.1
_FEW_EXITS = 0.05
_YEARS_TO_EXPECT_EXITS = 5
_TIED_AT_THE_TOP = 0.005


def add_data_caveats(table: CharacteristicsTable, returns: Returns, rows: pl.DataFrame, ledger: Ledger) -> None:
    if returns.origin == "mom1m":
        ledger.caveat(
            "Returns were recovered from the next month's mom1m. Each stock's last month is lost, and with it "
            "every delisting return, which flatters the results."
        )
        if _is_clipped(returns.rows, "ret"):
            ledger.caveat("mom1m was clipped at each month's extremes, so these returns understate the largest moves.")
    if table.layout == "datashare" and _is_clipped(rows, "market_cap"):
        ledger.caveat("Market caps were clipped at each month's extremes, so the largest stocks are tied.")
    if (share := _share_without_returns(rows)) > _FEW_WITHOUT_RETURNS:
        ledger.caveat(
            f"{share:.0%} of the stock-months have no return in {input_names(returns.rows)}, and are neither fitted "
            "nor scored. Check that it covers the same stocks and years."
        )
    if _only_survivors(rows):
        ledger.caveat(
            "Almost no stock ever leaves this data, so it seems to hold survivors only. Its returns are too "
            "high, and results on it are no evidence about the market."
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


def _only_survivors(rows: pl.DataFrame) -> bool:
    if rows["month"].n_unique() < 12 * _YEARS_TO_EXPECT_EXITS:
        return False
    last = rows.group_by("stock").agg(pl.col("month").max())
    left = last.select((pl.col("month") < pl.col("month").max().dt.offset_by("-3mo")).mean())
    return bool(left.item() < _FEW_EXITS)
