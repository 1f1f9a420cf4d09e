"""Lines the inputs up on (stock, month): the return earned over the month, and all else from before it."""

from dataclasses import dataclass

import polars as pl

from premia_features.months import delayed
from premia_schemas.errors import InputError
from premia_schemas.inputs import DESCRIPTORS, CharacteristicsTable, Inputs

KEYS = ["stock", "month"]


@dataclass(frozen=True)
class Returns:
    rows: pl.DataFrame
    """stock, month, ret, input."""
    origin: str
    """crsp, own (the characteristics table's column), prices or mom1m."""
    is_excess: bool = False


def forecast_months(table: CharacteristicsTable) -> pl.DataFrame:
    """Keys and descriptors, under the month each row helps to forecast. `position` is its row in `table`."""
    rows = table.rows.select(*KEYS, "input", *(name for name in DESCRIPTORS if name in table.rows.columns))
    # Joins and sorts on small integers are several times faster than on text.
    stocks = pl.Enum(rows["stock"].unique().sort())
    rows = rows.with_columns(pl.col("stock").cast(stocks)).with_row_index("position")
    return delayed(rows, 1) if table.known_at == "month_end" else rows


def choose_returns(
    inputs: Inputs, table: CharacteristicsTable, from_prices: CharacteristicsTable | None
) -> Returns:
    """The best source of returns there is, each under the month in which it was earned."""
    columns = [*KEYS, "ret", "input"]
    if inputs.returns is not None:
        return Returns(inputs.returns.select(columns), "crsp")
    if "ret" in table.rows.columns:
        rows = table.rows.select(columns)
        return Returns(
            delayed(rows, 1) if table.return_month == "next" else rows, "own", table.return_is_excess
        )
    if from_prices is not None:
        return Returns(from_prices.rows.select(columns), "prices")
    if table.layout == "datashare" and "mom1m" in table.features:
        rows = table.rows.select(*KEYS, pl.col("mom1m").cast(pl.Float64).alias("ret"), "input")
        return Returns(delayed(rows, -1), "mom1m")
    raise InputError(
        f"{input_names(table.rows)} holds no returns. Add a CRSP monthly file or a file of prices, or name its "
        "return column in its [[inputs]] entry."
    )


def with_returns(rows: pl.DataFrame, returns: Returns) -> pl.DataFrame:
    """Adds `ret`, and `previous_ret` for the checks on alignment."""
    known = returns.rows.select(*KEYS, "ret")
    joined = join_on_keys(join_on_keys(rows, known), delayed(known.rename({"ret": "previous_ret"}), 1))
    if joined["ret"].null_count() == len(joined):
        given = returns.rows.drop_nulls("ret")
        if given.is_empty():
            raise InputError(f"{input_names(returns.rows)} holds no returns: every one is missing.")
        if not rows["month"].is_in(given["month"].unique().implode()).any():
            raise no_shared_months(rows, given)
        raise InputError(
            f"{input_names(rows)} and {input_names(given)} share no stock in any month: one has names like "
            f"{rows['stock'].first()!r}, the other like {given['stock'].first()!r}. Use the same identifier in both."
        )
    return joined


def with_descriptors(
    rows: pl.DataFrame, inputs: Inputs, table: CharacteristicsTable, from_prices: CharacteristicsTable | None
) -> pl.DataFrame:
    """Fills market cap, price, industry and share and exchange codes as they stood before the month."""
    if inputs.returns is not None:
        crsp = inputs.returns
        if table.layout != "datashare" and {"market_cap", "start_market_cap"} & set(crsp.columns):
            # Only datashare is known to share CRSP's unit, and one column must not mix two.
            rows = rows.drop("market_cap", strict=False)
        rows = _fill(rows, delayed(crsp, 1), preferred=("market_cap", "price"))
        if "start_market_cap" in crsp.columns:
            rows = _fill(rows, crsp.select(*KEYS, market_cap="start_market_cap"), preferred=("market_cap",))
    if from_prices is not None and from_prices is not table:
        rows = _fill(rows, from_prices.rows.drop(set(DESCRIPTORS) & set(rows.columns), strict=False))
    if inputs.industries is not None:
        rows = _fill(rows, inputs.industries)
    absent = {"market_cap": pl.Float64, "industry": pl.Int16}
    return rows.with_columns(
        pl.lit(None, kind).alias(name) for name, kind in absent.items() if name not in rows
    )


def join_on_keys(rows: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    other = other.with_columns(pl.col("stock").cast(rows.schema["stock"], strict=False))
    return rows.join(
        other, on=[key for key in KEYS if key in other.columns], how="left", maintain_order="left"
    )


def input_names(rows: pl.DataFrame) -> str:
    return ", ".join(sorted(rows["input"].unique()))


def no_shared_months(one: pl.DataFrame, other: pl.DataFrame) -> InputError:
    def span(rows: pl.DataFrame) -> str:
        first, last = rows["month"].unique().sort().gather([0, -1])
        return f"{input_names(rows)} ({first:%Y-%m} to {last:%Y-%m})"

    return InputError(f"{span(one)} and {span(other)} share no months. Use files that cover the same years.")


def _fill(rows: pl.DataFrame, source: pl.DataFrame, preferred: tuple[str, ...] = ()) -> pl.DataFrame:
    """Takes descriptors from `source` where `rows` lacks them, and the `preferred` ones wherever it has them."""
    names = [name for name in DESCRIPTORS if name in source.columns]
    joined = join_on_keys(rows, source.select(*(key for key in KEYS if key in source.columns), *names))
    both = {name: [name, f"{name}_right"] for name in names if name in rows.columns}
    merged = (
        pl.coalesce(pair[::-1] if name in preferred else pair).alias(name) for name, pair in both.items()
    )
    return joined.with_columns(merged).drop(pair[1] for pair in both.values())
