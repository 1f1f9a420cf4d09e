"""The leak check's false alarms on honest data, and its power on planted leaks.

python -m benchmarks.leak_check [honest | real | power | cost] [DRAWS]

`real` and `cost` need PREMIA_SAMPLE_DATA. The others use a simulated market that is made to be hard on the check.
"""

import os
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from premia_features.panel import build_panel
from premia_features.rows.stock_months import stock_months
from premia_schemas.errors import LeakError
from premia_schemas.panel_settings import PanelSettings
from premia_sources.reading import read_inputs

AS_IT_BEGAN = {"known_at": "month_start", "return_month": "same", "return_kind": "total"}
AS_IT_ENDED = {"known_at": "month_end", "return_month": "next", "return_kind": "total"}
PANELS = ("us", "china", "india", "vietnam", "poland")
_HISTORY = 13


def verdict(frame, dating=AS_IT_BEGAN, **features):
    """ "stopped", "named" or "passed", and the check's words."""
    entry = {"path": "panel", "role": "characteristics", **dating}
    settings = PanelSettings(inputs=[entry], features=features)
    source = stock_months(read_inputs(settings.inputs, settings.reading, frames={"panel": frame}), settings)
    try:
        caveats = build_panel(source, settings.features, lambda year: None).caveats
    except LeakError as error:
        return "stopped", str(error)
    return "named" if caveats else "passed", " ".join(caveats)


