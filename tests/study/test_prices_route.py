"""Whole studies from prices."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from premia import Study
from tests.markets import UNEXPLAINED

DAYS = pl.date_range(date(2008, 1, 1), date(2013, 12, 31), eager=True)
DAYS = DAYS.filter(DAYS.dt.weekday() <= 5)


@pytest.fixture(scope="module")
def prices():
    """Random walks: nothing here can be forecast."""
    random = np.random.default_rng(0)
    steps = random.normal(0, 0.02, (40, len(DAYS)))
    closes = (50 * np.cumprod(1 + steps, axis=1)).round(4)
    frames = (pl.DataFrame({"date": DAYS, "ticker": f"T{n}", "close": close}) for n, close in enumerate(closes))
    rows = pl.concat(frames).with_columns(adj_close="close", shares=1000)
    return rows.with_columns(volume=random.integers(1, 900, len(rows)))


def study_of(folder, *tables, **settings):
    (folder / "inputs").mkdir(parents=True)
    for number, rows in enumerate(tables):
        rows.write_csv(folder / f"inputs/{number}.csv")
    settings |= UNEXPLAINED
    study = Study.init(folder, preset="quick", models=["pls", "rf"], first_test_year=2012, progress=False, **settings)
    study.run(progress=False)
    return study


def test_pure_noise_earns_no_clearly_positive_r2(prices, tmp_path):
    assert study_of(tmp_path, prices).table("r2")["r2"].max() < 0.5


def test_a_later_split_changes_no_earlier_feature_weight_or_forecast(prices, tmp_path):
    known = prices.filter(pl.col("date") < date(2013, 7, 1))
    study = study_of(tmp_path, known, reading={"close_is_traded": True})
    before = {name: study.table(name).drop("excess_return") for name in ("panel", "forecasts")}
    splits = pl.col("ticker").is_in(["T1", "T2"])
    after_split = pl.when(splits & (pl.col("date") >= date(2013, 9, 2))).then(3).otherwise(1)
    later = prices.with_columns(
        adj_close=pl.col("adj_close") / pl.when(splits).then(3).otherwise(1),
        close=pl.col("close") / after_split,
        shares=pl.col("shares") * after_split,
    )
    later.write_csv(tmp_path / "inputs/0.csv")
    assert {year for _, year in study.run(progress=False).fitted} == {2014}
    for name, table in before.items():
        after = study.table(name).drop("excess_return").filter(pl.col("month") < date(2013, 8, 1))
        assert_frame_equal(after, table, check_exact=True)


def test_a_second_rebased_download_extends_the_study_and_refits_nothing(prices, tmp_path):
    known = prices.filter(pl.col("date") < date(2013, 7, 1))
    study = study_of(tmp_path / "extended", known)
    until_december = prices.filter(pl.col("date") < date(2013, 12, 1))
    later = until_december.filter(pl.col("date") > date(2012, 6, 1)).with_columns(pl.col("adj_close") * 0.97)
    later.write_csv(study.folder / "inputs/later.csv")
    assert study.run(progress=False).fitted == []
    assert_frame_equal(study.table("forecasts"), study_of(tmp_path / "whole", until_december).table("forecasts"))


def test_wide_and_long_prices_give_the_same_study(prices, tmp_path):
    closes = prices.select("date", "ticker", "close")
    long, wide = (
        study_of(tmp_path / "a", closes),
        study_of(tmp_path / "b", closes.pivot("ticker", index="date")),
    )
    assert_frame_equal(long.table("forecasts"), wide.table("forecasts"), check_exact=True)


def test_features_are_found_by_ticker_in_any_letter_case(prices, tmp_path):
    asked = {"stock": ["T1", "t1"], "date": [date(2012, 3, 15)] * 2}
    closes = prices.filter(pl.col("date").is_in([date(2012, 1, 31), date(2012, 2, 29)]), ticker="T1")["close"]
    found = study_of(tmp_path, prices).features(asked, scaled=False)
    assert found["mom1m"].to_list() == pytest.approx([closes[1] / closes[0] - 1] * 2)


def test_documents_and_unfinished_downloads_are_not_read(prices, tmp_path):
    (tmp_path / "inputs/tickers").mkdir(parents=True)
    for (ticker,), rows in prices.group_by("ticker"):
        rows.select("date", "close").write_csv(tmp_path / f"inputs/tickers/{ticker}.csv{'.part' * (ticker == 'T1')}")
    (tmp_path / "inputs/README.md").write_text("Where these came from")
    study = Study.init(tmp_path, models=["pls"], features={"characteristics": ["MOM1M"]}, progress=False)
    study.build_features(progress=False)
    assert set(study.table("panel")["stock"]) == set(prices["ticker"]) - {"T1"}


def test_real_prices_run_with_no_hand_edits(sample_data, tmp_path, cli):
    files = [sample_data / "stocks/daily_600.parquet", sample_data / "goyal/Data2024.xlsx"]
    assert cli("init", tmp_path, *files, "--preset", "quick")[0] == 0
    status, output, _ = cli("run", tmp_path, "--years", "2016-2017")
    assert (status, "survivors only" in output, "simulated" in output) == (0, True, False)
    r2 = Study(tmp_path).table("r2")
    assert r2["model"].to_list() == ["mean", "pls", "pcr", "rf", "xgb", "nn1", "nn2"]
    assert (r2["r2"] - r2["r2"][0]).abs().max() < 2


def test_the_real_monthly_files_bad_tick_is_counted_out(sample_data, tmp_path):
    study = Study.init(tmp_path, [sample_data / "stocks/monthly_all.parquet"], models=["pls"], progress=False)
    study.build_features(progress=False)
    panel = study.table("panel")
    assert panel.filter(stock="mtbcp", month=date(2016, 2, 29))["excess_return"].to_list() == [None]
    assert panel["excess_return"].max() <= 50


def test_a_real_folder_of_one_file_a_ticker_runs(sample_data, tmp_path):
    files = [
        sample_data / "stocks/per_ticker",
        sample_data / "french/v202412/F-F_Research_Data_Factors_CSV.zip",
    ]
    study = Study.init(tmp_path, files, models=["pls"], universe={"min_stocks": 5}, progress=False, **UNEXPLAINED)
    assert study.run(progress=False).r2["r2"].is_finite().all()
    assert study.table("panel")["stock"].n_unique() == 10
