import numpy as np
import pandas as pd
import pytest
from linearmodels import FamaMacBeth

from premia_evaluation.fama_macbeth import fama_macbeth
from premia_features.design import PanelArrays
from tests.evaluation.frames import cell

MONTHS, NAMES = 120, ["a", "b", "c"]


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    month = np.repeat(np.arange(MONTHS), random.integers(20, 60, MONTHS))
    features = (random.normal(size=(len(month), 3)) + random.normal(size=(len(month), 1))).astype(np.float32)
    returns = 0.01 * features[:, 0] + random.normal(0, 0.05, MONTHS)[month] + random.normal(0, 0.1, len(month))
    frame = pd.DataFrame(features, columns=NAMES).assign(ret=returns, month=month, one=1.0)
    return frame.assign(stock=frame.groupby("month").cumcount())


def ours(rows, names=NAMES):
    stocks = rows.groupby("month").size().to_numpy()
    arrays = rows[names].to_numpy(np.float32), rows.ret.to_numpy(), stocks, np.empty((len(stocks), 0))
    return fama_macbeth(PanelArrays.of(*arrays, names=tuple(names)), horizon=1)


def theirs(rows, names):
    rows = rows.set_index(["stock", "month"]).astype(float)
    return FamaMacBeth(rows.ret, rows[["one", *names]]).fit(cov_type="kernel", bandwidth=4, debiased=False)


def test_equals_linearmodels_alone_and_together(rows):
    for feature, controls, slope, t, _, months in ours(rows).rows():
        fit = theirs(rows, NAMES if controls == "all" else [feature])
        assert (slope, t) == pytest.approx((fit.params[feature], fit.tstats[feature]))
        assert months == MONTHS


def test_a_feature_has_no_slope_in_months_that_lack_it_and_the_others_keep_theirs(rows):
    rows.loc[rows.month < 20, "c"] = 0
    table = ours(rows).filter(controls="all")
    early, late = theirs(rows[rows.month < 20], ["a", "b"]), theirs(rows[rows.month >= 20], NAMES)
    assert table["months"].to_list() == [120, 120, 100]
    assert cell(table, "slope", feature="c") == pytest.approx(late.params["c"])
    assert cell(table, "slope", feature="a") == pytest.approx((20 * early.params["a"] + 100 * late.params["a"]) / 120)


def test_exact_copies_have_no_slope_beside_each_other(rows):
    table = ours(rows.assign(copy=-rows.a), [*NAMES, "copy"]).filter(controls="all")
    assert table.filter(months=0)["feature"].to_list() == ["a", "copy"]
    assert cell(table, "slope", feature="b") == pytest.approx(theirs(rows, NAMES).params["b"])
