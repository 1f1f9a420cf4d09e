import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from sklearn.cross_decomposition import PLSRegression

from premia_schemas.registry import THESIS_CHARACTERISTICS
from premia_simulate import PLANTED_PREMIA, UNPRICED_CHARACTERISTIC, MarketShape, simulate_market
from tests.simulate.reading import read_panel

TRUTH = "expected_excess_return"


def rank(name):
    column = pl.col(name)
    return (column.rank().over("month") * 2 / (column.count().over("month") + 1) - 1).fill_null(0)


def monthly_correlation(panel, first, second):
    pairs = panel.select("month", first=first, second=second).drop_nulls()
    return pairs.group_by("month").agg(pl.corr("first", "second", method="spearman"))["first"].mean()


def r2(returns, forecasts):
    return 100 * (1 - ((returns - forecasts) ** 2).sum() / (returns**2).sum())


def test_characteristics_agree_with_crsp(panel):
    assert panel["mom1m"].equals(panel["last_ret"])
    np.testing.assert_allclose(panel["mvel1"], panel["last_cap"], rtol=1e-12)
    assert panel["sic2"].equals(panel["SICCD"] // 100)


@pytest.mark.parametrize(("name", "months"), [("mom6m", 5), ("mom12m", 11)])
def test_momentum_compounds_past_returns(panel, name, months):
    compounded = pl.col("RET").log1p().rolling_sum(months).shift(2).over("stock").exp() - 1
    rows = panel.select(name, compounded).drop_nulls("RET")
    assert rows.height > 100_000
    np.testing.assert_allclose(rows[name], rows["RET"], atol=1e-9)


@pytest.mark.parametrize("name", ["retvol", "maxret", "std_turn"])
def test_volatility_tracks_last_month_better_than_this_one(panel, name):
    last, this = (monthly_correlation(panel, name, pl.col(ret).abs()) for ret in ("last_ret", "RET"))
    assert last > this + 0.05


def test_no_characteristic_comes_near_the_leak_check(panel):
    assert max(abs(monthly_correlation(panel, name, "excess")) for name in THESIS_CHARACTERISTICS) < 0.1


def test_returns_are_fat_tailed_and_never_below_a_total_loss(panel):
    assert panel["RET"].kurtosis() > 3
    assert panel.select(pl.min_horizontal("RET", "DLRET", pl.col("excess") + pl.col("rf")).min()).item() >= -1


def test_characteristics_are_persistent_correlated_skewed_and_sometimes_missing(panel):
    assert monthly_correlation(panel, "ep", pl.col("ep").shift(12).over("stock")) > 0.5
    assert monthly_correlation(panel, "ep", "sp") > 0.2
    assert panel["sp"].skew() > 2
    assert 0.3 < panel["rd_mve"].is_null().mean() < 0.7


def test_the_truth_is_the_planted_premia_of_what_a_study_sees(panel):
    spread = (pl.col("tms") - 0.018) / 0.011
    exposures = {
        "linear": lambda c: c,
        "quadratic": lambda c: c**2 - 1 / 3,
        "macro": lambda c: c * spread,
        "small_stocks": lambda c: c * (rank("mvel1") < 0),
    }
    planted = sum(exposures[each.kind](rank(each.characteristic)) * each.slope for each in PLANTED_PREMIA)
    np.testing.assert_allclose(panel.select(0.006 + planted).to_series(), panel[TRUTH], atol=1e-12)
    assert {premium.kind for premium in PLANTED_PREMIA} == set(exposures)
    assert abs(monthly_correlation(panel, UNPRICED_CHARACTERISTIC, TRUTH)) < 0.04


def test_the_truth_is_the_conditional_mean_delistings_included(tmp_path):
    shape = MarketShape(25, 1500, ("mvel1",), industries=74, market_volatility=0.001)
    simulate_market(tmp_path, shape)
    rows = read_panel(tmp_path).with_columns(size=rank("mvel1")).drop_nulls("excess")
    surprise = (rows["excess"] - rows[TRUTH]).to_numpy()
    months = rows["DATE"].cast(int).to_numpy()
    known = sm.add_constant(rows.select(TRUTH, "size").to_numpy())
    fit = sm.OLS(surprise, known).fit(cov_type="cluster", cov_kwds={"groups": months})
    assert np.abs(fit.tvalues).max() < 3
    # Small enough to notice if delistings, which cost 0.12% a month, were forgotten.
    assert fit.bse[0] < 0.00035


def test_eight_years_recover_the_signal(panel):
    rows = panel.with_columns(rank(name) for name in THESIS_CHARACTERISTICS).drop_nulls("excess")
    train, test = (rows.filter(pl.col("month").dt.year().is_between(*y)) for y in ((1997, 2004), (2005, 2016)))
    pls = PLSRegression(3).fit(train.select(THESIS_CHARACTERISTICS).to_numpy(), train["excess"].to_numpy())
    returns = test["excess"].to_numpy()
    oracle = r2(returns, test[TRUTH].to_numpy())
    fitted = r2(returns, pls.predict(test.select(THESIS_CHARACTERISTICS).to_numpy()))
    assert 2 < oracle < 3.2
    assert r2(returns, train["excess"].mean()) + 0.8 < fitted < oracle
