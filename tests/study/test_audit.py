"""The audit passes on honest pipelines, and fails on each leak planted in one."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import premia_features.macro_scaling
import premia_features.panel
import premia_features.rows.lookup
import premia_features.rows.macro
import premia_features.rows.signals
import premia_study.audit
import premia_study.fits
from premia import Panel, Study
from premia_evaluation.strategies import walk
from premia_evaluation.strategies.risk import RiskModel
from premia_study.fits import TestYear
from tests.markets import make_study, set_setting


def moved_parts(study, models=("pls",), months=("2014-06",)):
    audit = study.audit(months, models, progress=False)
    moved = set(audit.table.filter(pl.col("moved") > 0)["part"])
    assert audit.passed == (not moved)
    return moved


def traded(model):
    return {f"{model} {part}" for part in ("portfolios", "risk model", "costs", "strategies")}


def assert_passes_and_bites(audit):
    assert audit.passed, audit.table.filter(pl.col("moved") > 0)
    assert (audit.table["rows"] > 0).all()
    # The scrambling did reach the later rows, so the pass means something.
    assert audit.table.filter(pl.col("part").is_in(["features", "returns", "pls forecasts", *traded("pls")]))[
        "later_moved"
    ].all()


def test_it_passes_for_every_model(finished, cli):
    assert_passes_and_bites(finished.audit(progress=False))
    status, output, _ = cli("audit", finished.folder, "--models", "pls", "--months", "2015-12")
    assert status == 0
    assert "The audit passed" in output
    assert "vendor's own hindsight" in output


def test_it_passes_on_the_free_route_under_the_thesis_preset(market, tmp_path):
    study = make_study(tmp_path, market, files=["datashare.csv", "goyal.csv"], preset="thesis")
    audit = study.audit(progress=False)
    assert_passes_and_bites(audit)
    assert "interpolated earnings" in audit.notes[-1]


def test_it_passes_on_real_prices(sample_data, tmp_path):
    files = [
        sample_data / name for name in ("stocks/daily_600.parquet", "stocks/cik_ticker.csv", "goyal/Data2024.xlsx")
    ]
    study = Study.init(tmp_path, files, preset="quick", models=["pls", "rf"], progress=False)
    assert_passes_and_bites(study.audit(["2001-06"], progress=False))


@pytest.fixture
def with_signal(market, tmp_path):
    (tmp_path / "inputs").mkdir()
    rows = pl.read_csv(market / "datashare.csv", infer_schema=False).select("permno", "DATE", mine="lev")
    rows.write_csv(tmp_path / "mine.csv")
    entry = {"path": "mine.csv", "role": "signals", "lag_months": 2, "max_age_months": 3}
    return make_study(tmp_path, market, inputs=[entry])


def test_it_fails_when_a_signals_lag_is_ignored(with_signal, monkeypatch):
    assert not moved_parts(with_signal)
    honest = premia_features.rows.signals.months_later
    monkeypatch.setattr(premia_features.rows.signals, "months_later", lambda date, months: honest(date, months - 1))
    assert "features" in moved_parts(with_signal)


def test_it_fails_on_ranks_over_all_months(study, monkeypatch):
    honest = premia_features.panel._raw_features

    def ranked_over_all_months(source, *rest):
        pooled = source.table.rows.with_columns(pl.col(source.table.features).rank().cast(pl.Float32) / pl.len())
        return honest(replace(source, table=replace(source.table, rows=pooled.cast({pl.Float64: pl.Float32}))), *rest)

    monkeypatch.setattr(premia_features.panel, "_raw_features", ranked_over_all_months)
    # The monthly scaling then passes those ranks on as they are.
    monkeypatch.setattr(premia_features.panel, "scaled_range", np.nan_to_num)
    set_setting(study, '\nscaling = "rank"', '\nscaling = "minmax"')
    assert {"features", "pls forecasts"} <= moved_parts(study)


def test_it_fails_on_macro_scaled_on_all_years(finished, monkeypatch, cli):
    honest_rows, honest_scaler, everything = Panel.scored, premia_features.macro_scaling.MacroScaler.of, {}

    def remembering(store, years, before):
        everything["macro"] = honest_rows(store, list(store.years), before).macro
        return honest_rows(store, years, before)

    monkeypatch.setattr(Panel, "scored", remembering)
    monkeypatch.setattr(
        premia_features.macro_scaling.MacroScaler, "of", lambda _, how: honest_scaler(everything["macro"], how)
    )
    assert moved_parts(finished, ["rf"]) - traded("rf") == {"rf forecasts"}
    status, _, errors = cli("audit", finished.folder, "--models", "rf")
    assert status == 1
    assert "The audit failed" in errors


def test_it_fails_on_a_missing_macro_lag(finished, monkeypatch):
    honest = premia_features.rows.macro.delayed
    monkeypatch.setattr(
        premia_features.rows.macro, "delayed", lambda table, months: honest(table, 0 if months == 1 else months)
    )
    assert "macro state" in moved_parts(finished)


def test_it_fails_on_weights_from_the_month_being_earned(study, monkeypatch):
    # The leak check would stop the build before the audit could see this.
    set_setting(study, "leak_threshold = 0.15", "leak_threshold = 1")
    honest = premia_features.rows.lookup.Lookup.take

    def unlagged(lookup, columns, months_before=0):
        return honest(lookup, columns).with_columns(honest(lookup, ["ret"], months_before))

    monkeypatch.setattr(premia_features.rows.lookup.Lookup, "take", unlagged)
    assert moved_parts(study) == {"weights and industries", "mean portfolios", *traded("pls")}


def test_it_fails_on_portfolios_weighted_by_the_cap_at_the_months_end(finished, monkeypatch):
    honest, grown = premia_study.audit.portfolio_rows, pl.col("market_cap") * (1 + pl.col("excess_return"))
    monkeypatch.setattr(premia_study.audit, "portfolio_rows", lambda *given: honest(*given).with_columns(grown))
    assert moved_parts(finished) == {"mean portfolios", "pls portfolios"}


def test_it_fails_on_a_risk_model_that_is_given_the_months_own_return(finished, monkeypatch):
    honest_months, honest_forecast, ahead = walk.cross_sections, RiskModel.forecast, {}

    def remembering(blocks):
        for section, realised in honest_months(blocks):
            ahead["returns"] = realised
            yield section, realised

    def peeking(model, section, scores=None):
        honest_forecast(model, section, scores)
        copy = deepcopy(model)
        copy.learn(section, honest_forecast(copy, section, scores), ahead["returns"])
        return honest_forecast(copy, section, scores)

    monkeypatch.setattr(walk, "cross_sections", remembering)
    monkeypatch.setattr(RiskModel, "forecast", peeking)
    assert moved_parts(finished, ["rf"]) == traded("rf") - {"rf portfolios"}


def test_it_fails_on_costs_that_know_the_months_own_return(finished, monkeypatch):
    honest = walk.cross_sections

    def with_spreads(blocks):
        return ((replace(section, spreads=np.abs(then.returns) / 50), then) for section, then in honest(blocks))

    monkeypatch.setattr(walk, "cross_sections", with_spreads)
    assert {"rf costs", "rf strategies"} <= moved_parts(finished, ["rf"])


def test_it_fails_on_tuning_on_the_test_year(finished, monkeypatch):
    monkeypatch.setattr(TestYear, "validation", property(lambda year: year.panel.scored([year.year], year.year)))
    assert moved_parts(finished, models=None, months=None) & {
        "pls forecasts",
        "rf forecasts",
        "nn1 forecasts",
    }


def test_it_fails_on_ensemble_weights_from_the_test_year(market, tmp_path, monkeypatch):
    def learnt_on_the_test_year(spec, year, members):
        returns = year.rows("excess_return").to_series()
        inverse_errors = {name: 1 / ((returns - fit.forecasts) ** 2).mean() for name, fit in members.items()}
        rule, forecasts = honest(spec, year, members)
        total = sum(inverse_errors.values())
        return rule | {"weights": {member: value / total for member, value in inverse_errors.items()}}, forecasts

    study, honest = (
        make_study(tmp_path, market, models=["pls", "pcr", "blend"]),
        premia_study.fits.learn_rule,
    )
    monkeypatch.setattr(premia_study.fits, "learn_rule", learnt_on_the_test_year)
    assert moved_parts(study, ["blend"]) - traded("blend") == {"blend forecasts"}
