import json

import polars as pl
import pytest

from premia_schemas.registry import CHARACTERISTICS
from premia_simulate import MarketShape
from tests.markets import SMALL_BUDGETS, make_market, make_study, month_of, rewrite, set_setting

FITTING = {"refit": True, "target": "demeaned", "industry_dummies": True}


@pytest.fixture
def blended(market, tmp_path):
    return make_study(tmp_path, market, models=["blend", "lasso", "rf", "average"], fitting=FITTING)


def test_ensembles_are_their_weighted_members_and_are_refitted_with_them(blended):
    summary = blended.run(["blend"], [2015], progress=False)
    assert set(summary.fitted) == {(model, 2015) for model in ("mean", "blend", "lasso", "rf")}
    blended.run(progress=False)
    forecasts = blended.table("forecasts").pivot("model", index=["stock", "month"], values="forecast")
    assert forecasts["average"].to_list() == pytest.approx(((forecasts["lasso"] + forecasts["rf"]) / 2).to_list())
    fits = blended.table("fits").filter(test_year=2015)
    weights = json.loads(fits.filter(model="blend")["settings"].item())["weights"]
    year = forecasts.filter(pl.col("month").dt.year() == 2015)
    assert year["blend"].to_list() == pytest.approx(sum(year[name] * weights[name] for name in weights).to_list())
    assert fits.filter(model="blend")["validation_mse"].item() <= fits["validation_mse"].min() + 1e-12
    set_setting(blended, "trees = 5", "trees = 6")
    assert {model for model, _ in blended.run(progress=False).fitted} == {"rf", "blend", "average"}


def test_the_audit_passes_with_refits_dummies_and_ensembles(blended):
    audit = blended.audit(progress=False)
    assert audit.passed
    assert audit.table.filter(part="blend forecasts")["later_moved"].all()


@pytest.mark.parametrize(("dummies", "refitted"), [(False, set()), (True, {2015, 2016})])
def test_revised_industries_refit_only_a_study_that_uses_them(market, tmp_path, dummies, refitted):
    study = make_study(tmp_path, market, fitting={"industry_dummies": dummies})
    study.run(progress=False)
    rewrite(
        study.folder / "inputs/datashare.csv",
        lambda rows: rows.with_columns(sic2=pl.when(month_of(rows) == 201406).then(pl.lit("77")).otherwise("sic2")),
    )
    assert {year for _, year in study.run(progress=False).fitted} == refitted


def test_the_gkx_preset_runs_all_its_models_on_all_94_characteristics(tmp_path):
    market = make_market(tmp_path / "market", MarketShape(years=6, stocks=80, characteristics=tuple(CHARACTERISTICS)))
    budgets = {f"nn{layers}": {"seeds": 2, "epochs": 1} for layers in range(1, 6)}
    budgets |= {"rf": SMALL_BUDGETS["rf"], "gbrt_h": {"trees": 5}, "glm_h": {"penalties": 4}}
    study = make_study(tmp_path / "study", market, models=None, preset="gkx", model=budgets)
    r2 = study.run(years=[2016], progress=False).r2.filter(group="all")
    assert len(r2) == 14
    assert r2["r2"].is_finite().all()
    assert len(study.table("features")) == 94


def test_init_leaves_out_a_model_whose_characteristics_are_missing(market, tmp_path, cli):
    status, output, errors = cli("init", tmp_path, market / "datashare.csv", "--preset", "gkx")
    assert (status, "ols3_h" in output) == (0, False)
    assert "Left out the model ols3_h, which needs bm." in errors
