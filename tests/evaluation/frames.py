"""Small `scored` frames for the evaluation and report tests."""

from datetime import date

import numpy as np
import polars as pl

MODELS = ("mean", "good", "noise")


def month_ends(count, first_year=1987):
    starts = [date(first_year + month // 12, month % 12 + 1, 1) for month in range(count)]
    return pl.Series(starts, dtype=pl.Date).dt.month_end()


def by_hand(returns, months=None, caps=None, stocks=None, **forecasts):
    """`months` counts from January 1987; a forecast may be one number."""
    count = len(returns)
    months = [0] * count if months is None else list(months)
    columns = {"excess_return": returns, "market_cap": caps, "mean": 0.0} | forecasts
    return pl.DataFrame(
        {
            "stock": [f"s{row:05}" for row in range(count)] if stocks is None else stocks,
            "month": month_ends(max(months) + 1).gather(months),
        }
        | {
            name: pl.Series([values] * count if np.ndim(values) == 0 else list(values), dtype=pl.Float64)
            for name, values in columns.items()
        }
    )


def market(months=40, stocks=30, seed=0):
    """An unbalanced panel with a common factor, missing returns and caps, and tied caps and forecasts."""
    random = np.random.default_rng(seed)
    count = months * stocks
    month = np.repeat(np.arange(months), stocks)
    signal = random.normal(0, 0.03, count)
    returns = 0.01 + signal + random.normal(0, 0.04, months)[month] + 0.08 * random.standard_t(5, count)

    def with_gaps(values):
        return np.where(random.random(count) < 0.1, np.nan, values)

    frame = by_hand(
        with_gaps(returns),
        month,
        with_gaps(random.integers(1, 40, count)),
        [f"s{row % stocks}" for row in range(count)],
        mean=0.01 + month // 12 * 1e-4,
        good=0.01 + signal,
        noise=random.normal(0.01, 0.02, count).round(2),
    )
    return frame.fill_nan(None).filter(random.random(count) < 0.9)


def cell(table, column, /, **keys):
    return table.filter(**keys)[column].item()


def tradable(scored, exchanges=True):
    """With what portfolios need besides: a risk-free rate, and two stocks in five on the NYSE."""
    exchange = pl.when(pl.int_range(pl.len()) % 5 < 2).then(pl.lit("NYSE")).otherwise(pl.lit("Nasdaq"))
    return scored.with_columns(RiskFree=pl.col("month").dt.month() * 5e-4, Exchange=exchange if exchanges else None)


def french_factors(months, seed=0):
    random = np.random.default_rng(seed)
    names = ("mkt_rf", "smb", "hml", "rmw", "cma", "mom")
    return pl.DataFrame({"month": month_ends(months)} | {name: random.normal(0.004, 0.03, months) for name in names})
