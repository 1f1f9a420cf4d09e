"""Price tables for the tests, built by hand or at random."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from premia_features.prices import characteristics_from_prices
from premia_schemas.inputs import PricesTable

GAPS = ("GapMove", "GapMonths")


def compute(rows, daily=True, industries=None, max_return=50.0):
    table = PricesTable(rows.with_columns(input=pl.lit("prices.csv")).sort("stock", "date"), daily)
    return characteristics_from_prices(table, industries, max_return)


def month_end(number):
    """Month 0 is January 2000."""
    return date(2000 + (number + 1) // 12, (number + 1) % 12 + 1, 1) - timedelta(days=1)


def monthly_prices(prices, stock="a", **columns):
    """From January 2000; None stands for a month without a row."""
    dates = [month_end(number) for number in range(len(prices))]
    rows = pl.DataFrame({"date": dates, "adjusted_close": pl.Series(prices, dtype=pl.Float64), **columns})
    return rows.with_columns(stock=pl.lit(stock)).drop_nulls("adjusted_close")


def random_prices(seed, stocks=5, months=44):
    """Daily, with late entries, exits, absences short and long, weekend rows, blanks and a bad tick."""
    rng = np.random.default_rng(seed)
    days = np.arange(np.datetime64("2000-01-01"), np.datetime64(month_end(months - 1) + timedelta(days=1)))
    count = len(days)
    market = rng.normal(0, 0.01, count)
    tables = []
    for number in range(stocks):
        traded = rng.random(count) < np.where(np.is_busday(days), 0.95, 0.05)
        if number > 1:
            traded[: rng.integers(count // 4)] = False
            traded[count - rng.integers(count // 4) :] = False
            for length in (9, 20, 70):
                traded[(start := rng.integers(count)) : start + length] = False
        price = 30 * np.exp(np.cumsum(market + 0.5 * np.roll(market, 7) + rng.normal(0, 0.02, count)))
        if number == 1:
            price[rng.integers(count) :] *= 1000
        columns = {
            "date": days,
            "adjusted_close": price.round(2) + 0.01,
            "close": price * np.where(np.arange(count) < count // 2, 2.2, 1.1),
            "high": price * rng.uniform(1, 1.03, count),
            "low": price * rng.uniform(0.97, 1, count),
            "volume": rng.choice([0, 1, np.nan], count, p=[0.1, 0.88, 0.02]) * rng.integers(1, 9999, count),
            "shares": 1e5 * (number + 1) + 10.0 * np.arange(count),
            "industry": (10 + (number + np.arange(count) // 900) % 2).astype(np.int16),
        }
        table = pl.DataFrame(columns, nan_to_null=True).filter(traded)
        tables.append(table.with_columns(stock=pl.lit(f"s{number}")))
    return pl.concat(tables)
