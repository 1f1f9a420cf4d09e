import shutil

import numpy as np
import polars as pl
import pytest
from scipy.stats import rankdata

from premia import Study
from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia.steps.forecasts import forecast_steps
from premia_models.registry import ENSEMBLES
from premia_schemas.errors import SettingsError
from tests.markets import SMALL_BUDGETS, make_study, month_of, rewrite

MEMBERS = ["ols", "ridge", "rf"]
OPTIONS = {
    "rf": SMALL_BUDGETS["rf"],
    "average": {"weights": {"ols": 3, "rf": 1}},
    "stack": {"features": True},
    "distil": {"rows": 40_000, "epochs": 12},
}


@pytest.fixture(scope="module")
def combined(market, tmp_path_factory):
    folder, fitting = tmp_path_factory.mktemp("combined"), {"refit": True, "target": "demeaned"}
    study = make_study(
        folder, market, models=[*MEMBERS, *ENSEMBLES], model=OPTIONS, fitting=fitting, first_test_year=2015
    )
    study.run(progress=False)
    return study


@pytest.fixture(scope="module")
def rows(combined):
    return combined.table("forecasts").pivot("model", index=["stock", "month", "excess_return"], values="forecast")


def test_every_ensemble_is_scored_and_tested_like_any_model(combined):
    assert set(ENSEMBLES) <= set(combined.table("r2").drop_nulls("r2")["model"])
    assert set(ENSEMBLES) <= set(combined.table("dm").drop_nulls("p")["model_b"])


def test_blend_and_stack_come_near_the_best_member_though_one_is_bad(combined):
    r2 = dict(combined.table("r2").filter(group="all").select("model", "r2").rows())
    worst, _, best = sorted(r2[member] for member in MEMBERS)
    assert min(r2["blend"], r2["stack"]) > best - (best - worst) / 10


def test_the_users_weights_are_used(rows):
    np.testing.assert_allclose(rows["average"], 0.75 * rows["ols"] + 0.25 * rows["rf"])


def test_changing_a_years_returns_changes_no_ensemble_forecast_for_it(combined, rows, tmp_path):
    folder = shutil.copytree(combined.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("store"))
    flipped = (-0.1 * pl.col("RET").cast(pl.Float64, strict=False)).cast(pl.String)
    rewrite(
        folder / "inputs/crsp.csv",
        lambda crsp: crsp.with_columns(RET=pl.when(month_of(crsp) // 100 == 2015).then(flipped).otherwise("RET")),
    )
    study, before = Study(folder), rows.filter(pl.col("month").dt.year() == 2015)
    study.build_features(progress=False)
    workspace = Workspace(folder)
    returns = FEATURES.panel(workspace).rows("panel", [2015])["excess_return"]
    assert returns.ne_missing(before["excess_return"]).mean() > 0.9
    for name, step in forecast_steps(workspace.lineup).items():
        assert step.ensure(workspace, 2015).table("forecasts")["forecast"].equals(before[name]), name


@pytest.mark.parametrize("name", ENSEMBLES)
def test_every_ensemble_is_explained_and_only_ranks_and_votes_leave_a_part_unattributed(combined, rows, name):
    found, month = combined.explain(name, None, "2016-03"), rows.filter(pl.col("month") == pl.date(2016, 3, 31))
    np.testing.assert_allclose(found.base_values + found.values.sum(axis=1), month[name], atol=1e-6)
    assert ("Unattributed" in found.feature_names) == (name in ("rank_average", "vote", "overrule"))
    panel = combined.table("panel").filter(pl.col("month") == pl.date(2016, 3, 31))
    np.testing.assert_allclose(combined.model(name, 2016).predict(panel), month[name], atol=1e-7)


def test_hit_rates_equal_a_plain_loop(combined, rows):
    def side(values):
        return np.sign(rankdata(values) - (len(values) + 1) / 2)

    for model, rate in combined.table("hit_rates").select("model", "hit_rate").rows():
        by_month = []
        for month in rows.partition_by("month"):
            known = month["excess_return"].is_not_null().to_numpy()
            agreement = side(month[model])[known] * side(month["excess_return"].drop_nulls())
            by_month.append(np.mean(agreement > 0) + np.mean(agreement == 0) / 2)
        assert rate == pytest.approx(100 * np.mean(by_month))


def test_correlations_equal_polars(combined, rows):
    scored, returns = rows.drop_nulls("excess_return"), pl.col("excess_return")
    gains = scored.group_by("month").agg(
        ((returns - pl.col("mean")) ** 2 - (returns - pl.col(model)) ** 2).mean().alias(model) for model in MEMBERS
    )
    views = scored.select(pl.col(MEMBERS) - pl.col(MEMBERS).mean().over("month"))
    errors = scored.select((returns - pl.col(model)).alias(model) for model in MEMBERS)
    table = combined.table("model_correlations")
    assert len(table) == 3
    for a, b, *found in table.rows():
        assert found == pytest.approx([frame.select(pl.corr(a, b)).item() for frame in (errors, views, gains)])


def test_the_student_follows_its_teacher_out_of_sample(combined, rows):
    by_year = rows.group_by(pl.col("month").dt.year()).agg(pl.corr("average", "distil")).sort("month")
    correlations = combined.table("distillation")["correlation"]
    assert correlations.to_list() == pytest.approx(by_year["average"].to_list())
    assert correlations.min() > 0.8


def test_the_report_shows_correlations_weights_hit_rates_and_fidelity(combined):
    page = combined.report_path.read_text(encoding="utf-8")
    titles = ("How alike the models are", "Weights of stack by test year", "Hit rates", "distil against its teacher")
    assert [title for title in titles if title not in page] == []


def test_a_teacher_is_added_and_a_weight_for_a_stranger_is_refused(market, tmp_path):
    study = make_study(tmp_path / "a", market, models=["pls", "distil"], model={"distil": {"teacher": "blend"}})
    assert Workspace(study.folder).settings.models == ("mean", "pls", "distil", "blend")
    with pytest.raises(SettingsError, match=r"model\.average\.weights: There is a weight for 'rf'"):
        make_study(tmp_path / "b", market, models=["pls", "average"], model={"average": {"weights": {"rf": 1}}})
