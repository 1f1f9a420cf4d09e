"""Files added to inputs/, through a whole study."""

import shutil
import sys

import polars as pl
import pytest

from tests.markets import make_study, month_of, rewrite
from tests.operation.studies import cut_off_after


def test_a_yearly_goyal_download_refits_nothing_until_it_replaces_the_old(market, undisturbed, tmp_path):
    study = make_study(tmp_path / "study", market)
    cut_off_after(study, 201606)
    study.run(progress=False)
    inputs = study.folder / "inputs"
    for name in ("datashare.csv", "crsp.csv"):
        shutil.copy(market / name, inputs)
    download = shutil.copy(market / "goyal.csv", inputs / "download.csv")
    rewrite(
        download,
        lambda rows: rows.with_columns(svar=pl.when(month_of(rows) == 201406).then(pl.lit("0.01")).otherwise("svar")),
    )
    assert study.run(progress=False).fitted == []
    assert study.table("forecasts").equals(undisturbed.table("forecasts"))

    (inputs / "goyal.csv").unlink()
    assert {year for _, year in study.run(progress=False).fitted} == {2015, 2016}
    assert 0.01 in study.table("macro")["svar"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells whether a file has a writer")
def test_a_run_waits_for_a_copy_that_has_stalled(finished, market, start):
    data = (market / "crsp.csv").read_bytes()
    with (finished.folder / "inputs/crsp.csv").open("wb", buffering=0) as copy:
        copy.write(data[: len(data) // 2])
        run = start("run", finished.folder)
        run.wait_for("Waiting for crsp.csv")
        copy.write(data[len(data) // 2 :])
    assert run.wait() == 0
    assert "Everything was up to date." in run.output
