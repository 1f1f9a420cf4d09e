"""The tables of portfolios."""

import polars as pl

from premia_schemas.result_tables.schema import (
    COUNT,
    DATE,
    FIGURE,
    MODEL,
    MONTH,
    R2,
    SHARE,
    TEXT,
    TableSchema,
    each,
    figure,
    one_of,
)
from premia_schemas.validation import ColumnSchema

WEIGHTINGS = ("equal", "value")
UNIVERSES = ("all", "no_microcaps")
SCENARIOS = ("base", "late", "delisting")
FRENCH_FACTORS = ("mkt_rf", "smb", "hml", "rmw", "cma", "mom")


_PORTFOLIO = MODEL | {"weighting": one_of(*WEIGHTINGS), "universe": one_of(*UNIVERSES)}
_SCENARIO, _DECILE = _PORTFOLIO | {"scenario": one_of(*SCENARIOS)}, {"decile": ColumnSchema(pl.Int64, 1, 10)}
_PERFORMANCE = {"mean": FIGURE, "volatility": figure(0), "sharpe": FIGURE}
_GROSS_AND_NET = {"months": COUNT} | each(FIGURE, "mean", "t", "sharpe", "net_mean", "net_t", "net_sharpe")
_FACTORS = "monthly factor returns among the inputs, such as French's three or five factors"
PORTFOLIO_TABLES = (
    TableSchema(
        "portfolios",
        "Decile portfolios by month",
        _PORTFOLIO | MONTH | _DECILE,
        {"excess_return": FIGURE, "forecast": FIGURE, "stocks": figure(0)},
        notes="`forecast` is the decile's mean. `stocks` counts a stock that is tied across a breakpoint in part.",
    ),
    TableSchema("decile_summary", "Decile portfolios", _PORTFOLIO | _DECILE, {"forecast": FIGURE} | _PERFORMANCE),
    TableSchema(
        "long_short",
        "Long-short returns by month",
        _SCENARIO | MONTH,
        {"spread": FIGURE, "turnover": figure(0), "net_spread": FIGURE, "missing_returns": COUNT},
        notes="`spread` is decile 10 less decile 1, and `net_spread` is that less cost × turnover.",
    ),
    TableSchema(
        "portfolio_summary",
        "Long-short portfolios",
        _SCENARIO,
        {"months": COUNT, **_PERFORMANCE, "t": FIGURE, "max_drawdown": SHARE, "worst_month": FIGURE}
        | {"turnover": figure(0), **each(FIGURE, "net_mean", "net_sharpe", "net_t")}
        | {"break_even_bps": figure(0), "missing_returns": COUNT, "stressed": COUNT, "largest_position": figure(0)},
        notes="Figures are of the spread before costs, unless they begin with `net`. `max_drawdown` is the deepest "
        "fall of Π(1 + spread) from its peak, from 0 to 1; Gu, Kelly and Xiu add log returns instead. "
        "`break_even_bps` is the cost at which `net_mean` is zero, and is null unless the mean is positive. "
        "`missing_returns` counts stock-months held without a return, and `stressed` those that were given the "
        "delisting return. `largest_position` is the largest weight that a stock ever had in a side.",
    ),
    TableSchema(
        "other_sorts",
        "Long-short portfolios under other sorts and weights",
        MODEL | {"groups": COUNT, "breakpoints": one_of("all", "nyse"), "weighting": one_of(*WEIGHTINGS, "capped")},
        _GROSS_AND_NET | {"turnover": figure(0), "largest_position": figure(0)},
        notes="All stocks, in 10 or 5 groups. `nyse` breakpoints come from the forecasts of NYSE stocks alone, in "
        "months with at least as many of those as groups. `capped` weights are market caps cut off at the "
        "NYSE's 80th percentile, or at that of all stocks where none is known to be on the NYSE.",
    ),
    TableSchema(
        "subperiods",
        "Long-short portfolios by subperiod",
        _PORTFOLIO | {"period": TEXT},
        each(DATE, "first_month", "last_month") | _GROSS_AND_NET,
        notes="The `base` spread in each half of the months, and by decade if there are over ten years.",
    ),
    TableSchema(
        "alphas",
        "Factor alphas of the long-short portfolios",
        _PORTFOLIO | {"factors": TEXT},
        {"months": COUNT, "alpha": FIGURE, "t": FIGURE, "r2": R2} | each(FIGURE, *FRENCH_FACTORS),
        needs=_FACTORS,
        has_more_columns=True,
        notes="Regressions of the `base` spread on the factors. t is Newey and West's, with no small-sample "
        "correction.",
    ),
    TableSchema(
        "alphas_by_leg",
        "Factor alphas of each leg, and after costs",
        _PORTFOLIO | {"leg": one_of("long", "short", "net"), "factors": TEXT},
        {"months": COUNT, "alpha": FIGURE, "t": FIGURE, "r2": R2},
        needs=_FACTORS,
        notes="`long` is decile 10, `short` is decile 1 as if held long, and `net` is the spread after costs.",
    ),
)


# What `compare` gives.
PORTFOLIO_COMPARISON = TableSchema(
    "portfolio_comparison",
    "Two studies' portfolios",
    MODEL,
    {"weighting": one_of(*WEIGHTINGS)} | each(FIGURE, "sharpe_a", "sharpe_b", "spread_t"),
)
