from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier

from premia_features.industry_fill.neighbours import NeighbourVote
from premia_schemas.errors import SettingsError
from tests.features.tables import build, month_ends, write

CODES = np.array([10, 35, 60])
HIDDEN = range(0, 60, 7)


@pytest.mark.parametrize("votes", ["uniform", "distance"])
def test_the_vote_equals_scikit_learn(votes):
    random = np.random.default_rng(0)
    # Two classes and five voters cannot tie.
    known, labels, asked = random.normal(size=(200, 4)), random.integers(2, size=200), random.normal(size=(80, 4))
    winners, shares = NeighbourVote(5, votes).vote(known, labels, asked)
    outside = KNeighborsClassifier(5, weights=votes).fit(known, labels)
    assert (winners == outside.predict(asked)).all()
    assert shares == pytest.approx(outside.predict_proba(asked).max(axis=1))


@given(st.permutations(range(4)))
def test_a_tie_goes_to_the_nearest_whatever_its_code(codes):
    winners, shares = NeighbourVote(4).vote(np.arange(1.0, 5)[:, None], np.array(codes), np.zeros((1, 1)))
    assert (winners[0], shares[0]) == (codes[0], 0.25)


def test_a_firm_is_held_out_whole():
    random = np.random.default_rng(0)
    firm = np.repeat(np.arange(100), 8)
    points, labels = random.normal(size=(100, 5))[firm], random.integers(4, size=100)[firm]
    by_row, by_firm = (
        NeighbourVote().trial(points, labels, owners, folds=5, most_rows=800, seed=0)
        for owners in (np.arange(800), firm)
    )
    assert by_row.held_out == by_firm.held_out == 800
    assert by_row.right > 750
    assert by_firm.right < 320


def market(folder, change=lambda rows: rows, **features):
    """Three industries that `ep` and `lev` tell apart. `indmom` points to the wrong one for the hidden stocks."""
    random = np.random.default_rng(0)
    rows = [
        {
            "permno": 100 + stock,
            "DATE": f"{month:%Y%m%d}",
            "ep": stock % 3 + random.random() / 2,
            "lev": -(stock % 3) + random.random() / 2,
            "indmom": (stock + (stock in HIDDEN)) % 3,
            "sic2": None if stock in HIDDEN else int(CODES[stock % 3]),
            "ret": random.normal(0, 0.05),
        }
        for month in month_ends(date(2000, 11, 1), 4)
        for stock in range(60)
    ]
    file = write(folder, "datashare.csv", change(pl.DataFrame(rows)))
    return build([file], features={"fill_industries": True, "leak_threshold": 1} | features)


def test_missing_codes_are_filled_flagged_and_scored(tmp_path):
    built = market(tmp_path)
    stock = built.panel["stock"].cast(int).to_numpy() - 100
    assert (built.panel["industry"].to_numpy() == CODES[stock % 3]).all()
    assert (built.panel["industry_filled"].to_numpy() == np.isin(stock, HIDDEN)).all()
    assert built.industry_fill.select("stocks", "missing", "filled", "held_out", "right").unique().rows() == [
        (60, 9, 9, 11, 11)
    ]
    assert (built.industry_fill["right_by_commonest"] < 6).all()


def test_nothing_is_filled_unless_asked(tmp_path):
    built = market(tmp_path, fill_industries=False)
    assert built.panel["industry"].null_count() == 4 * len(HIDDEN)
    assert "industry_filled" not in built.panel.columns
    assert built.industry_fill.is_empty()


def test_only_the_month_itself_votes(tmp_path):
    def others_renamed(rows):
        return rows.with_columns(pl.col("sic2") + (pl.col("DATE") != "20001231"))

    before, after = market(tmp_path).panel, market(tmp_path, others_renamed).panel
    assert set(before["month"].filter(before["industry"] != after["industry"])) == set(before["month"]) - {
        date(2000, 12, 31)
    }


def test_a_stock_with_no_values_and_a_month_with_no_codes_stay_missing(tmp_path):
    def emptied(rows):
        return rows.with_columns(
            pl.when(pl.col("permno") != 100).then(pl.col("ep", "lev")),
            pl.when(pl.col("DATE") > "20001130").then("sic2"),
        )

    built = market(tmp_path, emptied)
    assert built.industry_fill.select("missing", "filled").rows() == [(60, 0), (9, 8), (9, 8), (9, 8)]
    assert built.panel.filter(stock="100")["industry"].count() == 0


@pytest.mark.parametrize(("without", "cause"), [(["ep", "LEV"], "needs a characteristic"), (["tone"], "names tone")])
def test_there_must_be_something_to_compare(tmp_path, without, cause):
    with pytest.raises(SettingsError, match=cause):
        market(tmp_path, fill_without=without)
