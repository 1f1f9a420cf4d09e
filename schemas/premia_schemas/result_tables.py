"""The tables that score a study's forecasts. Every R² is in percent; an undefined figure is null."""

import pandera.polars as pa
import polars as pl

CONSTANT_MODEL = "mean"
GROUPS = ("all", "top", "bottom")
HORIZONS = ("monthly", "annual", "compounded")
HORIZON_NAMES = {1: "monthly", 12: "annual"}
LARGEST_ROWS = 10
"""How many rows `r2_without_largest` leaves out."""
SUSPICIOUS_LEAD = 2.0
"""Points of monthly R² above the constant's. The best of Gu, Kelly and Xiu's models has 0.40 in all."""


def figure(low: float | None = None, high: float | None = None) -> pa.Column:
    # Pandera lets infinity through unless told otherwise.
    checks = [pa.Check(lambda data: data.lazyframe.select(pl.col(data.key).is_finite()), name="finite")]
    if low is not None:
        checks.append(pa.Check.ge(low))
    if high is not None:
        checks.append(pa.Check.le(high))
    return pa.Column(pl.Float64, checks, nullable=True)


def one_of(*values: str) -> pa.Column:
    return pa.Column(pl.String, pa.Check.isin(values))


def keyed_table(name: str, keys: dict[str, pa.Column], **values: pa.Column) -> pa.DataFrameSchema:
    return pa.DataFrameSchema(keys | values, name=name, unique=list(keys), strict=True, ordered=True)


_NAME = pa.Column(pl.String)
_YEAR = pa.Column(pl.Int64)
_COUNT = pa.Column(pl.Int64, pa.Check.ge(0))
_R2 = figure(high=100)
_SHARE = figure(0, 1)
_MODEL = {"model": _NAME}
_TEST = {"statistic": figure(), "p": _SHARE, "p_holm": _SHARE}

R2 = keyed_table("r2", _MODEL | {"horizon": one_of(*HORIZONS), "group": one_of(*GROUPS)}, r2=_R2, rows=_COUNT)
R2_BY_YEAR = keyed_table("r2_by_year", _MODEL | {"test_year": _YEAR}, r2=_R2)
R2_BY_DECADE = keyed_table("r2_by_decade", _MODEL | {"decade": _YEAR}, r2=_R2)
R2_OVER_MEAN = keyed_table("r2_over_mean", _MODEL, r2=_R2, low=_R2, high=_R2)
R2_WITHOUT_LARGEST = keyed_table("r2_without_largest", _MODEL, r2=_R2, largest_share=_SHARE)
RANK_CORRELATION = keyed_table("rank_correlation", _MODEL, rank_correlation=figure(-1, 1), months=_COUNT)
DM = keyed_table("dm", {"model_a": _NAME, "model_b": _NAME}, **_TEST, months=_COUNT)
COMPARISON = keyed_table("comparison", _MODEL, rows=_COUNT, r2_a=_R2, r2_b=_R2, **_TEST)

EVALUATION_TABLES = {
    str(schema.name): schema
    for schema in (R2, R2_BY_YEAR, R2_BY_DECADE, R2_OVER_MEAN, R2_WITHOUT_LARGEST, RANK_CORRELATION, DM)
}
