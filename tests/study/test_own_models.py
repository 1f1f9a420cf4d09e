import shutil
import warnings
from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, Ridge

from premia import Study
from premia.folder.own_models import OwnModel
from premia.folder.workspace import Workspace
from premia.steps.forecasts import forecast_steps
from premia.ui.server import serve
from premia_schemas.errors import FitError, InputError, LeakError, PartialResultsWarning, SettingsError
from premia_sources.forecasts import read_forecasts
from premia_study.settings import check_model_name
from tests.markets import make_study, month_of, rewrite, set_setting
from tests.report.browser import OVERFLOW, PHONE, draw, offline_page

KEYS = ["stock", "month"]
YEARS = [2013, 2014, 2015, 2016]
FEW = {"characteristics": ["mom1m", "mom12m", "mvel1"], "macro": ["dp"]}


@pytest.fixture(scope="module")
def extended(market, tmp_path_factory):
    """With a twin of ols from scikit-learn, and a file that holds pls's forecasts for the test years."""
    models, fitting = ["ols", "pls", "average", "blend"], {"refit": True, "target": "demeaned"}
    study = make_study(tmp_path_factory.mktemp("own"), market, models=models, fitting=fitting, features=FEW)
    pl.concat(made(study, "pls", year).table("forecasts") for year in YEARS).write_csv(study.folder / "theirs.csv")
    study.add_model("twin", LinearRegression(), progress=False)
    study.add_forecasts("theirs", study.folder / "theirs.csv", ensembles=True, progress=False)
    study.run(progress=False)
    return study


@pytest.fixture
def copy(extended, tmp_path):
    return Study(shutil.copytree(extended.folder, tmp_path / "copy"))


def made(study, model, year):
    """One year's forecasts, without the cost of a whole run."""
    workspace = Workspace(study.folder)
    return forecast_steps(workspace.lineup)[model].ensure(workspace, year)


def forecasts_of(study, model):
    return study.table("forecasts").filter(model=model).select(*KEYS, "forecast")


def own_files(study):
    return [
        path.read_bytes() for path in (study.folder / "study.toml", *sorted(study.folder.glob("own_models/**/*.*")))
    ]


def test_an_estimator_goes_through_the_same_walk_forward_as_its_built_in_twin(extended):
    twin, ols = (forecasts_of(extended, model) for model in ("twin", "ols"))
    # With a demeaned target a regressor's months are centred, and ols keeps its own tiny intercept.
    level = pl.col("forecast").mean().over("month")
    np.testing.assert_allclose(*(rows.select(pl.col("forecast") - level) for rows in (twin, ols)), atol=1e-7)
    np.testing.assert_allclose(twin.select(level), ols.select(level), atol=1e-5)
    errors = extended.table("fits").pivot("model", index="test_year", values="validation_mse")
    np.testing.assert_allclose(errors["twin"], errors["ols"], rtol=1e-4)


def test_an_estimator_is_explained_like_its_built_in_twin(extended):
    twin, ols = (extended.explain(model, None, "2015-06") for model in ("twin", "ols"))
    np.testing.assert_allclose(twin.values, ols.values, atol=1e-5)
    np.testing.assert_allclose(twin.base_values, ols.base_values, atol=1e-5)


def test_an_ensemble_that_holds_a_file_is_explained_but_for_the_files_share(extended):
    found, month = extended.explain("average", None, "2015-06"), pl.col("month") == date(2015, 6, 30)
    theirs, average = (forecasts_of(extended, model).filter(month)["forecast"] for model in ("theirs", "average"))
    np.testing.assert_allclose(found[:, "Unattributed"].values, (theirs - theirs.mean()) / 3, atol=1e-7)
    np.testing.assert_allclose(found.base_values + found.values.sum(axis=1), average, atol=1e-7)
    with pytest.raises(SettingsError, match="only the forecasts are known"):
        extended.explain("theirs", None, "2015-06")


def test_a_file_need_not_cover_the_month_that_has_no_returns_yet(copy):
    rewrite(copy.folder / "inputs/crsp.csv", lambda rows: rows.filter(month_of(rows) < 201612))
    past = pl.read_csv(copy.folder / "theirs.csv").filter(pl.col("month") < "2016-12")
    copy.add_forecasts("past", past, progress=False)
    assert not any("past" in note and "lacks" in note for note in copy.run(progress=False).notes)
    with pytest.raises(SettingsError, match="no forecasts for 2016-12"):
        copy.forecast("past", progress=False)


