"""Lines the inputs up on (stock, month): the return earned over the month, and all else from before it."""

from typing import Any

import polars as pl

from premia_features.months import delayed
from premia_features.rows.industries import has_named_industries
from premia_features.rows.lookup import Lookup, as_enum, is_sorted, row_keys
from premia_features.rows.mismatches import input_names, no_shared_months, no_shared_stocks
from premia_features.rows.returns import Returns
from premia_schemas.errors import InputError
from premia_schemas.inputs import COST_COLUMNS, DESCRIPTORS, EXCHANGE, CharacteristicsTable, Inputs


def align(
    inputs: Inputs, table: CharacteristicsTable, from_prices: CharacteristicsTable | None, returns: Returns
) -> pl.DataFrame:
    """One row for each of `table`'s, under the month it helps to forecast, sorted by month and stock.

    Beside the keys: `Position` in `table`; `ret`, its `ReturnPosition` in `returns`, and `PreviousRet`;
    and the descriptors as they stood before the month. Features are named in lower case, so the capitals
    keep a user's signal from colliding with these.
    """
    rows = _forecast_months(table)
    found = Lookup(returns.rows, rows)
    before = found.take(["ret", *DESCRIPTORS], months_before=1)
    rows = rows.with_columns(ReturnPosition=found.positions(), PreviousRet=before["ret"])
    rows = rows.with_columns(returns.rows["ret"].gather(rows["ReturnPosition"]))
    _check_overlap(rows, returns.rows)
    if table.layout != "datashare" and {"market_cap", "start_market_cap"} & set(returns.rows.columns):
        # Only datashare is known to share CRSP's unit, and one column must not mix two.
        rows = rows.drop("market_cap", strict=False)
    rows = _fill(rows, before, preferred=("market_cap", "price"))
    if "start_market_cap" in returns.rows:
        caps = returns.rows["start_market_cap"].gather(rows["ReturnPosition"])
        rows = _fill(rows, caps.to_frame("market_cap"), preferred=("market_cap",))
    if from_prices is not None and from_prices is not table:
        priced = Lookup(from_prices.rows, rows)
        if not priced.positions().count():
            raise no_shared_stocks(rows, "the prices", from_prices.rows)
        rows = _fill(rows, priced.take(name for name in DESCRIPTORS if name not in rows))
    if inputs.industries is not None:
        codes = inputs.industries.with_columns(pl.col("stock").cast(rows.schema["stock"], strict=False))
        if len(codes) and not codes["stock"].count():
            raise no_shared_stocks(rows, "the industry table", inputs.industries)
        rows = _fill(rows, rows.select("stock").join(codes, "stock", "left", maintain_order="left"))
    always: dict[str, Any] = {"market_cap": pl.Float64, "industry": pl.Int16, "exchange": EXCHANGE}
    return rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in always.items() if name not in rows)


def _forecast_months(table: CharacteristicsTable) -> pl.DataFrame:
    described = (name for name in (*DESCRIPTORS, *COST_COLUMNS.values()) if name in table.rows)
    rows = table.rows.select("stock", "month", "input", *described)
    stocks = pl.Enum(rows["stock"].unique().cast(pl.String).sort())
    # As text, these would be most of what every later step copies.
    inputs = rows["input"].cast(pl.Enum(rows["input"].unique()))
    rows = rows.with_columns(as_enum(rows["stock"], stocks), inputs).with_row_index("Position")
    keys = row_keys(rows, stocks)
    rows = rows.rechunk() if is_sorted(keys) else rows[keys.argsort(kind="stable")]
    return delayed(rows, 1) if table.known_at == "month_end" else rows


def _check_overlap(rows: pl.DataFrame, returns: pl.DataFrame) -> None:
    if rows["ret"].count():
        return
    given = returns.drop_nulls("ret")
    if given.is_empty():
        raise InputError(f"{input_names(returns)} holds no returns: every one is missing.")
    if not rows["month"].is_in(given["month"].unique().implode()).any():
        raise no_shared_months(rows, given)
    raise no_shared_stocks(rows, input_names(given), given)


def _fill(rows: pl.DataFrame, source: pl.DataFrame, preferred: tuple[str, ...] = ()) -> pl.DataFrame:
    """Takes descriptors from `source` where `rows` lacks them, and the `preferred` ones wherever it has them."""
    for name in (name for name in DESCRIPTORS if name in source):
        choices = [rows[name], source[name]] if name in rows else [source[name]]
        if name == "industry":
            # One system cannot fill the gaps of another, and names are the user's choice over a vendor's SIC codes.
            choices = [codes for codes in choices if has_named_industries(codes.to_frame())] or choices
        rows = rows.with_columns(pl.coalesce(choices[::-1] if name in preferred else choices))
    return rows
