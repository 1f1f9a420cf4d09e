from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from premia_schemas.errors import SettingsError
from premia_schemas.registry import CHARACTERISTICS, THESIS_CHARACTERISTICS
from premia_simulate import SIZES, MarketShape, simulate_market
from tests.simulate.reading import read, read_panel

TINY = MarketShape(years=2, stocks=20)
FILES = ["crsp.csv", "datashare.csv", "goyal.csv", "truth.parquet"]


def contents(folder):
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}


def test_the_small_market_has_its_stated_shape(small_market, panel):
    assert list(contents(small_market)) == FILES
    datashare = read(small_market / "datashare.csv")
    assert datashare.columns == ["permno", "DATE", *THESIS_CHARACTERISTICS, "sic2", "simulated"]
    assert datashare.height == panel.height == 600 * 240
    assert (datashare["DATE"].min(), datashare["DATE"].max()) == (19970131, 20161230)
    assert panel["stock"].n_unique() > 1200


@pytest.mark.parametrize("name", FILES[:3])
def test_every_csv_is_labelled_simulated(small_market, name):
    last_column = read(small_market / name).to_series(-1)
    assert (last_column.name, set(last_column)) == ("simulated", {1})


def test_crsp_has_the_vendors_oddities(crsp_text):
    assert {"B", "C"} <= set(crsp_text["RET"])
    assert {"A", "S", None} <= set(crsp_text["DLRET"])
    assert "Z" in crsp_text["SICCD"]
    assert crsp_text["PRC"].str.starts_with("-").any()
    assert set(crsp_text["EXCHCD"]) == {"1", "2", "3", "4"}
    assert {"10", "11", "31"} <= set(crsp_text["SHRCD"])
    assert crsp_text.filter(pl.col("DLSTCD").str.starts_with("5"))["DLRET"].has_nulls()
    assert 0 < crsp_text.height - crsp_text.n_unique() < 0.01 * crsp_text.height
    assert crsp_text.n_unique() == crsp_text.n_unique(["PERMNO", "date"])


def test_a_stock_ends_exactly_when_it_has_a_delisting_code(crsp_text):
    is_last = pl.col("date") == pl.col("date").max().over("PERMNO")
    assert crsp_text.select((is_last == pl.col("DLSTCD").is_not_null()).all()).item()


def test_macro_series_start_early_and_persist(small_market):
    goyal = read(small_market / "goyal.csv")
    assert (goyal["yyyymm"][0], goyal.height, goyal.drop_nulls().height) == (199401, 276, 276)
    for name in ("b/m", "tbl", "lty", "ntis", "BAA"):
        assert goyal.select(pl.corr(name, pl.col(name).shift())).item() > 0.85, name
    assert (goyal["BAA"] > goyal["AAA"]).all()


def test_the_full_market_follows_crsps_counts():
    months = np.arange(np.datetime64("1957-01"), np.datetime64("2017-01"))
    alive = SIZES["full"].stocks_alive(months)
    assert [alive[:216].sum(), alive[216:360].sum(), alive.sum()] == pytest.approx([475e3, 7e5, 3.7e6], 0.01)
    assert str(months[alive.argmax()]).startswith("1997")


def test_all_94_characteristics_vary_and_are_finite(tmp_path):
    simulate_market(tmp_path, replace(SIZES["full"], years=3, last_year=1973, stocks=1500))
    panel = read_panel(tmp_path)
    assert panel["sic2"].drop_nulls().n_unique() == 74
    for name in CHARACTERISTICS:
        assert panel[name].drop_nulls().n_unique() > 1, name
        assert panel[name].is_finite().all(), name
    assert set(panel["convind"]) == {0, 1, None}
    assert panel.drop_nulls("roaq")["month"].min().year == 1972


def test_only_the_chosen_characteristics_are_written(tmp_path):
    simulate_market(tmp_path, replace(TINY, characteristics=("bm", "mom1m")))
    assert read(tmp_path / "datashare.csv").columns[2:-2] == ["bm", "mom1m"]


def test_the_seed_decides_every_byte(tmp_path):
    def simulated(seed):
        simulate_market(tmp_path / "new" / "folder", TINY, seed)
        return contents(tmp_path / "new" / "folder")

    assert simulated(1) == simulated(1) != simulated(2)


def test_progress_counts_years(tmp_path):
    calls = []
    simulate_market(tmp_path, TINY, on_progress=lambda *call: calls.append(call))
    assert calls == [(1, 2), (2, 2)]


def test_an_interrupted_run_leaves_the_folder_as_it_was(tmp_path):
    def interrupt(done, total):
        assert {name: (tmp_path / name).read_bytes() for name in FILES} == before
        raise KeyboardInterrupt

    simulate_market(tmp_path, TINY)
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        simulate_market(tmp_path, TINY, seed=1, on_progress=interrupt)
    assert contents(tmp_path) == before


def test_real_data_is_never_replaced(tmp_path):
    (tmp_path / "crsp.csv").write_bytes(b"PERMNO,date,RET\n")
    with pytest.raises(SettingsError, match=r"crsp\.csv is not simulated"):
        simulate_market(tmp_path, TINY)
    assert contents(tmp_path) == {"crsp.csv": b"PERMNO,date,RET\n"}


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda folder: simulate_market(folder, "huge"), "small or full"),
        (lambda folder: simulate_market(folder, TINY, seed=-1), "seed"),
        (lambda folder: (folder.touch(), simulate_market(folder, TINY)), "Cannot write"),
        (lambda folder: MarketShape(stocks=3), "stocks must be 10 to"),
        (lambda folder: MarketShape(characteristics=("luck",)), "unknown characteristics: luck"),
    ],
)
def test_a_bad_request_gets_one_message(tmp_path, attempt, message):
    with pytest.raises(SettingsError, match=message):
        attempt(tmp_path / "market")
