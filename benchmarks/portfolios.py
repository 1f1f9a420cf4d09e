"""Decile portfolios at full size, against the usual pandas groupby and qcut.

    python -m benchmarks.portfolios [--months 360] [--stocks 6400] [--models 15]

Both sides get the same made-up rows. pandas forms only the decile returns, by equal and value weights, with
and without microcaps, and on time and a month late. premia also finds turnover, the delisting stress and every
statistic. No forecast is tied, since qcut cannot share a tie.
"""

import argparse
import time
from datetime import date

import numpy as np
import pandas as pd
import polars as pl

from premia_evaluation.portfolios import backtest
from premia_schemas.portfolio_settings import PortfolioSettings


def made_up_rows(months: int, stocks: int, models: list[str]) -> pl.DataFrame:
    random, count = np.random.default_rng(0), months * stocks
    month, place = np.divmod(np.arange(count), stocks)
    ends = pl.Series([date(1987 + m // 12, m % 12 + 1, 1) for m in range(months)]).dt.month_end()
    columns = {
        # One stock in a hundred is replaced each month, as in CRSP.
        "stock": pl.Series(10_000 + place + month * (stocks // 100)).cast(pl.String),
        "month": ends.gather(month),
        "excess_return": np.where(random.random(count) < 0.005, np.nan, random.normal(0.007, 0.15, count)),
        "market_cap": random.lognormal(12, 2, count),
        "Exchange": pl.Series(["NYSE", "AMEX", "Nasdaq"]).gather(place % 3),
        "RiskFree": np.full(count, 0.003),
    }
    return pl.DataFrame(columns | {model: random.normal(0, 0.01, count) for model in models}, nan_to_null=True)


def usual(rows: pd.DataFrame, models: list[str]) -> dict[tuple[str, ...], pd.Series]:
    cut = rows["market_cap"].where(rows["Exchange"] == "NYSE").groupby(rows["month"]).quantile(0.2)
    rows = rows.assign(equal=rows["excess_return"].fillna(0), large=rows["market_cap"] >= rows["month"].map(cut))
    rows["value"] = rows["equal"] * rows["market_cap"]
    timings = {"base": rows[models], "late": rows.groupby("stock")[models].shift().dropna()}
    spreads = {}
    for timing, forecasts in timings.items():
        priced = rows.loc[forecasts.index, ["month", "equal", "value", "market_cap", "large"]]
        for universe, members in {"all": priced, "no_microcaps": priced[priced["large"]]}.items():
            by_month = forecasts.loc[members.index].groupby(members["month"])
            for model in models:
                groups = members.groupby(["month", by_month[model].transform(pd.qcut, 10, labels=False)])
                sums = groups[["equal", "value", "market_cap"]].sum()
                for weighting, total in {"equal": groups.size(), "value": sums["market_cap"]}.items():
                    returns = sums[weighting] / total
                    spreads[model, weighting, universe, timing] = returns.xs(9, level=1) - returns.xs(0, level=1)
    return spreads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"months": 360, "stocks": 6400, "models": 15}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    size = parser.parse_args()
    models = [f"model{number}" for number in range(size.models)]
    rows = made_up_rows(size.months, size.stocks, models)
    converted = rows.to_pandas()
    started = time.perf_counter()
    ours = backtest(rows, models, PortfolioSettings(), with_other_sorts=False).tables["long_short"]
    between = time.perf_counter()
    theirs = usual(converted, models)
    seconds = between - started, time.perf_counter() - between
    parts = ours.partition_by("model", "weighting", "universe", "scenario", as_dict=True)
    gap = max(np.abs(parts[key]["spread"].to_numpy() - spread.to_numpy()).max() for key, spread in theirs.items())
    print(f"{len(rows):,} simulated rows, {len(models)} models")
    print(f"premia {seconds[0]:.1f} s, pandas {seconds[1]:.1f} s: {seconds[1] / seconds[0]:.1f}x")
    print(f"largest difference between their monthly spreads: {gap:.1e}")


if __name__ == "__main__":
    main()
