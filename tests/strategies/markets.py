"""Small factor markets whose true means and covariance are known."""

import numpy as np
import polars as pl

from premia_evaluation.strategies.cross_sections import Block
from premia_evaluation.strategies.tables import run_strategies
from premia_schemas.portfolio_settings import PortfolioSettings
from tests.evaluation.frames import month_ends

FEATURES = ["value", "quality"]


def factor_market(stocks=60, months=48, seed=0, gaps=0.0, days=0):
    """`truth` is each return's mean. With `gaps`, that share of rows is absent and as many lack a return."""
    random, shape = np.random.default_rng(seed), (months, stocks)
    value, quality = np.tanh(random.normal(size=(2, 1, stocks)) + 0.3 * random.normal(size=(2, *shape)))
    beta, industry = random.uniform(0.5, 1.5, stocks), np.arange(stocks) % 3 + 1
    # Each stock's volatility wanders, which days reveal sooner than months.
    volatility = 0.08 * np.exp(np.sin(random.uniform(0, 7, stocks) + np.arange(months)[:, None] / 4) / 2)
    truth, steps = 0.005 + 0.006 * value + random.normal(0, 0.006, shape), max(days, 1)

    def step():
        common = beta * random.normal(0, 0.04, (months, 1)) + value * random.normal(0, 0.02, (months, 1))
        shocks = common + random.normal(0, 0.02, (months, 4))[:, industry] + volatility * random.normal(size=shape)
        return truth / steps + shocks / np.sqrt(steps)

    parts = np.array([step() for _ in range(steps)])
    caps = random.lognormal(8, 1, stocks) * np.ones(shape)
    columns = {"excess_return": parts.sum(axis=0), "market_cap": caps, "industry": industry * np.ones(shape, int)}
    columns |= {"value": value, "quality": quality, "truth": truth, "volatility": volatility}
    keys = {"stock": [f"s{n:05}" for n in range(stocks)] * months, "month": month_ends(months).repeat_by(stocks)}
    keys["month"] = keys["month"].explode()
    rows = pl.DataFrame(keys | {name: values.ravel() for name, values in columns.items()}).with_columns(RiskFree=0.002)
    if days:
        rows = rows.with_columns(pl.Series("daily_returns", parts.reshape(days, -1).T.astype(np.float32)))
    has_return = pl.Series(random.random(len(rows)) >= gaps)
    return rows.with_columns(pl.when(has_return).then("excess_return")).filter(random.random(len(rows)) >= gaps)


def blocks_of(rows, history=12):
    first = rows["month"].unique().sort()[history]
    early, late = rows.filter(pl.col("month") < first), rows.filter(pl.col("month") >= first)
    traded = Block(late, late.select(FEATURES), late.select("truth"))
    return [Block(early, early.select(FEATURES), pl.DataFrame()), traded] if history else [traded]


def traded(rows, history=12, **settings):
    """The tables, and the record."""
    return run_strategies(blocks_of(rows, history), ["truth"], PortfolioSettings(**settings))