def test_a_file_is_scored_like_the_model_that_it_copies(extended):
    r2 = extended.table("r2")
    assert r2.filter(model="theirs")["r2"].to_list() == pytest.approx(r2.filter(model="pls")["r2"].to_list())
    assert list(extended.forecast("theirs", progress=False).sources) == ["Model", "Made from"]


def test_a_file_of_test_years_joins_the_blend_once_it_covers_the_validation_years(extended):
    weights = extended.table("ensemble_weights")
    assert "twin" not in weights["member"]
    years = weights.filter(member="theirs").group_by("model").agg(pl.col("test_year").sort())
    assert dict(years.rows()) == {"average": [2013, 2014, 2015, 2016], "blend": [2015, 2016]}
    assert "blend went without theirs in 2013-2014" in extended.report_path.read_text(encoding="utf-8")
    assert "blend goes without theirs in 2014" in " ".join(extended.forecast(month="2014-01", progress=False).notes)


def test_the_whole_report_is_drawn_with_no_network(copy, chromium):
    settings = copy.folder / "study.toml"
    settings.write_text(settings.read_text().replace("enabled = false", "enabled = true"))
    set_setting(copy, 'maps = ["pca", "tsne"]', 'maps = ["pca"]')
    copy.run(progress=False)
    importance = copy.table("importance").pivot("model", index=["method", "variable"], values="delta_r2")
    np.testing.assert_allclose(importance["twin"], importance["ols"], atol=1e-3)
    with offline_page(chromium, copy.report_path) as page:
        draw(page, copy.report_path, PHONE)
        for section in ("accuracy", "models", "portfolios", "explanations", "clusters"):
            assert page.locator(f"#{section} .chart").count()
        assert page.locator(".chart").count() == page.locator(".chart:has(svg .role-mark > *)").count()
        assert page.evaluate(OVERFLOW) == 0


def test_no_export_replaces_a_models_only_copy_and_no_input_is_taken_as_a_model(copy):
    before = own_files(copy)
    with pytest.raises(SettingsError, match="its own files in own_models/"):
        copy.export("forecasts", copy.folder / "own_models/twin.parquet")
    with pytest.raises(InputError, match="Move it elsewhere"):
        copy.add_forecasts("other", shutil.copy(copy.folder / "theirs.csv", copy.folder / "inputs"), progress=False)
    assert own_files(copy) == before


def test_a_stale_estimator_is_left_out_with_the_reason_and_the_study_goes_on(copy):
    rewrite(
        copy.folder / "inputs/crsp.csv",
        lambda rows: rows.with_columns(RET=pl.when(month_of(rows) == 201503).then(pl.lit("0.01")).otherwise("RET")),
    )
    summary = copy.run(progress=False)
    assert "twin is left out: the data of 2015 changed since it was fitted" in summary.notes[0]
    with pytest.warns(PartialResultsWarning, match="add_model again"):
        by_year = copy.table("r2_by_year")
    assert set(by_year["model"]) == {"mean", "ols", "pls", "average", "blend", "theirs"}
    assert set(by_year["test_year"]) == {2013, 2014, 2015, 2016}
    assert copy.run(progress=False).was_up_to_date
    kept = own_files(copy)
    copy.clean()
    assert own_files(copy) == kept
    copy.add_model("twin", Ridge(), progress=False)
    assert made(copy, "twin", 2016).record["rows"] > 0


def test_a_grid_is_tuned_on_the_validation_years(copy):
    def validation_errors(**options):
        copy.add_model("tuned", Ridge(alpha=options.pop("alpha", 1)), progress=False, **options)
        return [
            year.fit.validation_mse for year in OwnModel(copy.folder / "own_models/tuned.parquet").record.years.values()
        ]

    alone = [validation_errors(alpha=alpha) for alpha in (0.1, 1e5)]
    assert validation_errors(grid={"alpha": np.array([0.1, 1e5])}) == np.min(alone, axis=0).tolist()


def test_missing_rows_are_refused_unless_filled_and_then_they_are_counted(copy, cli):
    rows, before = pl.read_csv(copy.folder / "theirs.csv"), own_files(copy)
    rows[7:].write_csv(copy.folder / "gaps.csv")
    status, _, error = cli("add-forecasts", copy.folder, "gaps", copy.folder / "gaps.csv")
    assert (status, own_files(copy)) == (1, before)
    assert f"no forecast for 7 of {len(rows):,} rows" in error
    assert cli("add-forecasts", copy.folder, "gaps", copy.folder / "gaps.csv", "--fill-missing")[0] == 0
    assert cli("remove-model", copy.folder, "twin")[0] == 0
    (copy.folder / "own_models/theirs.parquet").write_bytes(b"damaged")
    notes = " ".join(copy.run(progress=False).notes)
    assert "theirs.parquet is missing or damaged" in notes
    with warnings.catch_warnings(action="ignore", category=PartialResultsWarning):
        gaps, mean = forecasts_of(copy, "gaps"), forecasts_of(copy, "mean")
        assert set(copy.table("r2")["model"]) == {"mean", "ols", "pls", "average", "blend", "gaps"}
    assert gaps["forecast"].to_list() == [*mean["forecast"][:7], *rows["forecast"][7:]]
    assert "file lacks 7 of the" in notes
    assert not (copy.folder / "own_models/twin.parquet").exists()


