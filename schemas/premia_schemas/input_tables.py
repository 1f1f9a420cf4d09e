"""Pandera schemas of the tidy tables in `inputs.Inputs`.

Keys are not checked for repeats here: the readers do that while they can still name the file and the line.
"""

from collections.abc import Callable, Sequence

import pandera.polars as pa
import polars as pl

from premia_schemas.inputs import COST_COLUMNS

MACRO_COLUMNS = ("price", "d12", "e12", "bm", "ntis", "tbl", "lty", "baa", "aaa", "svar")
FACTOR_COLUMNS = ("mkt_rf", "smb", "hml", "rmw", "cma", "mom", "rf")
EXCHANGES = ("NYSE", "AMEX", "Nasdaq", "other")
# A total loss, less a risk-free rate that no month has come near.
LOWEST_EXCESS_RETURN = -1.1


def _every_value(name: str, holds: Callable[[pl.Expr], pl.Expr]) -> pa.Check:
    """Reduces to one answer, which spares pandera a pass over millions of flags for each column."""
    return pa.Check(lambda data: data.lazyframe.select(holds(pl.col(data.key)).all()), name=name)


_FINITE = _every_value("finite", lambda value: value.is_finite())
_POSITIVE = _every_value("positive and finite", lambda value: value.is_finite() & (value > 0))


def _at_least(lowest: float) -> pa.Check:
    return _every_value(f"finite and at least {lowest}", lambda value: value.is_finite() & (value >= lowest))


def _optional(dtype: type[pl.DataType], check: pa.Check | None = None) -> pa.Column:
    return pa.Column(dtype, check, nullable=True, required=False)


def _features(names: Sequence[str]) -> dict[str, pa.Column]:
    return {name: pa.Column(pl.Float32, _FINITE, nullable=True) for name in names}


def _schema(name: str, columns: dict[str, pa.Column]) -> pa.DataFrameSchema:
    return pa.DataFrameSchema(columns, name=name, strict=True)


_TEXT = pa.Column(pl.String)
_MONTH = pa.Column(pl.Date, _every_value("a month's end", lambda day: day.unique().dt.offset_by("1d").dt.day() == 1))
_BY_MONTH = {"stock": _TEXT, "month": _MONTH, "input": _TEXT}
_BY_DATE = {"stock": _TEXT, "date": pa.Column(pl.Date), "input": _TEXT}
_DESCRIPTORS = {
    "market_cap": _optional(pl.Float64, _POSITIVE),
    "price": _optional(pl.Float64, _POSITIVE),
    "industry": _optional(pl.Int16, _POSITIVE),
    "exchange": _optional(pl.String, _every_value("a known exchange", lambda name: name.is_in(EXCHANGES))),
    "common_stock": _optional(pl.Boolean),
    "country": _optional(pl.String),
}

RETURNS = _schema(
    "returns",
    {
        **_BY_MONTH,
        **_DESCRIPTORS,
        "ret": pa.Column(pl.Float64, _at_least(-1), nullable=True),
        "start_market_cap": _optional(pl.Float64, _POSITIVE),
        "shares": _optional(pl.Float64, _POSITIVE),
        "volume": _optional(pl.Float64, _at_least(0)),
        "delisted": _optional(pl.Boolean),
    },
)
PRICES = _schema(
    "prices",
    {
        **_BY_DATE,
        "adjusted_close": pa.Column(pl.Float64, _POSITIVE),
        **{name: _optional(pl.Float64, _POSITIVE) for name in ("close", "restated_close", "high", "low", "shares")},
        "volume": _optional(pl.Float64, _at_least(0)),
        "close_over_mid": _optional(pl.Float32, _FINITE),
        **{name: _DESCRIPTORS[name] for name in ("market_cap", "industry", "country")},
    },
)
MACRO = _schema(
    "macro",
    {
        "month": _MONTH,
        "input": _TEXT,
        **{name: pa.Column(pl.Float64, _FINITE, nullable=True) for name in MACRO_COLUMNS},
    },
)
INDUSTRIES = _schema("industries", {"stock": _TEXT, "industry": pa.Column(pl.Int16, _POSITIVE)})


def characteristics_schema(features: Sequence[str]) -> pa.DataFrameSchema:
    returns = {"ret": _optional(pl.Float64, _at_least(LOWEST_EXCESS_RETURN))}
    costs = {name: _optional(pl.Float64, _at_least(0)) for name in COST_COLUMNS.values()}
    return _schema("characteristics", _BY_MONTH | _DESCRIPTORS | costs | returns | _features(features))


def factors_schema(factors: Sequence[str]) -> pa.DataFrameSchema:
    return _schema("factors", {"month": _MONTH, **{name: _optional(pl.Float64, _FINITE) for name in factors}})


def signals_schema(features: Sequence[str]) -> pa.DataFrameSchema:
    return _schema("signals", _BY_DATE | {"release_date": _optional(pl.Date)} | _features(features))
