"""Damaged stores, bad inputs, cleaning and moving."""

import shutil

import pytest

from premia import OutOfDateWarning, PremiaError, Study
from tests.markets import set_setting, store_contents
from tests.operation.studies import add_disagreeing_returns, is_fresh, stored_fits


def truncate(path):
    path.write_bytes(path.read_bytes()[:-9])


def edit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("pattern", "damage", "refitted"),
    [
        ("store/panel/2011/*/panel.parquet", truncate, []),
        ("store/fit_pls/2014/*/model.*", edit, [("pls", 2014)]),
        ("store/forecasts_pls/2015/*/manifest.json", edit, []),
        ("store/evaluation/all/*/r2.parquet", truncate, []),
        ("report.html", edit, []),
    ],
)
def test_a_damaged_file_is_noticed_and_rebuilt(pattern, damage, refitted, finished, undisturbed):
    (path,) = finished.folder.glob(pattern)
    damage(path)
    page = "report.html is missing, edited or from another run"
    assert (page if pattern == "report.html" else "a file was damaged, edited or deleted") in finished.status()[
        "reason"
    ]
    assert finished.run(progress=False).fitted == refitted
    assert is_fresh(finished)
    for table in ("forecasts", "r2"):
        assert finished.table(table).equals(undisturbed.table(table))


def test_a_bad_input_leaves_the_last_good_results(finished, undisturbed):
    before, bad = store_contents(finished), add_disagreeing_returns(finished)
    with pytest.raises(PremiaError) as refusal:
        finished.run(progress=False)
    assert "again.csv" in str(refusal.value)
    assert "crsp.csv" in str(refusal.value)
    assert finished.clean() == (0, 0)
    assert store_contents(finished) == before
    for table in ("forecasts", "r2", "panel"):
        with pytest.warns(OutOfDateWarning, match="again.csv"):
            assert finished.table(table).equals(undisturbed.table(table))
    bad.unlink()
    assert finished.run(progress=False).fitted == []
    assert is_fresh(finished)


def test_clean_removes_what_is_superseded_and_nothing_else(finished):
    old = store_contents(finished)
    set_setting(finished, "seed = 0", "seed = 1")
    assert finished.clean() == (0, 0)
    finished.run(progress=False)
    (finished.folder / "store/fit_pls/2014/notes.txt").write_text("mine")
    before = store_contents(finished)
    removed, size = finished.clean()
    # Eight fits, their forecasts, the evaluation, seven analyses and the report.
    assert (removed, size > 0) == (25, True)
    # Explanations are off here, so no seed changes their empty artefacts.
    kept = ("panel", "features", "format.json", "importance", "shap", "trials")
    assert before.keys() - store_contents(finished).keys() == {path for path in old if path.parts[1] not in kept}
    assert is_fresh(finished)


def test_clean_spares_the_fits_behind_damaged_features(finished):
    fits = stored_fits(finished)
    truncate(next(finished.folder.glob("store/panel/2011/*/panel.parquet")))
    assert finished.clean() == (0, 0)
    assert stored_fits(finished) == fits


def test_a_moved_study_stays_fresh(finished, tmp_path):
    moved = Study(shutil.move(finished.folder, tmp_path / "moved [2]"))
    assert moved.run(progress=False).was_up_to_date
