"""Schemas of the tidy tables in `inputs.Inputs`.

Keys are not checked for repeats here: the readers do that while they can still name the file and the line.
"""

from collections.abc import Sequence
from typing import Any

import polars as pl

from premia_schemas.inputs import COST_COLUMNS, EXCHANGE
from premia_schemas.validation import ColumnSchema, FrameSchema

MACRO_COLUMNS = ("price", "d12", "e12", "bm", "ntis", "tbl", "lty", "baa", "aaa", "svar")
FACTOR_COLUMNS = ("mkt_rf", "smb", "hml", "rmw", "cma", "mom", "rf")
# A total loss, less a risk-free rate that no month has come near.
LOWEST_EXCESS_RETURN = -1.1


def _optional(dtype: Any, low: float | None = None, positive: bool = False) -> ColumnSchema:
    return ColumnSchema(dtype, low, nullable=True, positive=positive, required=False)


def _schema(name: str, columns: dict[str, ColumnSchema]) -> FrameSchema:
    is_last_day = pl.col("month").unique().dt.offset_by("1d").dt.day() == 1
    return FrameSchema(name, columns, {"month is a month's end": is_last_day.all()} if "month" in columns else {})


_TEXT, _DATE, _FEATURE = ColumnSchema(pl.String), ColumnSchema(pl.Date), ColumnSchema(pl.Float32, nullable=True)
_LEVEL, _AMOUNT = _optional(pl.Float64, positive=True), _optional(pl.Float64, low=0)
_BY_MONTH = {"stock": ColumnSchema(pl.Categorical()), "month": _DATE, "input": _TEXT}
_BY_DATE = {"stock": _TEXT, "date": _DATE, "input": _TEXT}
_DESCRIPTORS = {
    "market_cap": _LEVEL,
    "price": _LEVEL,
    "industry": _optional(pl.Int16, positive=True),
    "exchange": _optional(EXCHANGE),
    "common_stock": _optional(pl.Boolean),
    "country": _optional(pl.String),
}

RETURNS = _schema(
    "returns",
    {
        **_BY_MONTH,
        **_DESCRIPTORS,
        "ret": ColumnSchema(pl.Float64, low=-1, nullable=True),
        "start_market_cap": _LEVEL,
        "shares": _LEVEL,
        "volume": _AMOUNT,
        "delisted": _optional(pl.Boolean),
    },
)
PRICES = _schema(
    "prices",
    {
        **_BY_DATE,
        "adjusted_close": ColumnSchema(pl.Float64, positive=True),
        **dict.fromkeys(("close", "restated_close", "high", "low", "shares"), _LEVEL),
        "volume": _AMOUNT,
        "close_over_mid": _optional(pl.Float32),
        **{name: _DESCRIPTORS[name] for name in ("market_cap", "industry", "country")},
    },
)
MACRO = _schema(
    "macro", {"month": _DATE, "input": _TEXT, **dict.fromkeys(MACRO_COLUMNS, ColumnSchema(pl.Float64, nullable=True))}
)
INDUSTRIES = _schema("industries", {"stock": _TEXT, "industry": ColumnSchema(pl.Int16, positive=True)})


def characteristics_schema(features: Sequence[str]) -> FrameSchema:
    returns = {"ret": _optional(pl.Float64, LOWEST_EXCESS_RETURN)}
    costs = dict.fromkeys(COST_COLUMNS.values(), _AMOUNT)
    return _schema("characteristics", _BY_MONTH | _DESCRIPTORS | costs | returns | dict.fromkeys(features, _FEATURE))


def factors_schema(factors: Sequence[str]) -> FrameSchema:
    return _schema("factors", {"month": _DATE, **dict.fromkeys(factors, _optional(pl.Float64))})


def signals_schema(features: Sequence[str]) -> FrameSchema:
    return _schema("signals", _BY_DATE | {"release_date": _optional(pl.Date)} | dict.fromkeys(features, _FEATURE))
