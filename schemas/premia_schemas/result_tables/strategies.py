"""The tables of the strategies. Returns, costs and volatilities are monthly shares of capital."""

from premia_schemas.portfolio_settings import STRATEGY_NAMES
from premia_schemas.result_tables.schema import (
    COUNT,
    FIGURE,
    MODEL,
    MONTH,
    SHARE,
    STOCK,
    TEXT,
    WHOLE,
    TableSchema,
    each,
    figure,
    one_of,
)

_STRATEGY = MODEL | {"strategy": one_of(*STRATEGY_NAMES)}
_SIZE = figure(0)
_FACTOR_KINDS = one_of("market", "style", "forecast", "industry", "country", "specific")
_COST_PARTS = ("spread_cost", "impact_cost", "borrow_cost")
STRATEGY_TABLES = (
    TableSchema(
        "holdings",
        "The strategies' holdings",
        _STRATEGY | MONTH | STOCK,
        {"weight": FIGURE},
        notes="The weight is held over `month`. A stock that is not held has no row.",
    ),
    TableSchema(
        "strategy_returns",
        "The strategies' returns by month",
        _STRATEGY | MONTH,
        {"gross": FIGURE, "cost": _SIZE, "net": FIGURE, **each(_SIZE, "turnover", "forecast_volatility", *_COST_PARTS)}
        | {"benchmark": FIGURE, **each(_SIZE, "forecast_tracking_error", "leverage", "largest_position")}
        | each(COUNT, "stocks", "missing_returns"),
        notes="Returns, costs and volatilities are monthly shares of capital. `gross` is Σ weight × excess return. "
        "Only `long_only` has a `benchmark` and a `forecast_tracking_error`.",
    ),
    TableSchema(
        "strategy_summary",
        "Strategies",
        _STRATEGY,
        {"months": COUNT, "mean": FIGURE, "volatility": _SIZE, "sharpe": FIGURE}
        | each(FIGURE, "net_mean", "net_t", "net_sharpe", "information_ratio")
        | {"max_drawdown": SHARE, **each(_SIZE, "turnover", "cost", "leverage", "largest_position")},
        notes="`information_ratio` is that of `long_only`'s net return over its benchmark. `max_drawdown` is after "
        "costs.",
    ),
    TableSchema(
        "strategy_years",
        "The strategies' returns by year",
        _STRATEGY | {"year": WHOLE},
        {"months": COUNT, **each(FIGURE, "gross", "net", "benchmark")},
        notes="Monthly returns are compounded.",
    ),
    TableSchema(
        "risk_calibration",
        "Realised against forecast volatility",
        _STRATEGY,
        {"months": COUNT, **each(_SIZE, "forecast_volatility", "realised_volatility", "ratio", "bias", "margin")},
        notes="`forecast_volatility` is a root mean square. `bias` is the standard deviation of each month's return "
        "over its forecast volatility, and `margin` is √(2/months).",
    ),
    TableSchema(
        "attribution",
        "The strategies' risk and return by factor",
        _STRATEGY | {"kind": _FACTOR_KINDS, "factor": TEXT},
        each(FIGURE, "exposure", "mean", "risk_share"),
        notes="The means add up to the gross mean, less any benchmark's. The shares of forecast variance add up to 1.",
    ),
    TableSchema(
        "capacity",
        "The net Sharpe ratio against capital",
        _STRATEGY | {"capital": _SIZE},
        each(FIGURE, "net_mean", "net_sharpe") | each(_SIZE, "volatility", "turnover", "cost"),
        needs="traded values: prices with volume, or a column named as traded_value",
        notes="The long-short strategies are traded afresh at four powers of ten, up to about the number of stocks "
        "times the first month's median traded value.",
    ),
)
