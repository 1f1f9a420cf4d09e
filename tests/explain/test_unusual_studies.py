"""The steps themselves, without Dagster, on studies that lack something."""

import polars as pl
import pytest

from premia.folder.workspace import Workspace
from premia.steps.forecasts import forecast_steps
from premia.steps.results import ANALYSES, YEARLY_ANALYSES, analysed_results
from premia_report.blocks import Figure
from premia_report.study.sections.explanations import explanations
from premia_schemas.errors import StoreError
from tests.markets import FILES, make_study, month_of, rewrite, set_setting


def explain(study, years=(2015, 2016)):
    """The pooled artefact, the section's figure titles, and the rest of its text."""
    workspace = Workspace(study.folder)
    for step in forecast_steps(workspace.lineup).values():
        for year in years:
            step.ensure(workspace, year)
    analyses = {name: step.ensure(workspace) for name, step in ANALYSES.items()}
    pooled = analyses["explanations"]
    blocks = list(explanations(analysed_results(workspace, list(analyses.values())).report_content()))
    titles = [block.title for block in blocks if isinstance(block, Figure)]
    return pooled, titles, str([block for block in blocks if not isinstance(block, Figure)])


def test_adding_a_model_explains_only_that_model(tmp_path, market):
    study = make_study(tmp_path, market, explain={"pictured": ["mean"]})
    before, _, text = explain(study)
    assert "pictured names mean" in text
    stored = {path: path.stat().st_mtime_ns for path in (tmp_path / "store").glob("[is]*_*/*/*/*")}
    set_setting(study, '"pls"]', '"pls", "pcr"]')
    after, _, _ = explain(study)
    now = {path: path.stat().st_mtime_ns for path in (tmp_path / "store").glob("[is]*_*/*/*/*")}
    assert stored and stored.items() <= now.items()
    assert {path.parts[-4] for path in now.keys() - stored.keys()} == {"importance_pcr", "shap_pcr"}
    assert after.table("shap").filter(pl.col("model") != "pcr").equals(before.table("shap"))


def test_switched_off_it_stores_nothing_and_one_stock_can_still_be_explained(tmp_path, market):
    study = make_study(tmp_path, market)
    pooled, _, text = explain(study)
    assert not pooled.files and "switched off" in text
    with pytest.raises(StoreError, match="switched off"):
        study.table("shap")
    stock = study.table("panel")["stock"][-1]
    assert len(study.explain("pls", stock, "2016-12").values) == 20
    with pytest.raises(StoreError, match="no up-to-date forecasts for 2013"):
        study.explain("pls", stock, "2013-12")


def test_the_constant_alone_has_nothing_to_show(tmp_path, market):
    pooled, titles, text = explain(make_study(tmp_path, market, models=("mean",), explain={}))
    assert not titles and "one number for all stocks" in text
    assert set(pooled.table("importance").select("delta_r2", "share").rows()) == {(0, None)}


def test_without_macro_or_market_caps(tmp_path, market):
    cut = tmp_path / "market"
    cut.mkdir()
    for name, dropped in zip(FILES, (["mvel1"], ["PRC", "SHROUT"]), strict=False):
        pl.read_csv(market / name, infer_schema=False).drop(dropped).write_csv(cut / name)
    pooled, _, text = explain(make_study(tmp_path / "study", cut, FILES[:2], models=("ols",), explain={}))
    assert set(pooled.table("shap")["group"]) == {"all"} and set(pooled.table("importance")["kind"]) == {
        "characteristic"
    }
    assert "needs market caps" in text and "need macro variables" in text and "need the characteristic mvel1" in text


def test_a_year_without_returns_has_shap_values_and_no_importance(tmp_path, market):
    study = make_study(tmp_path, market, models=("ols",), explain={})
    rewrite(tmp_path / "inputs" / "crsp.csv", lambda rows: rows.filter(month_of(rows) < 201601))
    pooled, titles, text = explain(study, [2016])
    assert pooled.table("importance").is_empty() and "rows that have returns" in text
    assert "SHAP values row by row" in titles and "shap_extremes" not in pooled.tables


def test_on_its_own_rows_least_squares_gains_from_every_characteristic(tmp_path, market):
    settings = {"explain": {"importance_on": "training"}, "features": {"horizon": 12, "characteristics": ["ep", "sp"]}}
    study = make_study(tmp_path, market, models=("ols",), first_test_year=2014, validation_years=2, **settings)
    # Three training years less the eleven months that reach beyond them: 24 of these 25 months are taken.
    pooled, _, text = explain(study, [2014])
    assert pooled.table("importance").filter(model="ols", kind="characteristic")["delta_r2"].min() > 0
    assert "each fit's own years" in text


def test_macro_months_that_an_annual_fit_never_saw_still_make_importance_stale(tmp_path, market):
    study = make_study(tmp_path, market, explain={}, features={"horizon": 12, "characteristics": ["ep"]})

    def key():
        workspace = Workspace(study.folder)
        forecast_steps(workspace.lineup)["pls"].ensure(workspace, 2015)
        return YEARLY_ANALYSES["importance"].key(workspace, 2015)

    before = key()
    revised = pl.when(pl.col("yyyymm") == "201406").then(pl.lit("0.5")).otherwise("svar")
    rewrite(tmp_path / "inputs" / "goyal.csv", lambda rows: rows.with_columns(svar=revised))
    assert key()["data:2014"] != before["data:2014"]
