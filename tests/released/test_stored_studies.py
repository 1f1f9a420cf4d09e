"""A study stored by a release opens, whole, in every later version."""

import tarfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from premia import Study
from premia.folder.workspace import Workspace
from premia.steps.forecasts import forecast_steps
from premia_store.format import FORMAT_VERSION

RELEASES = ["0.1.0"]


@pytest.fixture(params=RELEASES)
def stored(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return Study(tmp_path / "study")


def expected(study):
    return {path.stem: pl.read_parquet(path) for path in (study.folder / "expected").iterdir()}


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


# A newer algorithm may rightly make results stale. They must still be readable.
@pytest.mark.filterwarnings("ignore::premia.OutOfDateWarning")
def test_every_table_reads_as_it_was_stored(stored):
    tables = expected(stored)
    assert {"panel", "fits", "forecasts", "r2", "dm", "importance", "shap", "portfolios"} <= tables.keys()
    for name, table in tables.items():
        assert_frame_equal(stored.table(name).select(table.columns), table, check_exact=True)


def test_its_fits_are_still_fresh_and_forecast_as_they_did(stored):
    """It fails too when a new setting would refit every user's study. See "Changing what is stored" in the docs."""
    workspace, forecasts = Workspace(stored.folder), expected(stored)["forecasts"]
    steps = forecast_steps(workspace.settings.models)
    assert set(steps) == set(forecasts["model"])
    for model, step in steps.items():
        fit = step.fit.fresh(workspace, 2016)
        assert fit, model
        again = step.fit.forecast(workspace, fit, 2016)
        np.testing.assert_allclose(again, forecasts.filter(model=model)["forecast"], atol=1e-6, err_msg=model)


def test_a_run_writes_its_report_and_fits_nothing(stored):
    assert stored.run(progress=False).fitted == []
    assert "my_ridge" in stored.report_path.read_text()


@pytest.mark.parametrize("command", ["run", "status", "export r2", "forecast", "check", "clean", "ui", "audit"])
def test_a_study_from_a_newer_version_is_refused_and_left_alone(stored, cli, command):
    (stored.folder / "store/format.json").write_text(f'{{"format": {FORMAT_VERSION + 1}}}')
    with (stored.folder / "study.toml").open("a") as settings:
        settings.write("\n[from_the_future]\n")
    before, (name, *arguments) = files_in(stored.folder), command.split()
    status, _, message = cli(name, stored.folder, *arguments)
    assert status == 1
    assert "from a newer premia" in message
    assert files_in(stored.folder) == before
