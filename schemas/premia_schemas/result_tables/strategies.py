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
    TableSchema("holdings", "The strategies' holdings", _STRATEGY | MONTH | STOCK, {"weight": FIGURE}),
    TableSchema(
        "strategy_returns",
        "The strategies' returns by month",
        _STRATEGY | MONTH,
        {"gross": FIGURE, "cost": _SIZE, "net": FIGURE, **each(_SIZE, "turnover", "forecast_volatility", *_COST_PARTS)}
        | {"benchmark": FIGURE, **each(_SIZE, "forecast_tracking_error", "leverage", "largest_position")}
        | each(COUNT, "stocks", "missing_returns"),
    ),
    TableSchema(
        "strategy_summary",
        "Strategies",
        _STRATEGY,
        {"months": COUNT, "mean": FIGURE, "volatility": _SIZE, "sharpe": FIGURE}
        | each(FIGURE, "net_mean", "net_t", "net_sharpe", "information_ratio")
        | {"max_drawdown": SHARE, **each(_SIZE, "turnover", "cost", "leverage", "largest_position")},
    ),
    TableSchema(
        "strategy_years",
        "The strategies' returns by year",
        _STRATEGY | {"year": WHOLE},
        {"months": COUNT, **each(FIGURE, "gross", "net", "benchmark")},
    ),
    TableSchema(
        "risk_calibration",
        "Realised against forecast volatility",
        _STRATEGY,
        {"months": COUNT, **each(_SIZE, "forecast_volatility", "realised_volatility", "ratio", "bias", "margin")},
    ),
    TableSchema(
        "attribution",
        "The strategies' risk and return by factor",
        _STRATEGY | {"kind": _FACTOR_KINDS, "factor": TEXT},
        each(FIGURE, "exposure", "mean", "risk_share"),
    ),
    TableSchema(
        "capacity",
        "The net Sharpe ratio against capital",
        _STRATEGY | {"capital": _SIZE},
        each(FIGURE, "net_mean", "net_sharpe") | each(_SIZE, "volatility", "turnover", "cost"),
        needs="traded values: prices with volume, or a column named as traded_value",
    ),
)
