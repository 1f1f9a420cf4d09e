"""The tables of the decile portfolios. Returns are monthly fractions; an undefined figure is null."""

import pandera.polars as pa
import polars as pl

from premia_schemas.result_tables import figure, keyed_table, one_of

WEIGHTINGS = ("equal", "value")
UNIVERSES = ("all", "no_microcaps")
SCENARIOS = ("base", "late", "delisting")
FACTOR_MODELS = {
    "capm": ("mkt_rf",),
    "ff3": ("mkt_rf", "smb", "hml"),
    "ff3_mom": ("mkt_rf", "smb", "hml", "mom"),
    "ff5": ("mkt_rf", "smb", "hml", "rmw", "cma"),
    "ff5_mom": ("mkt_rf", "smb", "hml", "rmw", "cma", "mom"),
}
FACTORS = FACTOR_MODELS["ff5_mom"]


_MODEL = {"model": pa.Column(pl.String)}
_PORTFOLIO = _MODEL | {"weighting": one_of(*WEIGHTINGS), "universe": one_of(*UNIVERSES)}
_STRATEGY = _PORTFOLIO | {"scenario": one_of(*SCENARIOS)}
_MONTH = {"month": pa.Column(pl.Date)}
_DECILE = {"decile": pa.Column(pl.Int64, pa.Check.in_range(1, 10))}
_COUNT = pa.Column(pl.Int64, pa.Check.ge(0))
_PERFORMANCE = {"mean": figure(), "volatility": figure(0), "sharpe": figure()}

PORTFOLIOS = keyed_table(
    "portfolios", _PORTFOLIO | _MONTH | _DECILE, excess_return=figure(), forecast=figure(), stocks=figure(0)
)
DECILE_SUMMARY = keyed_table("decile_summary", _PORTFOLIO | _DECILE, forecast=figure(), **_PERFORMANCE)
LONG_SHORT = keyed_table(
    "long_short", _STRATEGY | _MONTH, spread=figure(), turnover=figure(0), net_spread=figure(), missing_returns=_COUNT
)
PORTFOLIO_SUMMARY = keyed_table(
    "portfolio_summary",
    _STRATEGY,
    months=_COUNT,
    **_PERFORMANCE,
    t=figure(),
    max_drawdown=figure(0, 1),
    worst_month=figure(),
    turnover=figure(0),
    net_mean=figure(),
    net_sharpe=figure(),
    net_t=figure(),
    break_even_bps=figure(0),
    missing_returns=_COUNT,
)
ALPHAS = keyed_table(
    "alphas",
    _PORTFOLIO | {"factors": one_of(*FACTOR_MODELS)},
    months=_COUNT,
    alpha=figure(),
    t=figure(),
    r2=figure(high=100),
    **{factor: figure() for factor in FACTORS},
)
PORTFOLIO_COMPARISON = keyed_table(
    "portfolio_comparison",
    _MODEL,
    weighting=one_of(*WEIGHTINGS),
    sharpe_a=figure(),
    sharpe_b=figure(),
    spread_t=figure(),
)
