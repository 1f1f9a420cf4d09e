import io
import json
import re
import subprocess
import sys
import tomllib
import weakref
from functools import partial
from importlib.metadata import version

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from premia import Study, running
from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia_report.export import write_delimited
from premia_schemas.presets import FOR_NEW_STUDIES, PRESETS
from premia_schemas.result_tables import TABLES, tables_of
from premia_study.settings import resolve_settings
from tests.markets import FILES, UNEXPLAINED, make_study

PROMISED_COLUMNS = {
    "accounting": "input outcome rows",
    "panel": "stock month excess_return market_cap industry agr",
    "macro": "month rf dp ep bm ntis tbl tms dfy svar",
    "fits": "model test_year fingerprint fitted_at seconds validation_mse settings",
    "forecasts": "model stock month forecast excess_return",
    "r2": "model horizon group r2",
    "dm": "model_a model_b statistic p p_holm",
    "portfolios": "model weighting universe month decile excess_return",
    "holdings": "model strategy month stock weight",
    "strategy_returns": "model strategy month gross cost net turnover forecast_volatility",
}
# The shared study has no factors, no volumes, no ensembles or factor models, and explanations and clusters off.
MAY_BE_ABSENT = {
    "alphas",
    "alphas_by_leg",
    "capacity",
    "r2_compounded",
    "sweep",
    *(name for part in ("ensembles", "factor_models", "explanations", "clusters") for name in tables_of(part)),
}


def test_the_demos_models_recover_the_planted_signal(tmp_path, cli, monkeypatch):
    # Its last four test years. Its explanations have tests of their own.
    monkeypatch.setattr(Study, "init", partial(Study.init, first_test_year=2013, validation_years=4, **UNEXPLAINED))
    status, output, _ = cli("demo", tmp_path)
    assert status == 0
    assert "(simulated data)" in output
    study = Study(tmp_path)
    rows = study.table("forecasts").join(pl.read_parquet(tmp_path / "market/truth.parquet"), ["stock", "month"])
    closeness = dict(rows.group_by("model").agg(pl.corr("forecast", "expected_excess_return")).rows())
    r2 = dict(study.table("r2").filter(group="all").select("model", "r2").rows())
    against_constant = study.table("dm").filter(model_a="mean")
    assert against_constant["model_b"].to_list() == ["pls", "pcr", "rf", "xgb", "nn1", "nn2"]
    for model, statistic in against_constant.select("model_b", "statistic").rows():
        assert (closeness[model] > 0.5, r2[model] > r2["mean"] + 0.8, statistic > 2) == (True,) * 3, model
    assert "imulated" in study.report_path.read_text(encoding="utf-8")


@pytest.mark.parametrize("name", TABLES)
def test_every_table_exports_or_says_why_it_is_absent(finished, cli, tmp_path, name):
    if name in MAY_BE_ABSENT and (absent := cli("export", finished.folder, name))[0]:
        assert re.fullmatch(rf"Error: The study has no table '{name}'\. \w.+\.\n", absent[2])
        return
    table, promised = finished.table(name), PROMISED_COLUMNS.get(name, "").split()
    assert table.columns[: len(promised)] == promised
    TABLES[name].frame.pandera.validate(table)
    assert TABLES[name].frame.is_met_by(table)
    status, output, errors = cli("export", finished.folder, name)
    assert (status, "simulated" in errors) == (0, True)
    assert pl.read_csv(io.StringIO(output), infer_schema=False).shape == table.shape
    assert cli("export", finished.folder, name, "--out", tmp_path / "t.parquet")[0] == 0
    assert_frame_equal(pl.read_parquet(tmp_path / "t.parquet"), table)


def test_run_prints_the_sharpe_ratios(finished, cli):
    summary = finished.table("portfolio_summary").filter(model="pcr", universe="all", scenario="base")
    printed = ["pcr", *(f"{ratio:.3f}" for pair in summary.select("sharpe", "net_sharpe").rows() for ratio in pair)]
    assert printed in [line.split() for line in cli("run", finished.folder)[1].splitlines()]


def test_run_refuses_an_unknown_device(finished, cli):
    status, _, errors = cli("run", finished.folder, "--device", "tpu")
    assert (status, "Choose cpu or gpu" in errors) == (1, True)


def test_r2_and_the_constant_follow_from_the_exported_tables(finished):
    forecasts, panel = finished.table("forecasts").drop_nulls(), finished.table("panel")
    error = (pl.col("excess_return") - pl.col("forecast")) ** 2
    expected = forecasts.group_by("model").agg(100 * (1 - error.sum() / (pl.col("excess_return") ** 2).sum()))
    assert dict(finished.table("r2").filter(group="all").select("model", "r2").rows()) == pytest.approx(
        dict(expected.rows())
    )
    constant = forecasts.filter(pl.col("month").dt.year() == 2015, model="mean")["forecast"].unique().item()
    assert constant == pytest.approx(panel.filter(pl.col("month").dt.year() < 2013)["excess_return"].mean())
    assert list(json.loads(finished.table("fits").filter(model="pls")["settings"][0])) == ["components"]


def test_exported_text_is_never_a_formula():
    table = pl.DataFrame({"stock": ["=1+1", "@a", "ok"], "+x": [-1.5, 0, 1]}, strict=False)
    write_delimited(table, text := io.BytesIO())
    assert text.getvalue() == b"stock,'+x\n'=1+1,-1.5\n'@a,0.0\nok,1.0\n"