@dataclass
class Market:
    """Arrays are months × stocks, and each month's features were known when it began.

    Factors have fat tails, momentum crashes for three months, volatility clusters, the smallest stocks bounce
    between bid and ask, and some stocks list late or leave.
    """

    stocks: int = 300
    months: int = 144
    features: int = 10
    seed: int = 0
    columns: dict = field(default_factory=dict)

    def __post_init__(self):
        self.random = random = np.random.default_rng(self.seed)
        shape = (self.months + _HISTORY + 12, self.stocks)
        self.industry = random.integers(10, 18, self.stocks)
        size, beta = random.normal(0, 1.5, self.stocks), random.normal(1, 0.4, self.stocks)
        volatility = 0.08 * np.exp(-0.15 * size + 0.3 * self._slow(shape, 0.95))
        themes = [self._slow(shape, 0.97) for _ in range(4)]
        returns = volatility * random.standard_t(5, shape) * 0.77 + beta * random.normal(0.008, 0.05, (shape[0], 1))
        returns += random.normal(0, 0.03, (shape[0], 18))[:, self.industry]
        for theme in themes:
            returns += theme * (0.002 + 0.008 * random.standard_t(4, (shape[0], 1)))
        crash = random.integers(_HISTORY, _HISTORY + self.months - 3)
        for month in range(12, shape[0]):
            premium = -0.07 if crash <= month < crash + 3 else 0.003 + 0.01 * random.standard_t(4)
            past = returns[month - 12 : month - 1].sum(axis=0)
            returns[month] += premium * (past - past.mean()) / past.std()
        bounce = random.choice([-0.08, 0.08], shape) * (size < np.quantile(size, 0.1))
        self._prices = np.log1p(np.maximum(returns, -0.9)).cumsum(axis=0) + bounce
        self._returns = np.expm1(np.diff(self._prices, axis=0, prepend=0))
        self._caps = np.exp(6 + size + self._prices)
        self._realised = np.sqrt(0.8 * volatility**2 + 0.2 * self._returns**2) * random.lognormal(0, 0.2, shape)
        self.ret, self.cap = self.returns_of(0), self.at(self._caps, -1)
        self.columns = self.from_prices(-1)
        for index in range(self.features - len(self.columns)):
            values = self.at(themes[index % 4] + random.uniform(0.2, 2) * self._slow(shape, 0.9), -1)
            if index % 5 == 4:
                values = (values > 1.5).astype(float)
            gone = self.at(self._slow(shape, 0.9), 0) > random.uniform(0.5, 3)
            self.columns[f"x{index}"] = np.where(gone, np.nan, values)
        month = np.arange(self.months)[:, None]
        first, last = random.uniform(-3, 1, self.stocks), random.uniform(0, 4, self.stocks)
        self.listed = (month >= first * self.months) & (month <= last * self.months)

    def _slow(self, shape, persistence):
        values = self.random.normal(size=shape)
        for month in range(1, shape[0]):
            values[month] = persistence * values[month - 1] + (1 - persistence**2) ** 0.5 * values[month]
        return values

    def at(self, values, offset):
        return values[_HISTORY + offset :][: self.months]

    def returns_of(self, offset):
        return self.at(self._returns, offset)

    def from_prices(self, offset):
        """At −1 these are honest, and at 0 they are not lagged."""
        return {
            "reversal": self.returns_of(offset),
            "momentum": self.at(self._prices, offset) - self.at(self._prices, offset - 12),
            "size": self.at(self._caps, offset),
            "volatility": self.at(self._realised, offset),
        }

    def noise(self, spread=1.0):
        return self.random.normal(0, spread, self.ret.shape)

    def like(self, values, correlation):
        """A feature with about that rank correlation with `values` in each month."""
        ranks = values.argsort(axis=1).argsort(axis=1)
        return correlation * (ranks - ranks.mean()) / ranks.std() + (1 - correlation**2) ** 0.5 * self.noise()

    def years(self, first, count):
        return (np.arange(self.months) // 12 - first % (self.months // 12))[:, None] // count == 0

    def some_stocks(self, share):
        return self.random.permutation(self.stocks) < share * self.stocks

    def some_rows(self, share):
        return self.random.random(self.ret.shape) < share

    def shuffled(self):
        return self.random.permuted(self.ret, axis=1)

    def ahead(self, horizon):
        return np.prod([1 + self.returns_of(offset) for offset in range(horizon)], axis=0) - 1

    def frame(self, **columns):
        months = pl.date_range(date(2005, 1, 1), date(2100, 1, 1), "1mo", eager=True).dt.month_end()
        month, stock = np.nonzero(self.listed)
        values = {"ret": self.ret, "market_cap": self.cap} | self.columns | columns
        rows = {name: np.broadcast_to(column, self.ret.shape)[self.listed] for name, column in values.items()}
        keys = {"stock": stock + 1000, "date": months.gather(month), "industry": self.industry[stock]}
        return pl.DataFrame(keys | rows, nan_to_null=True)


def _pair(market, combine, spread, where=True, missing=0):
    base = market.noise(spread)
    first, second = combine(base, np.where(where, market.ret, market.shuffled()))
    return {"a": np.where(market.some_rows(missing), np.nan, first), "b": second}


def _difference(base, ret):
    return base + ret, base


def _ratio(base, ret):
    return np.exp(base) * (1 + ret), np.exp(base)


def _unlagged(market, name, where):
    return {name: np.where(where, market.from_prices(0)[name], market.columns[name])}


def _spread_over(market, count):
    parts = [market.noise(0.4) for _ in range(count - 1)]
    return {f"a{index}": part for index, part in enumerate([*parts, market.ret - sum(parts)])}


def _within(market, where, correlation=1):
    return {"a": np.where(where, market.like(market.ret, correlation), market.noise())}


def _missing(market, where):
    return {"a": np.where(where, np.nan, market.noise())}


def _smallest(market, share):
    return market.cap <= np.quantile(market.cap, share, axis=1, keepdims=True)


# Each gives the columns to add or replace. A name that ends in a number of months is run at that horizon.
LEAKS = {
    "a difference": lambda m: _pair(m, _difference, 1),
    "a difference of huge numbers": lambda m: _pair(m, _difference, 100),
    "a difference, 30% missing": lambda m: _pair(m, _difference, 1, missing=0.3),
    "a difference in two years": lambda m: _pair(m, _difference, 1, m.years(4, 2)),
    "a noisy difference": lambda m: _pair(m, lambda base, ret: (base + ret + m.noise(0.15), base), 1),
    "a ratio": lambda m: _pair(m, _ratio, 2),
    "a product": lambda m: _pair(m, lambda base, ret: (ret / base, base), 1),
    "a sum of five": lambda m: _spread_over(m, 5),
    "missing below -10%": lambda m: _missing(m, m.ret < -0.1),
    "missing below -10% half the time": lambda m: _missing(m, (m.ret < -0.1) & m.some_rows(0.5) | m.some_rows(0.1)),
    "missing below -30%": lambda m: _missing(m, m.ret < -0.3),
    "missing beyond 20% either way": lambda m: _missing(m, abs(m.ret) > 0.2),
    "missing below -10% in two years": lambda m: _missing(m, (m.ret < -0.1) & m.years(4, 2)),
    "a flag below -30%": lambda m: {"a": (m.ret < -0.3).astype(float)},
    "the absolute return": lambda m: {"a": abs(m.ret)},
    "the absolute return with noise": lambda m: {"a": m.like(abs(m.ret), 0.4)},
    "the return with a random sign": lambda m: {"a": (1 + m.ret) * np.sign(m.noise())},
    "volatility unlagged": lambda m: _unlagged(m, "volatility", True),
    "two years": lambda m: _within(m, m.years(4, 2)),
    "two years, correlation 0.5": lambda m: _within(m, m.years(4, 2), 0.5),
    "one year, correlation 0.7": lambda m: _within(m, m.years(-1, 1), 0.7),
    "momentum unlagged in the last two years": lambda m: _unlagged(m, "momentum", m.years(-2, 2)),
    "size unlagged in the last two years": lambda m: _unlagged(m, "size", m.years(-2, 2)),
    "volatility unlagged in the last two years": lambda m: _unlagged(m, "volatility", m.years(-2, 2)),
    "12% of the stocks": lambda m: _within(m, m.some_stocks(0.12)),
    "12% of the stocks, correlation 0.6": lambda m: _within(m, m.some_stocks(0.12), 0.6),
    "12% of the stocks in two years": lambda m: _within(m, m.some_stocks(0.12) & m.years(-2, 2)),
    "3% of the stocks": lambda m: {"a": np.where(m.some_stocks(0.03), m.ret, m.noise())},
    "size unlagged in 12% of the stocks": lambda m: _unlagged(m, "size", m.some_stocks(0.12)),
    "a difference in 12% of the stocks": lambda m: _pair(m, _difference, 1, m.some_stocks(0.12)),
    "one industry, correlation 0.6": lambda m: _within(m, m.industry == 12, 0.6),
    "the smallest tenth, correlation 0.6": lambda m: _within(m, _smallest(m, 0.1), 0.6),
    "12% of the rows": lambda m: {"a": np.where(m.some_rows(0.12), m.ret, m.noise())},
    "12% of the rows, with noise": lambda m: {"a": np.where(m.some_rows(0.12), m.ret + m.noise(0.005), m.shuffled())},
    "the target, correlation 0.5, at 3": lambda m: {"a": m.like(m.ahead(3), 0.5)},
    "the second month's return, at 2": lambda m: {"a": m.like(m.returns_of(1), 0.5)},
    "the sixth month's return, at 12": lambda m: {"a": m.like(m.returns_of(5), 0.5)},
    "the target in two years, at 12": lambda m: {"a": np.where(m.years(4, 2), m.like(m.ahead(12), 0.95), m.noise())},
    "the target in 12% of the stocks, at 6": lambda m: {"a": np.where(m.some_stocks(0.12), m.ahead(6), m.noise())},
    "the target as a difference, at 12": lambda m: {"b": (base := m.noise(3)), "a": base + m.ahead(12)},
    "missing if the target is below -20%, at 12": lambda m: _missing(m, m.ahead(12) < -0.2),
}
DOUBTS = {
    "a correlation of 0.13": lambda m: _within(m, True, 0.13),
    "each stock's mean return": lambda m: {"a": np.ma.array(m.ret, mask=~m.listed).mean(axis=0).filled(0)},
    "two years, correlation 0.3": lambda m: _within(m, m.years(4, 2), 0.3),
}


def planted(name, **shape):
    market, last = Market(**shape), name.split()[-1]
    return verdict(market.frame(**(LEAKS | DOUBTS)[name](market)), horizon=int(last) if last.isdigit() else 1)


def _report(label, verdicts):
    counts = Counter(kind for kind, _ in verdicts)
    print(f"{label}: {counts['stopped']} stopped and {counts['named']} named of {len(verdicts)}", flush=True)


def honest(draws):
    for stocks, months, features in ((15, 60, 20), (30, 60, 200), (50, 240, 94), (100, 36, 94), (500, 144, 20)):
        for horizon in (1, 3, 12):
            frames = (Market(stocks, months, features, seed).frame() for seed in range(draws))
            label = f"{stocks} stocks, {months} months, {features} features, horizon {horizon}"
            _report(label, [verdict(frame, horizon=horizon) for frame in frames])


def real_parts(name, draws):
    """The whole panel, and then random sets of 30 to 1,000 of its stocks over 4 years or more."""
    rows, random = (
        pl.read_parquet(Path(os.environ["PREMIA_SAMPLE_DATA"], f"panels/{name}.parquet")),
        np.random.default_rng(0),
    )
    yield rows
    months = rows["month"].unique().sort()
    for _ in range(draws):
        length = random.integers(48, len(months) + 1)
        first = int(random.integers(len(months) - length + 1))
        part = rows.filter(pl.col("month").is_between(months[first], months[first + int(length) - 1]))
        stocks = part.filter(month=months[first])["stock"].shuffle(first).head(random.choice([30, 50, 100, 300, 1000]))
        yield part.filter(pl.col("stock").is_in(stocks.implode()))


def real(draws):
    for name in PANELS:
        for horizon in (1, 3, 12):
            whole, *parts = (verdict(rows, AS_IT_ENDED, horizon=horizon) for rows in real_parts(name, draws))
            _report(f"{name}, horizon {horizon}: {whole[0]}; its parts", parts)


def power(draws):
    for name in LEAKS | DOUBTS:
        for stocks in (30, 100, 500):
            _report(f"{name}, {stocks} stocks", [planted(name, stocks=stocks, seed=seed) for seed in range(draws)])


def _seconds(work, *arguments, **options):
    started = np.array([time.perf_counter(), time.process_time()])
    work(*arguments, **options)
    return np.array([time.perf_counter(), time.process_time()]) - started


def cost(draws):
    """What the check adds to a default study of `india`, from its file to its report."""
    from premia import Study

    rows = next(real_parts("india", 0))
    on, off = (
        np.median([_seconds(verdict, rows, AS_IT_ENDED, **features) for _ in range(draws)], axis=0)
        for features in ({}, {"leak_threshold": 1})
    )
    with TemporaryDirectory() as folder:
        whole = _seconds(Study.init(folder, [{"frame": rows, **AS_IT_ENDED}], progress=False).run, progress=False)
    for clock, check, study in zip(("wall", "CPU"), on - off, whole, strict=True):
        print(f"{clock}: the check takes {check:.2f} s of the study's {study:.1f} s, or {check / study:.1%}")


if __name__ == "__main__":
    parts = {"honest": honest, "real": real, "power": power, "cost": cost}
    parts[sys.argv[1]](int(sys.argv[2]) if sys.argv[2:] else 20)
