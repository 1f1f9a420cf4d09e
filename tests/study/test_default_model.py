"""The default model in a study: it reads past returns, honestly, and is explained with them."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge

import premia
import premia_study.panel
from premia import Panel, Study
from premia_schemas.errors import InputError
from tests.markets import make_frame

COLUMNS = {"stock": "firm", "date": "period", "ret": "gain", "market_cap": "worth"}
DATING = {"known_at": "month_end", "return_month": "next"}
SETTINGS = {
    "validation_years": 1,
    "first_test_year": 2014,
    "progress": False,
    "model": {"mix": {"trees": 24, "units": 16}},
    "clusters": {"enabled": False},
    "explain": {"shap_rows": 60},
}


def reversing():
    """A third of each month's return is undone in the next, and no feature says so."""
    frame = make_frame(stocks=80)
    return frame.assign(gain=frame["gain"] - 0.35 * frame.groupby("firm")["gain"].shift().fillna(0))


def stored(folder, frame, **settings):
    frame.to_parquet(folder / "rows.parquet")
    entry = {"path": folder / "rows.parquet", "role": "characteristics", "columns": COLUMNS, "return_kind": "total"}
    return Study.init(folder / "study", [entry | DATING], **SETTINGS | settings)


def forecasts(result, model="mix"):
    return result.table("forecasts").filter(model=model).select("stock", "month", "forecast")


@pytest.fixture(scope="module")
def panel():
    return Panel.from_frame(reversing(), **COLUMNS, **DATING)


@pytest.fixture(scope="module")
def result(panel):
    return premia.walk_forward(panel, **SETTINGS)


def test_it_finds_a_reversal_that_no_feature_holds_and_says_so(result, tmp_path):
    r2 = dict(result.table("r2_within").select("model", "r2").rows())
    assert r2["mix"] > 5 > 1 > r2["lasso"]
    live = result.forecast()
    assert (live.model, live.table["driver_1"].mode().item()) == ("mix", "Residual 1m")
    falls = result.table("importance").filter(method="zero").sort("delta_r2")
    assert falls.select("model", "variable").row(-1) == ("mix", "Residual 1m")
    assert "Residual 1m" not in falls.filter(model="pls")["variable"]
    explained = result.explain("mix", None, "2015-06")
    june = forecasts(result).filter(month=pl.date(2015, 6, 30))["forecast"]
    np.testing.assert_allclose(explained.base_values + explained.values.sum(axis=1), june, atol=1e-6)
    assert "over its volatility" in result.report(tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_year_is_the_same_alone_as_in_order_and_when_stored(result, tmp_path):
    study = stored(tmp_path, reversing(), models=["mix"], explain={"enabled": False})
    study.run(years=[2015], progress=False)
    assert forecasts(study).equals(forecasts(result).filter(pl.col("month").dt.year() == 2015))


def test_an_ensemble_with_it_is_explained_by_its_members(panel):
    both = premia.walk_forward(panel, {"mix": "mix", "mine": Ridge(), "average": "average"}, years=[2015], **SETTINGS)
    mix, mine, average = (both.explain(name, "F3", "2015-06") for name in ("mix", "mine", "average"))
    np.testing.assert_allclose(average.values, (mix.values + np.pad(mine.values, (0, 18))) / 2, atol=1e-7)


def test_the_fitted_model_forecasts_a_panel_or_its_rows_and_refuses_rows_with_no_past(panel, result):
    model, rows = result.model("mix", 2015), panel.table("panel")
    in_2015, expected = (rows["month"].dt.year() == 2015).to_numpy(), forecasts(result).tail(12 * 80)["forecast"]
    np.testing.assert_allclose(model.predict(panel)[in_2015], expected, atol=1e-12)
    np.testing.assert_allclose(model.predict(rows.filter(in_2015).reverse())[::-1], expected, atol=1e-7)
    with pytest.raises(InputError, match="reads each stock's past returns"):
        model.predict(rows.drop("stock"))


def test_the_audit_passes_and_would_see_the_months_own_return(result, monkeypatch):
    assert result.audit(["2015-06"], ["mix"]).passed
    honest = Panel.rows

    def peeking(panel, name, years=None, columns=None):
        return (
            honest(panel, "panel", years, ["excess_return"])
            if columns == ["last_return"]
            else honest(panel, name, years, columns)
        )

    monkeypatch.setattr(premia_study.panel.Panel, "rows", peeking)
    assert "mix forecasts" in result.audit(["2015-06"], ["mix"]).table.filter(pl.col("moved") > 0)["part"]


def test_a_return_from_before_a_rolling_window_refits_it_and_no_other_model(tmp_path):
    frame = reversing()
    study = stored(tmp_path, frame, models=["pls", "mix"], split={"training_years": 1}, explain={"enabled": False})
    study.run(years=[2015], progress=False)
    before = study.table("fits")["fingerprint"]
    frame.assign(gain=frame["gain"].mask(frame.index == 100, 0.5)).to_parquet(tmp_path / "rows.parquet")
    study.run(years=[2015], progress=False)
    assert study.table("fits").filter(pl.col("fingerprint") != before)["model"].to_list() == ["mix"]
