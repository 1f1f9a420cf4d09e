"""The live forecast, and the backtest that must later agree with it."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import percentileofscore

from premia import Study
from premia_study.ranking import main_drivers
from tests.markets import UNEXPLAINED, make_study, month_of, rewrite, set_setting

MONTHS = pl.date_range(date(2009, 1, 1), date(2016, 3, 1), "1mo", eager=True).dt.month_end()


def walks():
    closes = 50 * np.cumprod(1 + np.random.default_rng(0).normal(0.01, 0.08, (30, len(MONTHS))), axis=1)
    return pl.concat(
        pl.DataFrame({"date": MONTHS, "ticker": f"T{n}", "close": prices}) for n, prices in enumerate(closes)
    )


def fitted_years(study):
    fresh = study.status().filter(state="fresh").drop_nulls("test_year")
    return sorted(fresh.select("asset", "test_year").rows())


def test_januarys_forecast_from_prices_gets_the_new_years_fit_and_the_backtest_repeats_it(market, tmp_path):
    (tmp_path / "inputs").mkdir()
    walks().filter(pl.col("date").dt.year() < 2016).write_csv(tmp_path / "inputs/prices.csv")
    models = ["pls", "ridge", "blend"]
    study = Study.init(tmp_path, [market / "goyal.csv"], models=models, progress=False, **UNEXPLAINED)
    live = study.forecast(progress=False)
    assert (live.model, live.month, len(live.table)) == ("blend", date(2016, 1, 31), 30)
    assert [task for task in fitted_years(study) if task[0] in models] == [(name, 2016) for name in sorted(models)]
    assert {year for _, year in fitted_years(study)} == {2016}
    assert live.sources["Tuned, then refitted, on"].endswith("to 2015")
    assert (live.sources["Macro state"], "prices 2015-12-31" in live.sources["The inputs end"]) == (
        "from 2015-12",
        True,
    )

    walks().write_csv(tmp_path / "inputs/prices.csv")
    assert study.run(years=[2016], progress=False).fitted == []
    assert "April 2016" in study.report_path.read_text(encoding="utf-8").partition('<section id="ranking">')[2]
    assert study.table("fits").filter(model="blend")["fingerprint"].item() == live.fingerprint
    backtest = study.table("forecasts").filter(model="blend", month=live.month)
    assert backtest["excess_return"].count() == 30
    columns = ["stock", "forecast"]
    assert_frame_equal(live.table.select(columns), backtest.select(columns), check_row_order=False, rel_tol=1e-9)


def test_every_models_live_forecast_equals_its_backtest(finished, study):
    rewrite(study.folder / "inputs/datashare.csv", lambda rows: rows.filter(month_of(rows) <= 201606))
    for name in ("crsp.csv", "goyal.csv"):
        rewrite(study.folder / "inputs" / name, lambda rows: rows.filter(month_of(rows) <= 201605))
    later = finished.table("forecasts").filter(month=date(2016, 6, 30))
    study.forecast(drivers=0, progress=False)
    for (model,), backtest in later.group_by("model"):
        live = study.forecast(model, drivers=0, progress=False)
        assert not any("already holds returns" in note for note in live.notes)
        columns = ["stock", "month", "forecast"]
        assert_frame_equal(live.table.select(columns), backtest.select(columns), check_row_order=False, abs_tol=1e-8)


def test_an_annual_forecast_without_macro_data_or_caps_equals_its_backtest(tmp_path, cli):
    (tmp_path / "inputs").mkdir()
    walks().filter(pl.col("date") < date(2015, 6, 1)).write_csv(tmp_path / "inputs/prices.csv")
    settings = {"first_test_year": 2014, "validation_years": 2, "features": {"horizon": 12}, **UNEXPLAINED}
    study = Study.init(tmp_path, models=["ols"], progress=False, **settings)
    assert "the 12 months from June 2015" in cli("forecast", tmp_path, "--out", tmp_path / "live.parquet")[1]
    walks().write_csv(tmp_path / "inputs/prices.csv")
    assert study.run(years=[2015], progress=False).fitted == []
    live, columns = pl.read_parquet(tmp_path / "live.parquet"), ["model", "stock", "month", "forecast"]
    backtest = study.table("forecasts").filter(model="ols", month=date(2015, 6, 30))
    assert_frame_equal(live.select(columns), backtest.select(columns), check_row_order=False, rel_tol=1e-9)


def test_the_default_model_is_chosen_on_validation_and_its_drivers_are_its_shap_values(finished):
    made = finished.forecast(month="2014-03", drivers=99, progress=False)
    fits = finished.table("fits").filter(pl.col("model") != "mean", test_year=2014)
    assert made.model == fits.sort("validation_mse")["model"][0]
    assert made.table["forecast"].is_sorted(descending=True)
    assert (made.table["rank"][0], made.table["decile"][0], made.table["decile"][-1]) == (1, 10, 1)
    best = made.table.row(0, named=True)
    explanation = finished.explain(made.model, best["stock"], "2014-03")
    largest = np.abs(explanation.values).argmax()
    assert best["driver_1"] == explanation.feature_names[largest]
    assert best["contribution_1"] == pytest.approx(explanation.values[largest])


def test_drivers_go_by_size_and_zero_is_none():
    contributions = pl.DataFrame({"stock": ["a", "b"], "Base": [9.0, 9.0], "ep": [0.1, 0.0], "bm": [-0.3, 0.2]})
    assert main_drivers(contributions, 5).rows() == [("a", "bm", -0.3, "ep", 0.1), ("b", "bm", 0.2, None, None)]


def test_a_last_test_year_does_not_hold_the_forecast_back_and_old_macro_data_is_named(market, tmp_path):
    study = make_study(tmp_path, market)
    set_setting(study, "first_test_year = 2013", "first_test_year = 2013\nlast_test_year = 2014")
    rewrite(tmp_path / "inputs/goyal.csv", lambda rows: rows.filter(month_of(rows) <= 201608))
    made = study.forecast(progress=False)
    assert (made.month, made.sources["Macro state"]) == (date(2016, 12, 31), "from 2016-08, carried forward")


def test_the_command_prints_both_ends_and_writes_every_stock(finished, cli, tmp_path):
    status, output, _ = cli("forecast", finished.folder, "--model", "RF", "--top", 3, "--out", tmp_path / "now.csv")
    fingerprint = finished.table("fits").filter(model="rf", test_year=2016)["fingerprint"].item()
    assert status == 0
    assert all(part in output for part in ("December 2016", "3 highest", "3 lowest", "simulated", fingerprint[:12]))
    assert len(pl.read_csv(tmp_path / "now.csv")) == len(finished.table("panel").filter(month=date(2016, 12, 31)))
    flat = cli("forecast", finished.folder, "--model", "mean")[1]
    assert "there is no ranking" in flat and "highest" not in flat


def test_one_stocks_rank_and_drivers_are_printed_by_forecast_and_explain_alike(finished, cli):
    made = finished.forecast("rf", progress=False)
    stock, stocks = made.table["stock"][1], len(made.table)
    first = made.drivers.filter(stock=stock).row(0, named=True)
    assert (first["driver"], first["contribution"]) == made.table.select("driver_1", "contribution_1").row(1)
    month = made.table.select("stock", date=pl.lit(made.month))
    values = finished.features(month, scaled=False)[first["driver"]].fill_nan(None)
    assert first["percentile"] == pytest.approx(percentileofscore(values.drop_nulls(), values[1], "mean"))
    options = finished.folder, "--model", "rf", "--stock", stock, "--month", "2016-12"
    for command in ("forecast", "explain"):
        output = cli(command, *options)[1]
        assert f"Rank: {made.table['rank'][1]} of {stocks}, " in output
        assert first["meaning"] in output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--stock", "nobody", "--model", "pls"], "No stock 'nobody' is ranked for 2016-12"),
        (["--model", "lasso"], "not among this study's models"),
        (["--month", "2012-12"], "from 2013-01 to 2016-12"),
        (["--month", "June"], "month"),
        (["--out", "now.doc"], "must end in"),
    ],
)
def test_bad_options_are_refused(finished, cli, options, message):
    status, _, errors = cli("forecast", finished.folder, *options)
    assert (status, message in errors) == (1, True)
