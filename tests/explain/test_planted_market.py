"""What the manual says of the demo's explanations, on the demo's market and settings, in its last two test years."""

from datetime import date

import numpy as np
import polars as pl
import pytest
import shap

from premia_simulate import simulate_market
from premia_simulate.planted import PLANTED_PREMIA, UNPRICED_CHARACTERISTIC
from tests.markets import make_study

PLANTED = {premium.characteristic for premium in PLANTED_PREMIA}
FLEXIBLE = ("rf", "xgb", "nn1")
EXPLAINED = ("mean", "pls", *FLEXIBLE, "stack")
MONTH = date(2016, 6, 30)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    simulate_market(market := tmp_path_factory.mktemp("market"))
    study = make_study(
        tmp_path_factory.mktemp("study"),
        market,
        models=EXPLAINED,
        first_test_year=2015,
        explain={},
        portfolios={"strategies": []},
        model={"stack": {"features": True}},
    )
    study.run(progress=False)
    return study


@pytest.fixture(scope="module")
def stock(study):
    return study.table("forecasts").filter(month=MONTH)["stock"][7]


def largest(count, table, name, by):
    return set(table.top_k(count, by=by)[name])


@pytest.mark.parametrize("model", EXPLAINED)
def test_base_plus_contributions_is_the_stored_forecast(study, model):
    found = study.explain(model, None, MONTH)
    stored = study.table("forecasts").filter(model=model, month=MONTH)
    scale = stored["forecast"].abs().mean()
    np.testing.assert_allclose(found.base_values + found.values.sum(axis=1), stored["forecast"], atol=1e-5 * scale)


def test_industry_dummies_are_explained_as_one(market, tmp_path):
    study = make_study(tmp_path, market, models=["ols"], first_test_year=2016, fitting={"industry_dummies": True})
    stored = study.forecast("ols", MONTH, drivers=0, progress=False).table
    found = study.explain("ols", stored["stock"][0], MONTH)
    assert found["Industry"].values != 0
    assert found.base_values + found.values.sum() == pytest.approx(stored["forecast"][0], abs=1e-6)


@pytest.mark.parametrize("model", FLEXIBLE)
@pytest.mark.parametrize("method", ["zero", "permute"])
def test_importance_ranks_what_was_planted_first(study, model, method):
    table = study.table("importance").filter(model=model, method=method)
    assert largest(6, table.filter(kind="characteristic"), "variable", "share") == PLANTED
    assert abs(table.filter(variable=UNPRICED_CHARACTERISTIC)["share"].item()) < 0.02


@pytest.mark.parametrize("model", FLEXIBLE)
def test_shap_ranks_what_was_planted_first(study, model):
    table = study.table("shap").filter(model=model, group="all")
    assert largest(6, table.filter(level="characteristic"), "name", "mean_abs") == PLANTED
    assert table.filter(level="characteristic", name=UNPRICED_CHARACTERISTIC)["share"].item() < 0.025
    assert set(table["sampled"]) == {1200}


@pytest.mark.parametrize("model", ["xgb", "nn1"])
def test_the_premium_that_moves_with_the_term_spread_is_found(study, model):
    macro = study.table("importance").filter(model=model, method="zero", kind="macro")
    products = study.table("shap").filter(pl.col("name").str.contains("*", literal=True), model=model, group="all")
    assert largest(1, macro, "variable", "share") == {"tms"}
    assert largest(1, products, "name", "mean_abs") == {"operprof*tms"}


def test_a_linear_model_misses_the_curved_effect(study):
    table = study.table("shap").filter(model="pls", group="all", level="characteristic")
    assert PLANTED - largest(6, table, "name", "mean_abs") == {"chcsho"}


@pytest.mark.parametrize("model", FLEXIBLE)
def test_importance_shows_a_premium_of_small_stocks_more_clearly_than_shap(study, model):
    falls = study.table("importance_by_group").filter(model=model, method="zero", variable="agr")
    sizes = study.table("shap").filter(model=model, level="characteristic", name="agr")
    fall, size = dict(falls.select("group", "delta_r2").rows()), dict(sizes.select("group", "mean_abs").rows())
    assert fall["bottom"] > 0 > fall["top"]
    assert size["top"] < size["bottom"] < 3 * size["top"]


def test_python_gives_an_explanation_that_shap_can_draw(study, stock):
    explanation = study.explain("xgb", int(stock), "2016-06")
    forecast = study.table("forecasts").filter(model="xgb", stock=stock, month=MONTH)["forecast"].item()
    assert explanation.base_values + explanation.values.sum() == pytest.approx(forecast, abs=1e-8)
    assert explanation["ep"].data == study.table("panel").filter(stock=stock, month=MONTH)["ep"].item()
    labels = [
        label.get_text() for label in shap.plots.waterfall(explanation, show=False).figure.axes[0].get_yticklabels()
    ]
    assert any("mom1m" in label for label in labels)


def test_the_command_prints_a_table_and_draws_a_waterfall(study, stock, cli, tmp_path):
    picture = tmp_path / "why.svg"
    code, out, _ = cli(
        "explain", study.folder, "--model", "NN1", "--stock", stock, "--month", "2016-06", "--out", picture
    )
    forecast = study.table("forecasts").filter(model="nn1", stock=stock, month=MONTH)["forecast"].item()
    assert code == 0 and "(simulated data)" in out and "last month's return" in out
    assert out.count(f"{100 * forecast:.3f}") >= 2
    assert ">mom1m<" in picture.read_text() and "Simulated data" in picture.read_text()


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--model", "pcr", "no model 'pcr'"),
        ("--stock", "nobody", "no stock 'nobody' in 2016-06"),
        ("--month", "2010-06", "the test years are 2015"),
        ("--month", "June", "not a month"),
        ("--out", "why.txt", ".svg, .pdf or .png"),
    ],
)
def test_the_command_says_what_is_wrong(study, stock, cli, option, value, message):
    options = {"--model": "pls", "--stock": stock, "--month": "2016-06", option: value}
    code, _, error = cli("explain", study.folder, *(part for pair in options.items() for part in pair))
    assert code == 1 and message in error