@pytest.mark.parametrize("preset", PRESETS)
def test_init_writes_every_setting_and_they_read_back(market, tmp_path, cli, preset):
    assert cli("init", tmp_path, *(market / name for name in FILES), "--preset", preset)[0] == 0
    written = tomllib.loads((tmp_path / "study.toml").read_text(encoding="utf-8"))
    assert written["split"] == {"first_test_year": 2013, "validation_years": 2}
    assert written["features"]["scaling"] == ("minmax" if preset == "thesis" else "rank")
    # init narrows the models and characteristics to what the files allow, and adds size to every new study.
    minimal = {name: written[name] for name in ("preset", "inputs", "split", "models")}
    minimal["features"] = {"characteristics": written["features"]["characteristics"], "add_size": True}
    minimal |= {"made_in": str(tmp_path)} | FOR_NEW_STUDIES.get(preset, {})
    spelt_out = written | {"preset": "quick" if preset == "thesis" else "thesis"}
    assert resolve_settings(spelt_out).model_copy(update={"preset": preset}) == resolve_settings(minimal)


def test_the_thesis_preset_names_what_it_left_out_and_alone_shows_the_compounded_figure(
    market, tmp_path, cli, finished
):
    pl.read_csv(market / FILES[0], infer_schema=False).drop("agr", "turn").write_csv(tmp_path / "less.csv")
    files = [tmp_path / "less.csv", market / "crsp.csv", market / "goyal.csv"]
    options = ["--preset", "thesis", "--models", "pls", "--first-test-year", 2015, "--validation-years", 3]
    assert "do not have them: agr, turn." in cli("init", tmp_path, *files, *options)[2]
    status, output, _ = cli("run", tmp_path)
    assert (status, "hindsight" in output, "Made 4 fits" in output) == (0, True, True)
    assert Study(tmp_path).table("split").row(0)[:3] == (2015, 2009, 2012)
    assert set(Study(tmp_path).table("r2")["horizon"]) == {"monthly"}
    assert set(Study(tmp_path).table("r2_compounded")["model"]) == {"mean", "pls"}
    assert set(finished.table("r2")["horizon"]) == {"monthly"}


def test_a_table_of_ones_own_is_described_in_a_draft_and_init_is_run_again(finished, tmp_path, cli):
    table = finished.table("panel").select("ep", "agr", firm="stock", when="month", gain="excess_return")
    table.write_parquet(tmp_path / "own.parquet")
    command = ("init", tmp_path / "s", tmp_path / "own.parquet", "--preset", "quick", "--models", "pls")
    status, _, errors = cli(*command)
    assert (status, "run `premia init` again" in errors) == (1, True)
    with (tmp_path / "s/study.toml").open("a") as file:
        file.write('role = "characteristics"\ncolumns = { stock = "firm", date = "when", ret = "gain" }\n')
        file.write('known_at = "month_start"\nreturn_month = "same"\nreturn_kind = "excess"\n')
    assert cli(*command)[0] == cli("run", tmp_path / "s")[0] == 0
    assert_frame_equal(Study(tmp_path / "s").table("panel")[:, :3], finished.table("panel")[:, :3])


def test_check_prints_the_accounting_and_split_and_stores_nothing(market, tmp_path, cli):
    status, output, _ = cli("check", make_study(tmp_path, market).folder)
    assert status == 0
    assert all(part in output for part in ("crsp.csv", "kept", "Planned split", "2016", "20 features"))
    assert not (tmp_path / "store").exists()


def test_check_of_built_features_says_the_same_without_reading_the_files(market, tmp_path, cli, monkeypatch):
    study = make_study(tmp_path, market)
    before = cli("check", study.folder)[:2]
    study.build_features(progress=False)
    monkeypatch.delattr("premia.folder.workspace.Workspace.read_inputs")
    assert cli("check", study.folder)[:2] == before


def test_simulate_is_seeded(tmp_path, cli):
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert cli("simulate", tmp_path / folder, "--seed", seed)[0] == 0
    a, b, c = ((tmp_path / folder / "crsp.csv").read_bytes() for folder in "abc")
    assert a == b != c


def test_the_rows_that_fits_loaded_are_freed_before_the_evaluation(market, tmp_path):
    workspace = Workspace(make_study(tmp_path, market, models=("pls", "mix", "average"), explain={}).folder)
    panel = FEATURES.panel(workspace)
    rows, past = weakref.ref(panel._history.characteristics), panel.past(2016)
    steps = running.updating(workspace, None, [2016], running.AFTER_THE_MODELS)
    held = {step.asset: rows() is not None for step, _ in steps}
    assert (held["shap"], held["evaluation"]) == (True, False)
    assert FEATURES.panel(workspace).past(2016) is past


def test_a_run_never_starts_dagster(study):
    study.report_path.unlink()
    script = "import sys, premia; print(premia.Study(sys.argv[1]).run().was_up_to_date, 'dagster' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, study.folder], text=True) == "False False\n"


def test_a_forecast_that_is_already_fitted_imports_nothing_heavy(finished):
    script = "import sys, premia; premia.Study(sys.argv[1]).forecast('pls'); "
    script += "print({'pandas', 'scipy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script, finished.folder], text=True) == "set()\n"


def test_help_imports_nothing_heavy():
    script = "import sys, premia.cli; print({'polars', 'numpy', 'pydantic', 'dagster'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_version_and_whole_summaries_are_printed(cli):
    assert cli("--version")[:2] == (0, f"premia {version('premia')}\n")
    assert "..." not in cli("-h")[1].partition("Commands:")[2]
