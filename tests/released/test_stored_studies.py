"""A study stored by a release opens, whole, in every later version."""

import tarfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from premia import PremiaError, Study
from premia_models.ensembles.distil import DISTIL
from premia_models.registry import MODELS
from premia_store.format import FORMAT_VERSION

RELEASES = ["0.1.0", "0.2.0"]
only_the_first = pytest.mark.parametrize("stored", RELEASES[:1], indirect=True)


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


@pytest.mark.filterwarnings("ignore::premia.OutOfDateWarning")
def test_its_models_forecast_and_explain_as_they_did_before_any_run(stored):
    tables = expected(stored)
    rows = tables["panel"].filter(pl.col("month").dt.year() == 2016)
    for (model,), forecasts in tables["forecasts"].group_by("model"):
        if not model.startswith("my_"):
            again = stored.model(model, 2016).predict(rows)
            np.testing.assert_allclose(again, forecasts["forecast"], atol=1e-6, err_msg=model)
    found = stored.explain("rf", None, "2016-01")
    january = tables["forecasts"].filter(model="rf").head(len(found))["forecast"]
    np.testing.assert_allclose(found.base_values + found.values.sum(axis=1), january, atol=1e-6)


@pytest.mark.filterwarnings("ignore::premia.OutOfDateWarning")
@only_the_first
def test_a_table_that_it_is_too_old_for_gets_a_message_and_its_report_still_exports(stored, tmp_path):
    for name in ("r2_within", "holdings"):
        with pytest.raises(PremiaError, match="newer than the premia that stored"):
            stored.table(name)
    assert stored.export_report(tmp_path / "paper", "svg", progress=False)[-1].is_file()


@pytest.mark.parametrize(
    ("stored", "changed"),
    [
        # Trees and networks are now fitted otherwise, screened's forecasts are centred, and the ensembles hold them.
        ("0.1.0", {"rf", "nn1", "screened", "blend", "stack", "vote", "average", "distil"}),
        ("0.2.0", set()),
    ],
    indirect=["stored"],
)
def test_a_run_keeps_the_users_models_and_refits_only_what_a_fix_has_changed(stored, changed):
    """It fails too when a new setting would refit every user's study. See "The store" in docs/architecture.md."""
    before = expected(stored)["forecasts"]
    assert {model for model, _ in stored.run(progress=False).fitted} == changed
    kept = ~pl.col("model").is_in(changed)
    assert_frame_equal(stored.table("forecasts").filter(kept), before.filter(kept), check_exact=True)
    assert "my_ridge" in stored.report_path.read_text()


@only_the_first
def test_without_the_changed_models_a_run_fits_no_model_or_ensemble_again(stored, monkeypatch):
    for model, version in ((MODELS["rf"], 2), (MODELS["nn1"], 1), (MODELS["screened"], 2), (DISTIL, 1)):
        monkeypatch.setitem(vars(model), "version", version)
    monkeypatch.setattr("premia.steps.forecasts.fit_version", lambda model, *_: str(model.version))
    assert stored.run(progress=False).fitted == []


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
