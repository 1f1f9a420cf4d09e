import json
from datetime import date

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_series_equal

from premia import PremiaError
from premia.folder.workspace import Workspace
from premia_simulate import MarketShape
from tests.markets import make_market, make_study, month_of, rewrite


@pytest.fixture(scope="module")
def by_key(finished, market):
    raw = pl.read_csv(market / "datashare.csv", infer_schema_length=None)
    scaled = finished.table("panel").with_columns(month=pl.col("month").dt.strftime("%Y%m").cast(int))
    return {
        False: {(str(stock), day // 100): value for stock, day, value in raw.select("permno", "DATE", "ep").rows()},
        True: {(stock, month): value for stock, month, value in scaled.select("stock", "month", "ep").rows()},
    }


def test_as_of_reads_equal_a_naive_loop(finished, by_key):
    days = st.dates(date(2008, 6, 1), date(2017, 6, 1))

    @given(st.lists(st.tuples(st.integers(9999, 10070), days), max_size=12), st.booleans())
    def check(rows, scaled):
        asked = pl.DataFrame(rows, {"stock": pl.Int64, "date": pl.Date}, orient="row")
        found = finished.features(asked, scaled=scaled)
        assert found.select("stock", "date").equals(asked)
        expected = [by_key[scaled].get((str(stock), day.year * 100 + day.month)) for stock, day in rows]
        assert_series_equal(found["ep"], pl.Series("ep", expected, pl.Float32))

    check()


def test_rows_may_be_text_and_bad_ones_are_refused(finished, by_key):
    found = finished.features({"stock": ["10002"], "date": ["2009-02-10"]})
    assert found["ep"].item() == by_key[True]["10002", 200902]
    assert finished.features({"PERMNO": [10002], "Date": ["2009-02-10"]})["ep"].equals(found["ep"])
    with pytest.raises(PremiaError, match="stock and date"):
        finished.features({"permno": [10001]})
    with pytest.raises(PremiaError, match="must hold dates"):
        finished.features({"stock": [10001], "date": ["02/10/2009"]})


def test_features_are_listed_before_any_run_and_fits_name_their_versions(market, tmp_path, cli):
    study = make_study(tmp_path, market)
    status, output, _ = cli("features", study.folder)
    line = next(line for line in output.splitlines() if line.strip().startswith("ep "))
    before = study.table("features").filter(feature="ep").row(0, named=True)
    raw = pl.read_csv(market / "datashare.csv", infer_schema_length=None)["ep"]
    assert before["coverage"] == pytest.approx(raw.count() / len(raw))
    assert status == 0
    assert all(part in line for part in ("earnings over market value", "value", "datashare.csv", before["version"]))

    def versions():
        study.run(progress=False)
        return [json.loads(text) for text in study.table("fits").filter(model="pls")["features"]]

    old = versions()
    rewrite(
        study.folder / "inputs/datashare.csv",
        lambda rows: rows.with_columns(ep=pl.when(month_of(rows) == 201406).then("sp").otherwise("ep")),
    )
    changed = [[name for name in new if new[name] != was[name]] for was, new in zip(old, versions(), strict=True)]
    assert changed == [[], [], ["ep"], ["ep"]]
    assert study.table("features").filter(feature="ep")["version"].item() != before["version"]


def test_compare_tells_a_signal_that_adds_something_from_one_that_does_not(tmp_path, cli):
    market = make_market(tmp_path / "market", MarketShape(years=12, stocks=300))
    truth = pl.read_parquet(market / "truth.parquet")
    known_before = truth.select("stock", date=pl.col("month").dt.offset_by("-1mo"), mine="expected_excess_return")
    signals = {"useful": known_before, "useless": known_before.with_columns(pl.col("mine").shuffle(0))}
    narrow = {"features": {"characteristics": ["lev", "turn"], "macro": [], "leak_threshold": 0.3}}
    narrow["portfolios"] = {"strategies": []}
    studies = {"base": make_study(tmp_path / "base", market, **narrow)}
    for name, rows in signals.items():
        rows.write_csv(tmp_path / f"{name}.csv")
        entry = {
            "path": str(tmp_path / f"{name}.csv"),
            "role": "signals",
            "lag_months": 0,
            "max_age_months": 1,
        }
        studies[name] = make_study(tmp_path / name, market, inputs=[entry], **narrow)
    for study in studies.values():
        study.run(progress=False)
    useful, useless = (
        studies["base"].compare(studies[name], seeds=0).filter(model="pls").row(0, named=True) for name in signals
    )
    assert useful["r2_a"] == pytest.approx(studies["base"].table("r2").filter(model="pls", group="all")["r2"].item())
    assert useful["r2_b"] > useful["r2_a"] + 1
    assert useful["statistic"] > 3 > abs(useless["statistic"])
    status, output, _ = cli("compare", tmp_path / "base", tmp_path / "useful")
    assert status == 0
    assert f"{useful['r2_b']:.3f}" in output
    assert "simulated" in output


def test_a_file_that_changes_while_it_is_read_leaves_no_store(market, tmp_path, monkeypatch):
    study, read = make_study(tmp_path, market), Workspace.read_inputs

    def read_and_change(workspace):
        inputs = read(workspace)
        rewrite(tmp_path / "inputs/crsp.csv", lambda rows: rows.head(-1))
        return inputs

    monkeypatch.setattr(Workspace, "read_inputs", read_and_change)
    with pytest.raises(PremiaError, match="changed while it was being read"):
        study.build_features(progress=False)
    assert not (tmp_path / "store").exists()
