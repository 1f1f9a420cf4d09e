"""The parts of `premia signal`, each against a plain twin."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from linearmodels import FamaMacBeth
from sklearn.linear_model import LinearRegression

from premia_evaluation.inference import mean_test
from premia_evaluation.portfolios import backtest
from premia_evaluation.portfolios.months import Month
from premia_evaluation.signals.correlations import coverage, rank_correlations
from premia_evaluation.signals.placebos import Placebos, linear_gain, placebo_moments
from premia_evaluation.signals.portfolios import sort_tables
from premia_evaluation.signals.regressions import Regressions
from premia_features.design import PanelArrays
from premia_features.scaling import scaled_ranks
from premia_schemas.portfolio_settings import PortfolioSettings
from tests.evaluation.frames import cell, market, tradable


@pytest.fixture(scope="module")
def rows():
    """`signal` is missing for one row in seven."""
    frame = tradable(market(30, 90)).with_columns(pl.col("market_cap") + pl.int_range(pl.len()) / 1e4)
    return frame.with_columns(signal=pl.when(pl.int_range(pl.len()) % 7 > 0).then("good").cast(pl.Float32))


@pytest.fixture(scope="module")
def sorts(rows):
    return sort_tables(Month.cut(rows), rows["signal"].to_numpy(), direction=1, cost_bps=25)


def test_sorts_equal_a_studys_on_the_stocks_that_have_a_value(rows, sorts):
    study = backtest(rows.drop_nulls("signal"), ["signal"], PortfolioSettings()).tables
    for weighting in ("equal", "value"):
        ours = sorts["portfolio_summary"].filter(weighting=weighting, universe="all")
        theirs = study["portfolio_summary"].filter(weighting=weighting, universe="all", scenario="base")
        figures = ["mean", "t", "sharpe", "turnover", "net_mean", "net_t", "net_sharpe", "break_even_bps"]
        assert ours.filter(sort="deciles")[figures].row(0) == pytest.approx(theirs[figures].row(0))
        for sort, groups, breakpoints in (("quintiles", 5, "all"), ("nyse_deciles", 10, "nyse")):
            other = study["other_sorts"].filter(weighting=weighting, groups=groups, breakpoints=breakpoints)
            assert cell(ours, "net_mean", sort=sort) == pytest.approx(other["net_mean"].item())


def test_sorts_within_size_groups_equal_pandas(rows, sorts):
    frame = rows.to_pandas().fillna({"excess_return": 0}).dropna(subset="market_cap")
    frame["size"] = frame.groupby("month").market_cap.transform(lambda caps: pd.qcut(caps, 3, labels=False))
    frame = frame.dropna(subset="signal").astype({"signal": float})
    frame["fifth"] = frame.groupby(["month", "size"]).signal.transform(lambda values: pd.qcut(values, 5, labels=False))
    expected = frame.groupby(["size", "fifth", "month"]).excess_return.mean().groupby(["size", "fifth"]).mean()
    ours = sorts["size_sorts"].filter(weighting="equal")
    assert ours["size"].to_list() == ["small", "middle", "large"]
    np.testing.assert_allclose(ours["1", "2", "3", "4", "5"], expected.unstack())


def test_a_signal_that_pays_at_its_low_end_nets_the_same_as_its_mirror_image(rows, sorts):
    mirrored = sort_tables(Month.cut(rows), -rows["signal"].to_numpy(), direction=-1, cost_bps=25)
    ours, theirs = (tables["portfolio_summary"].row(0, named=True) for tables in (sorts, mirrored))
    assert (theirs["mean"], theirs["net_mean"]) == pytest.approx((-ours["mean"], ours["net_mean"]), rel=0.1)


def test_rank_correlations_and_their_decay_equal_pandas(rows):
    values = rows["signal"].to_numpy()
    tables = rank_correlations(Month.cut(rows), values, values)
    returns, signal = (
        rows.to_pandas().pivot(index="month", columns="stock", values=v) for v in ("excess_return", "signal")
    )
    scored = signal.where(returns.notna())
    monthly = scored.corrwith(returns, axis=1, method="spearman")
    np.testing.assert_allclose(tables["rank_correlation"]["rank_correlation"], monthly)
    span = (1 + returns.fillna(0)).rolling(3).apply(np.prod, raw=True).shift(-2)
    expected = [scored[:-2].corrwith(r[:-2], axis=1, method="spearman").mean() for r in (span, returns.shift(-2))]
    expected.append(signal.corrwith(signal.shift(-3), axis=1).mean())
    found = tables["decay"].filter(horizon=3)["rank_correlation", "last_month", "autocorrelation"].row(0)
    assert found == pytest.approx(expected, abs=1e-6)


def test_coverage_counts_stocks_and_market_cap(rows):
    first = rows.filter(pl.col("month").dt.year() == 1987)
    has = first.drop_nulls("signal")
    expected = 1987, len(has) / 12, len(has) / len(first), has["market_cap"].sum() / first["market_cap"].sum()
    assert coverage(rows, rows["signal"].to_numpy()).row(0) == pytest.approx(expected)


@given(st.lists(st.sets(st.integers(0, 7), min_size=1), min_size=1, max_size=14), st.integers(0, 9))
def test_a_placebo_has_each_months_own_values_and_never_a_stocks_own(months, seed):
    stocks, starts = np.concatenate([list(month) for month in months]), np.cumsum([0, *map(len, months)])
    for placebo in Placebos(8, 3, seed).columns(stocks, stocks.astype(np.float32), starts):
        for month, own, taken in zip(months, np.split(stocks, starts[1:]), np.split(placebo, starts[1:]), strict=False):
            assert sorted(taken) == sorted(month)
            assert len(month) == 1 or (taken != own).all()


def test_a_placebo_keeps_its_persistence_while_stocks_come_and_go():
    random = np.random.default_rng(0)
    month, stocks = np.nonzero(random.random((24, 500)) < 0.98)
    starts = np.searchsorted(month, np.arange(25))
    (placebo,) = Placebos(500, 1, 0).columns(stocks, stocks.astype(np.float32), starts)
    wide = pd.Series(placebo, [month, stocks]).unstack()
    assert wide.corrwith(wide.shift(12), axis=1).mean() > 0.94
    assert abs(np.corrcoef(placebo, stocks)[0, 1]) < 0.15


def arrays(features, returns, months):
    return PanelArrays.of(
        features.astype(np.float32), returns, np.full(months, len(returns) // months), np.empty((months, 0))
    )


@pytest.mark.parametrize("horizon", [1, 3])
def test_the_linear_gain_equals_walking_scikit_learn_forward(horizon):
    random, months, stocks = np.random.default_rng(0), 48, 30
    features = random.normal(size=(months * stocks, 3)) + random.normal(size=(months * stocks, 1))
    returns = features @ [0.01, 0.02, 0] + random.normal(0, 0.1, len(features))
    panel, names, placebos = (
        arrays(features, returns, months),
        np.tile(np.arange(stocks), months),
        Placebos(stocks, 2, 0),
    )
    moments, dates = placebo_moments(panel, 1, names, placebos), np.arange(months).astype("datetime64[M]")
    centred = Regressions(panel, 1, horizon).centred
    found = linear_gain(centred, 1, moments, dates, np.full(months, stocks), [1972, 1973], horizon)
    month = np.repeat(np.arange(months), stocks)
    candidates = [features[:, 1], *placebos.columns(names, panel.characteristics[:, 1], panel.starts)]

    def demeaned(values):
        return (pd.DataFrame(values) - pd.DataFrame(values).groupby(month).transform("mean")).to_numpy()

    def walked(*columns):
        x, y = demeaned(np.column_stack([features[:, [0, 2]], *columns])), demeaned(returns)[:, 0]
        pasts = {year: month + horizon - 1 < 12 * year for year in (2, 3)}
        return np.concatenate(
            [LinearRegression().fit(x[p], y[p]).predict(x[month // 12 == n]) for n, p in pasts.items()]
        )

    earned, without = demeaned(returns)[month >= 24, 0], walked()
    assert found.r2_without == pytest.approx(100 - 100 * np.sum((earned - without) ** 2) / np.sum(earned**2), abs=1e-4)
    for r2, t, forecasts in zip(found.r2, found.t, map(walked, candidates), strict=True):
        assert r2 == pytest.approx(100 - 100 * np.sum((earned - forecasts) ** 2) / np.sum(earned**2), abs=1e-4)
        gains = (2 * (earned - without) * (forecasts - without)).reshape(24, stocks).mean(axis=1)
        assert t == pytest.approx(mean_test(gains, horizon).t, abs=1e-3)
    assert found.p == 1 / 3


def test_slopes_beside_one_feature_and_the_share_explained_equal_outside_answers():
    random, months, stocks = np.random.default_rng(0), 100, 40
    features = (random.normal(size=(months * stocks, 3)) @ [[1, 0.9, 0], [0, 1, 0], [0.2, 0, 1]]).astype(np.float32)
    returns = 0.01 * features[:, 1] + random.normal(0, 0.1, len(features))
    ours = Regressions(arrays(features, returns, months), 0, 1)
    frame = pd.DataFrame(features, pd.MultiIndex.from_product([range(months), range(stocks)]), list("abc"), float)
    by_stock = frame.assign(one=1, ret=returns).swaplevel()
    fit = FamaMacBeth(by_stock.ret, by_stock[["one", "a", "b"]]).fit(cov_type="kernel", bandwidth=4, debiased=False)
    assert ours.beside(1)[:2] == pytest.approx((fit.params["a"], fit.tstats["a"]))
    within = frame - frame.groupby(level=0).transform("mean")
    assert ours.closest == pytest.approx({1: within.a.corr(within.b), 2: within.a.corr(within.c)})
    others = within[["b", "c"]]
    assert ours.explained == pytest.approx(LinearRegression().fit(others, within.a).score(others, within.a))


def test_a_noisy_copy_gets_no_credit_for_a_bend_in_the_originals_returns():
    random, months, stocks = np.random.default_rng(0), 120, 1000
    original = random.normal(size=(months, stocks)).astype(np.float32)
    ranks = [
        scaled_ranks(values).ravel()
        for values in (original + random.normal(0, 0.3, original.shape).astype(np.float32), original)
    ]
    returns = 0.03 * ranks[1] ** 9 + random.normal(0, 0.02, months * stocks)
    t = {line[0]: line[2] for line in Regressions(arrays(np.column_stack(ranks), returns, months), 0, 1).slopes()}
    assert abs(t["all_and_curves"]) < 2 < 4 < abs(t["all"])
