"""Every definition again, slowly, on dictionaries and statsmodels."""

import math
from collections import defaultdict
from datetime import timedelta
from itertools import pairwise
from statistics import fmean, stdev

import numpy as np
import statsmodels.api as sm

NAN = math.nan
WEEK = timedelta(days=7)


def month_number(day):
    return 12 * day.year + day.month


def mean(values):
    known = [value for value in values if not math.isnan(value)]
    return fmean(known) if known else NAN


def spread(values):
    return stdev(values) if len(values) > 1 else NAN


class Stock:
    def __init__(self, days, max_return):
        self.months = defaultdict(list)
        for day in days:
            self.months[month_number(day["date"])].append(day)
        self.months = dict(self.months)
        self.returns = {
            month: rows[-1]["adjusted_close"] / self.months[month - 1][-1]["adjusted_close"] - 1
            for month, rows in self.months.items()
            if month - 1 in self.months
        }
        bad = {month for month, ret in self.returns.items() if ret > max_return}
        self.returns = {month: ret for month, ret in self.returns.items() if not {month - 1, month} & bad}

        def between(keyed_rows):
            for (key_before, before), (key, row) in pairwise(keyed_rows):
                ret = row["adjusted_close"] / before["adjusted_close"] - 1
                months = {month_number(before["date"]), month_number(row["date"])}
                if key - key_before <= WEEK and ret <= max_return and not months & bad:
                    yield key, ret

        self.daily = dict(between((day["date"], day) for day in days))
        by_sunday = {day["date"] + timedelta(days=6 - day["date"].weekday()): day for day in days}
        self.weekly = dict(between(by_sunday.items()))

    def compounded(self, first, last):
        return math.prod(1 + self.returns.get(month, NAN) for month in range(first, last + 1)) - 1

    def volume(self, month):
        known = [day["volume"] for day in self.months.get(month, []) if day["volume"] is not None]
        return sum(known) if known else NAN

    def monthly_features(self, t):
        last = self.months[t - 1][-1]
        dollars = self.volume(t - 2) * self.months[t - 2][-1]["close"] if t - 2 in self.months else NAN
        return {
            "ret": self.returns.get(t, NAN),
            "price": last["close"],
            "industry": last["industry"],
            "market_cap": last["close"] * last["shares"],
            "mvel1": last["close"] * last["shares"],
            "mom1m": self.returns.get(t - 1, NAN),
            "mom6m": self.compounded(t - 6, t - 2),
            "mom12m": self.compounded(t - 12, t - 2),
            "mom36m": self.compounded(t - 36, t - 13),
            "chmom": self.compounded(t - 6, t - 1) - self.compounded(t - 12, t - 7),
            "dolvol": math.log(dollars) if dollars > 0 else NAN,
            "turn": sum(self.volume(t - lag) for lag in (1, 2, 3)) / 3 / last["shares"],
        }

    def daily_features(self, t):
        days = self.months[t - 1]
        returns = [self.daily[day["date"]] for day in days if day["date"] in self.daily]
        dollars = {day["date"]: day["close"] * day["volume"] for day in days if day["volume"]}
        turnover = [day["volume"] / day["shares"] for day in days if day["volume"] is not None]
        idle = turnover.count(0) + 1 / (480_000 * sum(turnover)) if any(turnover) else NAN
        return {
            "maxret": max(returns, default=NAN),
            "retvol": spread(returns),
            "baspread": mean((day["high"] - day["low"]) / fmean([day["high"], day["low"]]) for day in days),
            "std_dolvol": spread([math.log(value) for value in dollars.values()]),
            "std_turn": spread(turnover),
            "ill": mean(abs(self.daily.get(day, NAN)) / value for day, value in dollars.items()),
            "zerotrade": idle * 21 / len(turnover) if turnover else NAN,
        }

    def weekly_features(self, t, market):
        weeks = [week for week in self.weekly if t - 36 <= month_number(week) <= t - 2]
        y = np.array([self.weekly[week] for week in weeks])
        x = np.array([[1, *(market.get(week - lag * WEEK, NAN) for lag in range(5))] for week in weeks])
        features = dict.fromkeys(("beta", "betasq", "idiovol", "pricedelay"), NAN)
        if len(y) < 52:
            return features
        beta = sm.OLS(y, x[:, :2]).fit().params[1]
        features |= {"beta": beta, "betasq": beta**2}
        complete = ~np.isnan(x).any(axis=1)
        if complete.sum() >= 52:
            short, long = (sm.OLS(y[complete], x[complete, :width]).fit() for width in (2, 6))
            features["idiovol"] = long.resid.std(ddof=1)
            features["pricedelay"] = 1 - short.rsquared_adj / long.rsquared_adj
        return features


def plain_characteristics(prices, max_return=50.0):
    """{(stock, month number): {column: value}}, with NaN for missing."""
    by_stock = prices.sort("stock", "date").partition_by("stock", as_dict=True)
    stocks = {name: Stock(rows.to_dicts(), max_return) for (name,), rows in by_stock.items()}
    weeks = {week for stock in stocks.values() for week in stock.weekly}
    market = {week: mean(stock.weekly.get(week, NAN) for stock in stocks.values()) for week in weeks}
    rows = {
        (name, t): stock.monthly_features(t) | stock.daily_features(t) | stock.weekly_features(t, market)
        for name, stock in stocks.items()
        for t in (month + 1 for month in stock.months)
    }
    for (_, t), row in rows.items():
        peers = [peer for (_, u), peer in rows.items() if u == t and peer["industry"] == row["industry"]]
        row["indmom"] = mean(peer["mom12m"] for peer in peers)
    return rows
