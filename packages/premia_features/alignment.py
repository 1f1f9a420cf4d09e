"""Lines the inputs up on (stock, month): the return earned over the month, and all else from before it."""

from dataclasses import dataclass

import polars as pl

from premia_features.lookup import Lookup, row_keys
from premia_features.months import delayed
from premia_schemas.errors import EntryError, InputError
from premia_schemas.inputs import DESCRIPTORS, CharacteristicsTable, Inputs

KEYS = ["stock", "month"]
_LARGEST_TYPICAL_RETURN = 0.3


@dataclass(frozen=True)
class Returns:
    rows: pl.DataFrame
    """stock, month, ret, input. CRSP's also describe each stock at the month's end."""
    origin: str
    """crsp, own (the characteristics table's column), prices or mom1m."""
    is_excess: bool = False


def choose_returns(inputs: Inputs, table: CharacteristicsTable, from_prices: CharacteristicsTable | None) -> Returns:
    """The best source of returns there is, each under the month in which it was earned."""
    columns = [*KEYS, "ret", "input"]
    own = None
    if "ret" in table.rows.columns:
        rows = table.rows.select(columns)
        own = Returns(delayed(rows, 1) if table.return_month == "next" else rows, "own", table.return_is_excess)
    if inputs.returns is not None:
        return Returns(_extended(inputs.returns, own) if own else inputs.returns, "crsp")
    if own:
        return own
    if from_prices is not None:
        return Returns(from_prices.rows.select(columns), "prices")
    if table.layout == "datashare" and "mom1m" in table.features:
        rows = table.rows.select(*KEYS, pl.col("mom1m").cast(pl.Float64).alias("ret"), "input")
        if rows.select((pl.col("ret").min() < -1) | (pl.col("ret").abs().median() > _LARGEST_TYPICAL_RETURN)).item():
            raise InputError(
                f"{input_names(rows)} has no returns, and its mom1m cannot stand in for them: it looks ranked, "
                "standardised or in percent. Use the file as published, or add a CRSP monthly file."
            )
        return Returns(delayed(rows, -1), "mom1m")
    raise EntryError(
        f"{input_names(table.rows)} holds no returns. Add a CRSP monthly file or a file of prices, or name its "
        "return column in its [[inputs]] entry."
    )


def _extended(crsp: pl.DataFrame, own: Returns) -> pl.DataFrame:
    """CRSP's rows, and the table's own returns in the months that CRSP lacks. Those have a null `input`."""
    others = own.rows.drop_nulls("ret").filter(~pl.col("month").is_in(crsp["month"].unique().implode()))
    if own.is_excess and len(others):
        raise InputError(
            f"{input_names(crsp)} covers only some of the months in {input_names(others)}, whose excess returns "
            "cannot be mixed with CRSP's. Give CRSP for all the months, or for none."
        )
    return pl.concat([crsp, others.drop("input")], how="diagonal")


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
            raise _no_shared_stocks(rows, "the prices", from_prices.rows)
        rows = _fill(rows, priced.take(name for name in DESCRIPTORS if name not in rows))
    if inputs.industries is not None:
        codes = inputs.industries.with_columns(pl.col("stock").cast(rows.schema["stock"], strict=False))
        if len(codes) and not codes["stock"].count():
            raise _no_shared_stocks(rows, "the industry table", inputs.industries)
        rows = _fill(rows, rows.select("stock").join(codes, "stock", "left", maintain_order="left"))
    always = {"market_cap": pl.Float64, "industry": pl.Int16, "exchange": pl.String}
    return rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in always.items() if name not in rows)


def input_names(rows: pl.DataFrame) -> str:
    return ", ".join(sorted(rows["input"].drop_nulls().unique()))


def no_shared_months(one: pl.DataFrame, other: pl.DataFrame) -> InputError:
    def span(rows: pl.DataFrame) -> str:
        first, last = rows["month"].unique().sort().gather([0, -1])
        return f"{input_names(rows)} ({first:%Y-%m} to {last:%Y-%m})"

    return InputError(f"{span(one)} and {span(other)} share no months. Use files that cover the same years.")


def _forecast_months(table: CharacteristicsTable) -> pl.DataFrame:
    rows = table.rows.select(*KEYS, "input", *(name for name in DESCRIPTORS if name in table.rows))
    stocks = pl.Enum(rows["stock"].unique().sort())
    rows = rows.with_columns(pl.col("stock").cast(stocks)).with_row_index("Position")
    rows = rows[row_keys(rows, stocks).argsort(kind="stable")]
    return delayed(rows, 1) if table.known_at == "month_end" else rows


def _check_overlap(rows: pl.DataFrame, returns: pl.DataFrame) -> None:
    if rows["ret"].count():
        return
    given = returns.drop_nulls("ret")
    if given.is_empty():
        raise InputError(f"{input_names(returns)} holds no returns: every one is missing.")
    if not rows["month"].is_in(given["month"].unique().implode()).any():
        raise no_shared_months(rows, given)
    raise _no_shared_stocks(rows, input_names(given), given)


def _no_shared_stocks(rows: pl.DataFrame, name: str, other: pl.DataFrame) -> InputError:
    return InputError(
        f"{input_names(rows)} and {name} share no stock in any month: one has names like "
        f"{rows['stock'].first()!r}, the other like {other['stock'].first()!r}. Use the same identifier in both."
    )


def _fill(rows: pl.DataFrame, source: pl.DataFrame, preferred: tuple[str, ...] = ()) -> pl.DataFrame:
    """Takes descriptors from `source` where `rows` lacks them, and the `preferred` ones wherever it has them."""
    for name in (name for name in DESCRIPTORS if name in source):
        choices = [rows[name], source[name]] if name in rows else [source[name]]
        rows = rows.with_columns(pl.coalesce(choices[::-1] if name in preferred else choices))
    return rows
