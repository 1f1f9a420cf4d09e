"""Forecasting the next twelve months."""

import math
import shutil

import polars as pl
import pytest
import statsmodels.api as sm

from premia_evaluation.inference import widening
from premia_schemas.errors import LeakError
from tests.features.tables import build
from tests.markets import FILES, make_study, month_of, rewrite

ANNUAL = {"features": {"horizon": 12}}
NUMBER = pl.col("month").dt.year() * 12 + pl.col("month").dt.month()


def test_targets_equal_a_plain_loop(market):
    files = [market / name for name in FILES]
    monthly = build(files).panel.select("stock", NUMBER, "excess_return").drop_nulls()
    returns, last = {(stock, month): value for stock, month, value in monthly.rows()}, monthly["month"].max()
    annual, left_early, halted = build(files, **ANNUAL), 0, 0
    crsp = pl.read_csv(market / "crsp.csv", infer_schema=False)
    earned = crsp.filter(pl.col("RET").cast(float, strict=False) >= -1).select("PERMNO", month=month_of(crsp))
    earned = {(stock, month // 100 * 12 + month % 100) for stock, month in earned.rows()}
    for stock, month, target in annual.panel.select("stock", NUMBER, "excess_return").rows():
        span = []
        while len(span) < 12 and (stock, month + len(span)) in returns:
            span.append(1 + returns[stock, month + len(span)])
        if any((stock, later) in earned for later in range(month + len(span), month + 12)):
            # It trades again, or is out of the study for a while. tests/prices/test_faults.py has such targets.
            halted += 1
            continue
        left_early += 0 < len(span) < 12 and month + 11 <= last
        assert target == (pytest.approx(math.prod(span) - 1) if span and month + 11 <= last else None)
    assert left_early > 50
    assert halted < len(annual.panel) / 20
    assert annual.accounting.filter(input="datashare.csv")["rows"].sum() == len(annual.panel)


@pytest.mark.parametrize(("refit", "last_month"), [(False, "2012-01-31"), (True, "2014-01-31")])
def test_rows_that_reach_into_the_next_window_are_not_fitted(market, tmp_path, refit, last_month):
    study = make_study(tmp_path, market, fitting={"refit": refit}, **ANNUAL)
    study.run(years=[2015], progress=False)
    fitted = study.table("panel").filter(pl.col("month").cast(str) <= last_month)
    constant = study.table("forecasts").filter(model="mean")["forecast"].unique().item()
    assert constant == pytest.approx(fitted["excess_return"].mean())


def test_new_months_refit_nothing_and_the_audit_passes(market, tmp_path):
    study = make_study(tmp_path, market, models=["pls", "blend"], fitting={"refit": True}, **ANNUAL)
    for name in FILES:
        rewrite(tmp_path / "inputs" / name, lambda rows: rows.filter(month_of(rows) < 201603))
    study.run(progress=False)
    for name in FILES:
        shutil.copy(market / name, tmp_path / "inputs")
    assert study.run(progress=False).fitted == []
    assert study.audit(["2014-01", "2015-06"], progress=False).passed


def test_it_is_scored_as_annual_with_eleven_lags(market, tmp_path, cli):
    study = make_study(tmp_path, market, preset="thesis", **ANNUAL)
    assert "annual R²" in cli("run", tmp_path)[1]
    assert set(study.table("r2")["horizon"]) == {"annual"}
    errors = (
        study.table("forecasts").drop_nulls().with_columns(loss=(pl.col("excess_return") - pl.col("forecast")) ** 2)
    )
    losses = errors.pivot("model", index="month", values="loss", aggregate_function="mean").sort("month")
    difference = (losses["mean"] - losses["pls"]).to_numpy()
    fit = sm.OLS(difference, difference * 0 + 1).fit(cov_type="HAC", cov_kwds={"maxlags": 11, "use_correction": False})
    assert study.table("dm")["statistic"].item() == pytest.approx(fit.tvalues[0] / widening(len(difference), 12))


def test_a_signal_that_knows_the_later_months_stops_the_run(market, tmp_path):
    files = [market / name for name in FILES]
    ahead = pl.col("excess_return").shift(-1).over("stock")
    build(files, **ANNUAL).panel.select("stock", date=pl.col("month").dt.offset_by("-1mo"), mine=ahead).write_csv(
        tmp_path / "m"
    )
    entry = {"path": str(tmp_path / "m"), "role": "signals", "lag_months": 0, "max_age_months": 1}
    with pytest.raises(
        LeakError, match=r"mine has a rank correlation of 0.\d\d with the return that it is to forecast"
    ):
        build([*files, entry], **ANNUAL)
