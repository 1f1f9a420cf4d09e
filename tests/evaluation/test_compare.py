import polars as pl
import pytest

from premia_evaluation import compare, evaluate
from premia_schemas.errors import PremiaError
from tests.evaluation.frames import MODELS, cell, market

YEAR = pl.col("month").dt.year()


@pytest.fixture
def study():
    return market(72).with_columns(pls="noise")


def test_equals_evaluating_both_forecasts_on_the_common_rows(study):
    a, b = study.filter(YEAR < 1992), study.filter(YEAR > 1987).with_columns(pls="good").reverse()
    constant, pls = compare(a, b, ["mean", "pls"]).to_dicts()
    tables = evaluate(study.filter(YEAR.is_between(1988, 1991)), ["noise", "good", "mean"], False)
    r2, test = tables["r2"].filter(group="all"), tables["dm"].row(0, named=True)
    assert test["statistic"] > 0
    assert pls == {
        "model": "pls",
        "rows": r2["rows"][0],
        "r2_a": cell(r2, "r2", model="noise"),
        "r2_b": cell(r2, "r2", model="good"),
        "statistic": test["statistic"],
        "p": test["p"],
        "p_holm": 2 * test["p"],
    }
    assert (constant["statistic"], constant["p"]) == (0, 1)


def test_swapping_the_studies_flips_the_sign_even_when_their_returns_differ_by_rounding(study):
    other = study.with_columns(pl.col("excess_return").round(4), pls="good")
    forward, backward = compare(study, other, ["pls"]), compare(other, study, ["pls"])
    assert forward["statistic"].item() == -backward["statistic"].item() > 0


def test_a_row_needs_a_return_in_both_studies(study):
    other = study.with_columns(excess_return=pl.when(YEAR == 1990).then("excess_return"))
    assert compare(study, other, ["pls"])["rows"].item() == other["excess_return"].count()


def test_refuses_studies_that_share_no_scored_row(study):
    with pytest.raises(PremiaError, match="share no scored row"):
        compare(study.filter(YEAR < 1990), study.filter(YEAR >= 1990), MODELS)


def test_refuses_raw_returns_against_excess_returns(study):
    with pytest.raises(PremiaError, match=r"disagree on the returns.*For stock s\d+ in 19"):
        compare(study, study.with_columns(pl.col("excess_return") + 0.003), MODELS)


def test_names_the_study_that_lacks_a_model(study):
    with pytest.raises(PremiaError, match="second study has no forecasts from pls"):
        compare(study, study.drop("pls"), ["pls"])
