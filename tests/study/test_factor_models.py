"""The newer models through a study, and what the factor models add to it."""

import numpy as np
import polars as pl
import pytest

import premia
from premia_report.blocks import Table
from premia_report.study.content import ReportContent
from premia_report.study.sections.factor_models import factor_models
from premia_schemas.errors import FitError, InputError
from premia_schemas.result_tables import tables_of
from premia_study.settings import STAND_IN_SPLIT, new_settings, resolve_settings
from tests.markets import make_frame

OPTIONS = {
    "ipca": {"factors": [2, 2]},
    "autoencoder": {"factors": [2], "widths": [4], "epochs": 2, "seeds": 2, "l1": [1e-5, 1e-5]},
    "random_features": {"features": 20},
}
MODELS = ["fama_macbeth", "components", *OPTIONS]


@pytest.fixture(scope="module")
def result():
    columns = {"stock": "firm", "date": "period", "ret": "gain", "known_at": "month_end", "return_month": "next"}
    panel = premia.Panel.from_frame(make_frame(), **columns)
    return premia.walk_forward(panel, MODELS, first_test_year=2015, validation_years=1, model=OPTIONS, progress=False)


def test_they_pass_the_audit(result):
    assert result.audit(["2015-06"]).passed


@pytest.mark.parametrize("model", MODELS)
def test_their_explanations_add_up(result, model):
    found = result.explain(model, None, "2015-01")
    forecasts = result.table("forecasts").filter(model=model)["forecast"].head(len(found))
    np.testing.assert_allclose(found.base_values + found.values.sum(axis=1), forecasts, atol=1e-6)


@pytest.mark.parametrize("name", ["ipca", "autoencoder"])
def test_the_tables_follow_from_the_models_loadings_and_weights(result, name):
    model, rows = result.model(name, 2015), result.table("panel").filter(pl.col("month").dt.year() == 2015)
    returns = rows["excess_return"].to_numpy().reshape(12, -1)
    factors = result.table("factor_returns").filter(model=name)["excess_return"].to_numpy().reshape(12, 2)
    np.testing.assert_allclose(model.factor_returns(result.panel).loc["2015"], factors)
    explained = np.einsum("msk,mk->ms", model.loadings(rows).reshape(12, -1, 2), factors)
    earned = (model.tangency_weights(rows.reverse())[::-1].reshape(12, -1) * returns).sum(axis=1)
    np.testing.assert_allclose(result.table("tangency").filter(model=name)["excess_return"], earned, atol=1e-7)
    summary = result.table("factor_summary").row(by_predicate=pl.col("model") == name, named=True)
    assert summary["total_r2"] == pytest.approx(100 * (1 - np.sum((returns - explained) ** 2) / np.sum(returns**2)))
    assert summary["tangency_sharpe"] == pytest.approx(12**0.5 * earned.mean() / earned.std(ddof=1), abs=1e-4)
    assert model.total_r2(result.panel) > 0


def test_ipcas_loadings_are_the_characteristics_times_the_table(result):
    gamma = result.table("factor_loadings").filter(model="ipca")["slope"].to_numpy().reshape(2, -1).T
    rows = result.table("panel").tail(50)
    by_hand = rows.select(result.panel.features).to_numpy() @ gamma[:-1] + gamma[-1]
    np.testing.assert_allclose(result.model("ipca", 2015).loadings(rows), by_hand)


def test_the_report_shows_each_factor(result):
    tables = {name: result.table(name) for name in ("r2", *tables_of("factor_models"))}
    blocks = factor_models(ReportContent("", "", tables, [], 0, [], "", {}))
    assert [block.height for block in blocks if isinstance(block, Table)] == [2, 4]


def test_a_factor_model_says_what_it_lacks(result):
    with pytest.raises(FitError, match="not been fitted"):
        premia.models.IPCA().factor_returns(result.panel)
    with pytest.raises(InputError, match="takes a Panel"):
        result.model("ipca", 2015).total_r2(result.table("panel"))


def test_the_autoencoder_papers_simulation_is_printed_beside_its_figures(tmp_path, cli):
    status, output, _ = cli("montecarlo", tmp_path, "--paper", "autoencoder", "--models", "ipca", "--repetitions", 2)
    assert status == 0
    assert all(part in output for part in ("simulated", "40.700", "11.900", "oracle"))
    assert "Choose from ipca, ca1" in cli("montecarlo", tmp_path, "--paper", "autoencoder", "--models", "pls")[2]


def test_only_a_new_thesis_study_gets_the_options_that_a_stored_one_lacks():
    new, stored = new_settings({"preset": "thesis"}, None, None), {"preset": "thesis", "split": STAND_IN_SPLIT}
    assert [settings.model["rf"]["search"] for settings in (new, resolve_settings(stored))] == ["tpe", "grid"]
