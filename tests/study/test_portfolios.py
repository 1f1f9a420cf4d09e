"""Portfolios through the whole pipeline."""

import numpy as np
import polars as pl
import pytest

from premia_schemas.errors import StoreError
from tests.markets import make_study, set_setting

PLS = {"model": "pls", "universe": "all"}


def test_value_weighted_deciles_add_up_to_the_market_of_the_stored_panel(finished):
    panel, table = finished.table("panel"), finished.table("portfolios")
    assert table.columns[:6] == ["model", "weighting", "universe", "month", "decile", "excess_return"]
    cap, earned = pl.col("market_cap"), pl.col("excess_return").fill_null(0)
    market = panel.group_by("month").agg(market=(cap * earned).sum() / cap.sum())
    flat = table.filter(model="mean", weighting="value", universe="all").join(market, "month")
    assert len(flat) == 10 * 48
    assert flat["excess_return"].to_list() == pytest.approx(flat["market"].to_list())


def test_every_models_deciles_are_of_its_own_stored_forecasts(finished):
    stored = finished.table("forecasts").group_by("model", "month").agg(stored=pl.col("forecast").mean())
    deciles = finished.table("portfolios").filter(weighting="equal", universe="all")
    pooled = deciles.group_by("model", "month").agg(pl.col("forecast").dot("stocks") / pl.col("stocks").sum())
    both = pooled.join(stored, ["model", "month"])
    assert "rf" in both["model"]
    assert both["forecast"].to_list() == pytest.approx(both["stored"].to_list())


def test_a_new_cost_and_a_factor_file_refit_nothing(study):
    fits, before = study.table("fits"), study.table("long_short")
    with pytest.raises(StoreError, match="needs monthly factor returns"):
        study.table("alphas")
    random, months = np.random.default_rng(0), before["month"].unique().sort()
    lines = [f"{month:%Y%m}," + ",".join(f"{value:.2f}" for value in random.normal(0, 4, 3)) for month in months]
    (study.folder / "inputs" / "french.csv").write_text("\n".join(["Factors", ",Mkt-RF,SMB,HML", *lines]))
    set_setting(study, "cost_bps = 25", "cost_bps = 0")
    study.run(progress=False)
    assert study.table("fits").equals(fits)
    assert study.table("long_short").equals(before.with_columns(net_spread="spread"))
    assert set(study.table("alphas")["factors"]) == {"capm", "ff3"}


def test_at_a_twelve_month_horizon_portfolios_still_earn_one_months_returns(finished, market, tmp_path):
    annual = make_study(tmp_path, market, features={"horizon": 12})
    annual.run(progress=False)
    ours, monthly = (own.table("portfolios").filter(model="mean").drop("forecast") for own in (annual, finished))
    assert ours.equals(monthly)
    assert "held for one" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_compare_gives_each_studys_sharpe_ratio(finished, study):
    compared = finished.compare(study).filter(model="pls")
    sharpe = finished.table("portfolio_summary").filter(**PLS, weighting="value", scenario="base")["sharpe"].item()
    assert compared.select("weighting", "sharpe_a", "sharpe_b", "spread_t").row(0) == ("value", sharpe, sharpe, None)
