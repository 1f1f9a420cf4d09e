"""Which input gives the returns, and what became of its rows."""

from dataclasses import dataclass, replace

import polars as pl

from premia_features.months import delayed
from premia_features.prices.table import GAP_MONTHS, GAP_MOVE
from premia_features.rows.mismatches import input_names
from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import EntryError, InputError
from premia_schemas.inputs import CharacteristicsTable, Inputs

_LARGEST_TYPICAL_RETURN = 0.3


@dataclass(frozen=True)
class Returns:
    rows: pl.DataFrame
    """stock, month, ret, input. CRSP's also describe each stock at the month's end."""
    origin: str
    """crsp (or any table of returns), table (the characteristics' own column), prices or mom1m."""
    is_excess: bool = False


def choose_returns(inputs: Inputs, table: CharacteristicsTable, from_prices: CharacteristicsTable | None) -> Returns:
    """The best source of returns there is, each under the month in which it was earned."""
    columns = ["stock", "month", "ret", "input"]
    gaps = [GAP_MOVE, GAP_MONTHS]
    in_table = None
    if "ret" in table.rows.columns:
        rows = table.rows.select(columns + gaps if table is from_prices else columns)
        in_table = Returns(delayed(rows, 1) if table.return_month == "next" else rows, "table", table.return_is_excess)
    if inputs.returns is not None:
        given = Returns(inputs.returns, "crsp", inputs.returns_are_excess)
        return _extended(given, in_table) if in_table else given
    if in_table:
        return in_table
    if from_prices is not None:
        return Returns(from_prices.rows.select(columns + gaps), "prices")
    if table.layout == "datashare" and "mom1m" in table.features:
        rows = table.rows.select("stock", "month", pl.col("mom1m").cast(pl.Float64).alias("ret"), "input")
        if rows.select((pl.col("ret").min() < -1) | (pl.col("ret").abs().median() > _LARGEST_TYPICAL_RETURN)).item():
            raise InputError(
                f"{input_names(rows)} has no returns, and its mom1m cannot stand in for them: it looks ranked, "
                "standardised or in percent. Use the file as published, or add a CRSP monthly file."
            )
        return Returns(delayed(rows, -1), "mom1m")
    raise EntryError(
        f"{input_names(table.rows)} holds no returns. Add a CRSP file, a table of returns or prices, or name its "
        "return column in its [[inputs]] entry."
    )


def _extended(given: Returns, table: Returns) -> Returns:
    """The given rows, and the table's returns in the months that they lack. Those have a null `input`."""
    others = table.rows.drop_nulls("ret").filter(~pl.col("month").is_in(given.rows["month"].unique().implode()))
    if table.is_excess != given.is_excess and len(others):
        raise InputError(
            f"{input_names(given.rows)} covers only some of the months in {input_names(others)}, and excess returns "
            "cannot be mixed with total ones. Give its returns for all the months, or for none."
        )
    others = others.select(pl.col("stock").cast(given.rows.schema["stock"]), "month", "ret")
    return replace(given, rows=pl.concat([given.rows, others], how="diagonal"))


def account_for_returns(given: pl.DataFrame, positions: pl.Series, accounting: RowAccounting) -> None:
    matched = pl.repeat(False, len(given), eager=True).scatter(positions.drop_nulls(), True)
    outcome = (
        pl.when(~pl.col("matched"))
        .then(pl.lit("dropped: no stock-month of the study to match"))
        .when(pl.col("ret").is_null())
        .then(pl.lit("dropped: no return"))
        .otherwise(pl.lit("kept"))
    )
    accounting.count(given[["input", "ret"]].with_columns(matched=matched).lazy().drop_nulls("input"), outcome)
