"""Tiny simulated markets and studies, for tests that go through the whole pipeline."""

import hashlib
import shutil

import numpy as np
import pandas as pd
import polars as pl

from premia import Study
from premia_simulate import MarketShape, simulate_market

FILES = ("datashare.csv", "crsp.csv", "goyal.csv")
# 2009 to 2016, so the default split tests 2013 to 2016.
TINY = MarketShape(years=8, stocks=60)
SMALL_BUDGETS = {
    "rf": {"trees": 5, "features_per_split": [5]},
    "xgb": {"trials": 2, "trees": 10},
    "nn1": {"trials": 2, "epochs": 3},
    "nn2": {"trials": 2, "epochs": 3},
}
UNEXPLAINED = {"explain": {"enabled": False}, "clusters": {"enabled": False}}


def make_market(folder, shape=TINY):
    simulate_market(folder, shape)
    return folder


def make_frame(stocks=50, months=72):
    random, rows = np.random.default_rng(0), stocks * months
    value, momentum, noise = random.normal(size=(3, rows))
    return pd.DataFrame(
        {
            "firm": np.tile([f"F{number}" for number in range(stocks)], months),
            "period": np.repeat(pd.date_range("2009-12-31", periods=months, freq="ME"), stocks),
            "gain": 0.01 + 0.007 * value + random.normal(0, 0.1, rows),
            "worth": np.exp(random.normal(6, 2, rows)),
            "value": value,
            "momentum": momentum,
            "noise": np.where(noise > 1.5, np.nan, noise),
        }
    )


def make_study(folder, market, files=FILES, models=("pls",), **settings):
    """A quick study on its own copies of the market's files, which lie in its inputs/."""
    (folder / "inputs").mkdir(parents=True, exist_ok=True)
    for name in files:
        shutil.copy(market / name, folder / "inputs")
    settings = {"preset": "quick", "model": SMALL_BUDGETS, **UNEXPLAINED} | settings
    return Study.init(folder, progress=False, **settings | ({"models": models} if models else {}))


def rewrite(path, change):
    """Applies `change` to a CSV file's cells, which stay text."""
    change(pl.read_csv(path, infer_schema=False)).write_csv(path)


def month_of(rows):
    """YYYYMM as a number, for any of the market's three files."""
    name = next(name for name in rows.columns if name.lower() in ("date", "yyyymm"))
    return pl.col(name).str.replace_all("-", "").str.head(6).cast(pl.Int32)


def set_setting(study, old, new):
    path = study.folder / "study.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def store_contents(study):
    files = sorted(path for path in (study.folder / "store").rglob("*") if path.is_file())
    return {path.relative_to(study.folder): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
