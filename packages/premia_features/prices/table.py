"""Assembles the table of characteristics from a table of prices."""

from dataclasses import dataclass

import polars as pl

from premia_features.prices.definitions import DESCRIPTORS, FEATURES, Formulas
from premia_features.prices.history import PriceHistory
from premia_features.prices.notes import write_notes
from premia_schemas.arrays import Doubles, Integers
from premia_schemas.inputs import CharacteristicsTable, PricesTable

_INPUT_NAME = "stock-months from prices"


@dataclass(frozen=True)
class PriceCharacteristics:
    table: CharacteristicsTable
    notes: tuple[str, ...]


def characteristics_from_prices(
    prices: PricesTable, industries: pl.DataFrame | None, max_return: float
) -> PriceCharacteristics:
    """A stock has a row for each month that follows one in which it had a price.

    `ret` is earned over the row's month; all else in the row comes from earlier prices.
    """
    history = PriceHistory(prices, industries, max_return)
    formulas = Formulas(history)
    columns = [
        _column(name, definition.formula(formulas))
        for name, definition in (FEATURES | DESCRIPTORS).items()
        if history.has.issuperset(definition.needs)
    ]
    rows = pl.DataFrame({"stock": history.names, "month": _month_ends(history.month + 1)}).with_columns(
        pl.lit(_INPUT_NAME).alias("input"),
        *columns,
        _column("ret", history.windows.at(history.returns, lag=0)),
    )
    bad_ticks = pl.DataFrame(
        {"stock": history.names, "month": _month_ends(history.month), "ret": history.unscreened_returns}
    ).filter(history.is_bad_tick)
    features = tuple(name for name in FEATURES if name in rows.columns)
    return PriceCharacteristics(
        table=CharacteristicsTable(rows, features, layout="prices", known_at="month_start"),
        notes=tuple(write_notes(history, bad_ticks)),
    )


def _column(name: str, values: Doubles) -> pl.Series:
    column = pl.Series(name, values).cast(pl.Float32 if name in FEATURES else pl.Float64)
    column = column.set(~column.is_finite(), None)
    return column.cast(pl.Int16) if name == "industry" else column


def _month_ends(month: Integers) -> pl.Series:
    return pl.Series(month.astype("datetime64[M]").astype("datetime64[D]")).dt.month_end()
