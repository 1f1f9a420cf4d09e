"""Signals from past returns, against plain loops."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from premia_features.past import Past
from premia_schemas.registry import PAST_SIGNALS

STOCKS, WIDTH = 30, 3


def make_rows(seed, months=30, absent=0.1):
    """Stocks come and go, one month is missing, and so are some returns."""
    random = np.random.default_rng(seed)
    rows = pd.DataFrame([(24_000 + t, s) for t in range(months) if t != 7 for s in range(STOCKS)], columns=["t", "s"])
    rows = rows[random.random(len(rows)) >= absent].reset_index(drop=True)
    rows[list(range(WIDTH))] = random.uniform(-1, 1, (len(rows), WIDTH)).astype("f")
    last = np.where(random.random(len(rows)) < absent, np.nan, 0.1 * random.standard_t(4, len(rows)))
    return rows.assign(last=last, industry=rows["s"] % 4 - 1)


def walk(rows, past=None):
    arrays = (rows[columns].to_numpy() for columns in ("t", "s", list(range(WIDTH)), "last", "industry"))
    return pd.DataFrame((past or Past(STOCKS, WIDTH)).walk(*arrays), rows.index, list(PAST_SIGNALS))


def ranks(values):
    values = np.asarray(values, float)
    return np.nan_to_num(2 * rankdata(values, nan_policy="omit") / (np.isfinite(values).sum() + 1) - 1)


def plain_history(rows):
    """Months × stocks: standardised returns and residuals. And each month's factor returns."""
    y, e, factors = {}, {}, {}
    for t, month in rows.dropna(subset="last").groupby("t"):
        centred = month.set_index("s")["last"] - month["last"].median()
        clipped = (centred / np.minimum(centred.abs(), np.sort(centred.abs())[-2]).mean()).clip(-5, 5)
        y[t - 1] = clipped - clipped.mean()
        e[t - 1] = y[t - 1].copy()
        c = rows[(rows["t"] == t - 1) & rows["s"].isin(month["s"])].set_index("s")[list(range(WIDTH))].astype(float)
        if len(c):
            c -= c.mean()
            factors[t - 1] = np.linalg.solve(c.T @ c + 0.1 * len(c) * np.eye(WIDTH), c.T @ y[t - 1][c.index])
            e[t - 1][c.index] -= c @ factors[t - 1]
    return pd.DataFrame(y).T, pd.DataFrame(e).T, pd.DataFrame(factors).T


def test_the_signals_equal_plain_loops():
    rows = make_rows(0)
    now = rows[rows["t"] == rows["t"].max()]
    found, (y, e, factors) = walk(rows).loc[now.index], plain_history(rows)
    y, e, lags = y[now["s"]], e[now["s"]], now["t"].max() - y.index.to_numpy()

    def mean(values, weights, prior=0):
        return values.mul(weights, axis=0).sum() / (values.notna().mul(weights, axis=0).sum() + prior)

    year = 0.5 ** ((lags - 1) / 12)
    risk = (e.abs().mul(year, axis=0).sum() + 1.4) / (e.notna().mul(year, axis=0).sum() + 2)
    z = (e / risk).clip(-4, 4).fillna(0).to_numpy()
    covariances = z[:-1].T @ (z[:-1] * 0.5 ** ((lags[:-1, None] - 1) / 24))
    last, industry = y.iloc[-1].fillna(0).to_numpy(), now["industry"].to_numpy()
    others = [(industry == code) & (np.arange(len(now)) != place) for place, code in enumerate(industry)]
    expected = {
        "Residual 1m": e.iloc[-1] / risk,
        "Residual 12m": mean(e, (lags > 1) & (lags <= 12), 2) / risk,
        "Volatility 3y": mean(y.abs(), 0.5 ** ((lags - 1) / 24)),
        "Same month": mean(y, lags % 12 == 0, 2),
        "Age": rows["s"].value_counts()[now["s"]],
        "Peers 1m": (covariances - np.diag(covariances.diagonal())) @ z[-1],
        "Industry 1m": np.where(industry < 0, np.nan, [last[rest].sum() / (rest.sum() + 3) for rest in others]),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], ranks(values), atol=1e-6, err_msg=name)
    c = now[list(range(WIDTH))] - now[list(range(WIDTH))].mean()
    usual = np.sqrt((factors**2).sum(axis=1).mean())
    np.testing.assert_allclose(found["Factors 1m"], np.tanh(0.85 * c @ factors.iloc[-1] / usual), atol=1e-5)
    np.testing.assert_allclose(found["Market 1m"], np.tanh(10 * now["last"].median()), atol=1e-6)


@given(st.integers(0, 1000), st.integers(1, 13), st.sampled_from([0, 0.3, 0.9]))
def test_later_months_change_nothing_and_a_walk_can_be_resumed(seed, cut, absent):
    rows = make_rows(seed, months=16, absent=absent)
    whole, past = walk(rows), Past(STOCKS, WIDTH)
    parts = [walk(part, past) for _, part in rows.groupby(rows["t"] >= 24_000 + cut)]
    pd.testing.assert_frame_equal(pd.concat(parts), whole, check_exact=True)
    assert (whole.abs() <= 1).all(axis=None)


def test_what_happened_over_ten_years_ago_is_forgotten():
    old, new = make_rows(1, months=6), make_rows(2, months=6).eval("t = t + 130")
    after = walk(pd.concat([old, new], ignore_index=True)).tail(len(new)).drop(columns=["Age", "Trend"])
    np.testing.assert_array_equal(after, walk(new)[after.columns])


def test_a_change_that_has_paid_is_what_trend_follows():
    rows = make_rows(3, months=120, absent=0).query("t > 24007").copy()
    rise = rows[0] - rows.groupby("s")[0].transform(lambda values: values.shift().ewm(alpha=0.16, adjust=False).mean())
    rows["last"] += 0.3 * (rise - rows[0]).groupby(rows["s"]).shift()
    late = rows["t"] > 24_100
    assert np.corrcoef(walk(rows)["Trend"][late], rise[late])[0, 1] == pytest.approx(1, abs=0.15)