class Failing(Ridge):
    def predict(self, X):
        return np.full(len(X), np.nan)


@pytest.mark.parametrize(
    ("estimator", "options", "error", "message"),
    [
        (Ridge, {}, SettingsError, "must be a scikit-learn regressor"),
        (DummyClassifier(), {}, SettingsError, "must be a scikit-learn regressor"),
        (Ridge(), {"grid": {"alhpa": [1]}}, SettingsError, "alhpa"),
        (Ridge(), {"max_gigabytes": 1e-5}, SettingsError, "by 6 predictors"),
        (Failing(), {}, FitError, "could not be fitted for 2013: it does not give one finite forecast"),
    ],
)
def test_an_unusable_estimator_leaves_the_study_as_it_was(extended, estimator, options, error, message):
    before = own_files(extended)
    with pytest.raises(error, match=message):
        extended.add_model("twin", estimator, progress=False, **options)
    assert own_files(extended) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [({"forecast": pl.col("forecast") * 100}, "--percent"), ({"stock": pl.format("x{}", "stock")}, "name stocks as")],
)
def test_forecasts_in_percent_or_for_other_stocks_are_refused(extended, change, message):
    with pytest.raises(InputError, match=message):
        extended.add_forecasts("other", forecasts_of(extended, "pls").with_columns(**change), progress=False)


def test_returns_passed_off_as_forecasts_are_refused(extended):
    rows = extended.table("panel").select(*KEYS, forecast=0.1 * pl.col("excess_return"))
    with pytest.raises(LeakError, match=r"rank correlation of 1\.00"):
        extended.add_forecasts("other", rows, fill_missing=True, progress=False)


@pytest.mark.parametrize(
    "name", ["pls", "blend", "report", "features", "test_year", "con", "../up", "A", "a b", "class", ""]
)
def test_names_that_collide_or_are_unsafe_are_refused(extended, name):
    with pytest.raises(SettingsError, match="name"):
        extended.add_model(name, Ridge(), progress=False)


def test_every_name_that_dagster_refuses_is_refused():
    from dagster._core.definitions.utils import DISALLOWED_NAMES

    for name in DISALLOWED_NAMES:
        with pytest.raises(SettingsError):
            check_model_name(name)


def test_a_file_as_a_spreadsheet_saves_it_is_read_and_every_row_is_counted(tmp_path):
    lines = ["My forecasts", "", "Ticker;Date;Signal", "AB;31.01.2015;1,5", ";;", "ab;31.01.2015;1,5", "CD;30.01.2015;"]
    (tmp_path / "mine.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    table = read_forecasts(tmp_path / "mine.csv", lag=1, percent=True)
    assert table.rows.rows() == [("ab", date(2015, 2, 28), 0.015)]
    assert table.dropped == {"dropped: no forecast": 1, "dropped: repeated": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("permno,date,pred\n1,201501,0.1\n1,20150115,0.2", "column pred, line 3: a second forecast for 1 in 2015-01"),
        ("permno,date,a,b\n1,201501,0.1,0.2", "--column"),
        ("permno,date,ret\n1,201501,0.1", "no forecast column"),
        ("firm,date,forecast\n1,201501,0.1", "no stock column"),
        ("permno,date,forecast\n1,201501,high", r"line 2: .* Correct or empty the cell\.$"),
        ("permno,date,forecast\n1,201501,", "no number in the column forecast"),
    ],
)
def test_a_file_that_is_unclear_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "mine.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_forecasts(tmp_path / "mine.csv")


def test_a_model_keeps_a_name_that_a_later_release_gave_to_an_asset(copy, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("premia.folder.own_models.check_model_name", lambda name: None)
        copy.add_forecasts("strategies", copy.folder / "theirs.csv", progress=False)
    copy.run(progress=False)
    assert forecasts_of(copy, "strategies").equals(forecasts_of(copy, "theirs"))
    assert len(copy.table("strategy_summary"))
    with pytest.raises(SettingsError, match="The UI has another use for the name strategies"):
        serve(Workspace(copy.folder), 0, print)
