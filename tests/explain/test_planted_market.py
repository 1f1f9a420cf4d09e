"""One study of a simulated market whose premia are strong enough to be learnt from a few years."""

from datetime import date

import numpy as np
import polars as pl
import pytest
import shap

from premia_simulate import MarketShape
from premia_simulate.planted import PLANTED_PREMIA, UNPRICED_CHARACTERISTIC
from tests.markets import make_market, make_study

# Size decides which stocks earn one of them.
PLANTED = {"mvel1", *(premium.characteristic for premium in PLANTED_PREMIA)}
FLEXIBLE = ("xgb", "nn1")
EXPLAINED = ("mean", "pls", *FLEXIBLE, "stack")
MONTH = date(2016, 6, 30)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    names = tuple(sorted({*PLANTED, UNPRICED_CHARACTERISTIC, "turn", "sp"}))
    market = make_market(tmp_path_factory.mktemp("strong"), MarketShape(14, 500, names, premium_scale=4))
    study = make_study(
        tmp_path_factory.mktemp("study"),
        market,
        models=(*EXPLAINED, "rank_average"),
        first_test_year=2015,
        validation_years=2,
        explain={},
        features={"leak_threshold": 0.5},
        fitting={"industry_dummies": True},
        model={
            "xgb": {"trials": 1, "trees": 100, "depth": [3, 3], "gamma": [0, 0], "alpha": [0, 0]},
            "nn1": {"trials": 1, "epochs": 20, "units": [32, 32], "rate": [3e-3, 3e-3], "l1": [1e-4, 1e-4]},
            "stack": {"features": True},
        },
    )
    study.run(progress=False)
    return study


@pytest.fixture(scope="module")
def stock(study):
    return study.table("forecasts").filter(month=MONTH)["stock"][7]


def ranked(table, name, by):
    return table.sort(by, descending=True)[name].to_list()


@pytest.mark.parametrize("model", EXPLAINED)
def test_base_plus_contributions_is_the_stored_forecast(study, model):
    found = study.explain(model, None, MONTH)
    stored = study.table("forecasts").filter(model=model, month=MONTH)
    scale = stored["forecast"].abs().mean()
    assert "Industry" in found.feature_names
    np.testing.assert_allclose(found.base_values + found.values.sum(axis=1), stored["forecast"], atol=1e-5 * scale)


@pytest.mark.parametrize("model", FLEXIBLE)
@pytest.mark.parametrize("method", ["zero", "permute"])
def test_importance_finds_what_was_planted(study, model, method):
    table = study.table("importance").filter(model=model, method=method)
    assert set(ranked(table.filter(kind="characteristic"), "variable", "share")[:7]) == PLANTED
    assert ranked(table.filter(kind="macro"), "variable", "share")[0] == "tms"
    assert abs(table.filter(variable=UNPRICED_CHARACTERISTIC)["share"].item()) < 0.01


@pytest.mark.parametrize("model", FLEXIBLE)
def test_shap_finds_what_was_planted(study, model):
    table = study.table("shap").filter(model=model, group="all")
    assert set(ranked(table.filter(level="characteristic"), "name", "mean_abs")[:7]) == PLANTED
    assert ranked(table.filter(pl.col("name").str.contains("*", literal=True)), "name", "mean_abs")[0] == "operprof*tms"
    assert table.filter(level="characteristic", name=UNPRICED_CHARACTERISTIC)["share"].item() < 0.025
    assert set(table["sampled"]) == {1200}


@pytest.mark.parametrize("model", FLEXIBLE)
def test_a_premium_of_small_stocks_shows_in_the_bottom_group(study, model):
    sizes = study.table("shap").filter(model=model, level="characteristic", name="agr").select("group", "mean_abs")
    falls = study.table("importance_by_group").filter(model=model, method="zero", variable="agr")
    for by_group in (dict(sizes.rows()), dict(falls.select("group", "delta_r2").rows())):
        assert by_group["bottom"] > 2 * abs(by_group["top"])


def test_the_report_answers_the_question_about_size_and_says_what_it_leaves_out(study):
    page = study.report_path.read_text()
    (answer,) = (line for line in page.splitlines() if "By share of zero-out importance" in line)
    assert "investment" in answer.partition("than for small, and")[2]
    assert "Not explained" not in page and "seeded sample of 1,200 stock-months" in page


def test_every_picture_is_drawn_and_names_meanings_on_hover(study, chromium):
    page, complaints = chromium.new_page(), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.goto(study.report_path.as_uri())
    page.wait_for_selector("body[data-charts=drawn]", timeout=120_000)
    section = page.locator("#explanations")
    assert not complaints and section.locator(".chart svg").count() == section.locator(".chart").count() > 30
    section.locator(".chart .mark-rect.role-mark path[aria-label*=mom1m]").first.hover()
    assert "last month's return" in page.locator("#vg-tooltip-element").inner_text()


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
        ("--model", "rf", "no model 'rf'"),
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
