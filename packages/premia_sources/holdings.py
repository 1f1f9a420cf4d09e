"""What a fund holds now: one row a stock."""

import polars as pl

from premia_schemas.errors import InputError
from premia_sources.any_table.opening import TableLike, advising_without_a_study, key_column, lone_source
from premia_sources.cells.codes import match_stocks
from premia_sources.containers.table import LINE
from premia_sources.fields import Number
from premia_sources.source import Source

_WEIGHT_NAMES = ("weight", "weights", "portfolioweight")
_VALUE_NAMES = ("value", "marketvalue", "positionvalue", "amount")
_TOTAL = r"(?i)\b(sub)?totals?\b"
_MOST_LEVERAGE = 20


def read_holdings(table: TableLike, capital: float) -> pl.DataFrame:
    """stock, and its weight as a share of capital. A file with a header alone is a fund that holds cash."""
    with advising_without_a_study():
        source = lone_source(table, (*_WEIGHT_NAMES, *_VALUE_NAMES))
        stock = key_column(source, "stock")
        column, unit = _size_column(source, capital)
        size = Number(source.place(column), in_percent="%" in column)
        blocks = source.read({"name": source.stock(stock), "weight": size})
    if not blocks:
        return pl.DataFrame(schema={"stock": pl.String, "weight": pl.Float64})
    rows = pl.concat(blocks, how="vertical_relaxed").rename({"name": "stock"})
    faults = (
        (stock, pl.col("stock").is_null(), "no stock. Name it, or remove the row if it is a total or cash."),
        (stock, pl.col("stock").str.contains(_TOTAL), "{} is no stock. Remove the row."),
        (column, ~pl.col("weight").is_finite().fill_null(False), "no number for {}. Write 0 if none is held."),
        (stock, ~pl.col("stock").is_first_distinct(), "a second row for {}. Add its positions up in one row."),
    )
    for place, is_faulty, problem in faults:
        if len(faulty := rows.filter(is_faulty)):
            raise source.error_at(place, faulty[LINE][0], problem.format(faulty["stock"][0]))
    rows = rows.select("stock", pl.col("weight") / unit).filter(pl.col("weight") != 0)
    if (leverage := rows["weight"].abs().sum()) > _MOST_LEVERAGE:
        advice = "Write 2% as 0.02, and call a column of money value." if unit == 1 else "Check the capital."
        raise InputError(f"The positions in {source.name} add up to {leverage:,.0f} times the capital. {advice}")
    return rows


def as_study_spells(holdings: pl.DataFrame, stocks: pl.Series) -> pl.DataFrame:
    """A holding that is not among these stocks keeps its own name."""
    return holdings.with_columns(stock=pl.coalesce(match_stocks(holdings["stock"], stocks), "stock"))


def _size_column(source: Source, capital: float) -> tuple[str, float]:
    if (column := source.find(*_WEIGHT_NAMES, *_VALUE_NAMES)) is None:
        raise source.lacks(
            "weight or value", "Give each position as a share of capital, or in money; a short as negative."
        )
    if source.find(*_WEIGHT_NAMES) or "%" in column:
        return column, 1
    if not capital:
        raise InputError(f"{source.name} gives values in money, so the fund's capital is needed too. Give --capital.")
    return column, capital
