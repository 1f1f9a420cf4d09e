"""The portfolios as a plain loop over months and stocks, with pandas deciding each place's decile."""

from collections import defaultdict
from statistics import median

import numpy as np
import pandas as pd


def decile_shares(forecasts):
    """{stock: {decile: share}}: tied stocks split the places that they fill."""
    places = pd.qcut(np.arange(len(forecasts)), 10, labels=False) + 1
    filled = defaultdict(list)
    for forecast, decile in zip(sorted(forecasts.values()), places, strict=True):
        filled[forecast].append(decile)
    return {
        stock: {decile: filled[forecast].count(decile) / len(filled[forecast]) for decile in filled[forecast]}
        for stock, forecast in forecasts.items()
    }


def without_microcaps(stocks):
    caps = {name: row["market_cap"] for name, row in stocks.items() if row["market_cap"]}
    nyse = [cap for name, cap in caps.items() if stocks[name]["Exchange"] == "NYSE"]
    cut = np.percentile(nyse, 20) if nyse else median(caps.values())
    return {name: stocks[name] for name, cap in caps.items() if cap >= cut}


def normalised(weights):
    total = sum(weights.values())
    return {name: weight / total for name, weight in weights.items() if weight}


def plain_backtest(rows, model, weighting, universe, scenario):
    """{month: (ten returns, spread, turnover, held without a return)}, for months that follow one another."""
    months = defaultdict(dict)
    for row in rows.sort("month").to_dicts():
        months[row["month"]][row["stock"]] = row
    results, held, before, lost = {}, {}, {}, set()
    for month, everyone in months.items():
        returns = {name: row["excess_return"] or 0 for name, row in everyone.items()}
        for name, row in everyone.items():
            ahead = [later[name]["excess_return"] for day, later in months.items() if day >= month and name in later]
            if scenario == "delisting" and name not in lost and set(ahead) == {None}:
                lost.add(name)
                returns[name] = -0.3 - row["RiskFree"]
        stocks = everyone if universe == "all" else without_microcaps(everyone)
        source, before = before if scenario == "late" else everyone, everyone
        forecasts = {name: source[name][model] for name in stocks if name in source}
        if len(forecasts) < 10:
            held = {}
            continue
        shares = decile_shares(forecasts)
        size = {name: 1 if weighting == "equal" else stocks[name]["market_cap"] or 0 for name in forecasts}
        weights = [normalised({name: size[name] * shares[name].get(d, 0) for name in size}) for d in range(1, 11)]
        earned = [sum(w * returns[name] for name, w in own.items()) if own else None for own in weights]
        short, long = weights[0], weights[-1]
        if not (short and long):
            held = {}
            continue
        traded = sum(abs(long.get(name, 0) - short.get(name, 0) - held.get(name, 0)) for name in {*held, *size})
        missing = sum(stocks[name]["excess_return"] is None for name in {*long, *short})
        results[month] = earned, earned[-1] - earned[0], traded, missing
        long, short = (
            normalised({name: w * (1 + returns[name] + stocks[name]["RiskFree"]) for name, w in leg.items()})
            for leg in (long, short)
        )
        held = {name: long.get(name, 0) - short.get(name, 0) for name in {*long, *short}}
    return results
