"""What the strategies hold, pay and earn, against a plain loop and markets whose best portfolio is known."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import premia_simulate.market
from premia_evaluation.portfolios import backtest
from premia_evaluation.strategies.cross_sections import Block
from premia_evaluation.strategies.tables import run_strategies
from premia_features.scaling import scaled_ranks
from premia_schemas.errors import SettingsError
from premia_schemas.portfolio_settings import STRATEGY_NAMES, PortfolioSettings
from premia_simulate import MarketShape
from tests.evaluation.frames import cell, month_ends
from tests.strategies.markets import factor_market, traded

CAPITAL = 2e5
ROWS = factor_market(gaps=0.04).with_columns(
    traded_value=pl.when(pl.int_range(pl.len()) % 9 > 0).then(10 * pl.col("market_cap")),
    bid_ask_spread=pl.when(pl.int_range(pl.len()) % 7 > 0).then(pl.col("volatility") / 20),
)


@pytest.fixture(scope="module")
def costly():
    return traded(ROWS, capital=CAPITAL, borrow_fee_bps=120)


def plain_returns(holdings, rows):
    """Each month's gross return, turnover and three costs, from the holdings alone."""
    held, rates = {}, {}
    for (month,), stocks in rows.filter(pl.col("month") >= holdings["month"].min()).group_by(
        "month", maintain_order=True
    ):
        weights = dict(holdings.filter(month=month).select("stock", "weight").rows())
        thin, returns = stocks["traded_value"].quantile(0.1, "linear"), {}
        for row in stocks.to_dicts():
            returns[row["stock"]] = row["excess_return"] or 0
            rates[row["stock"]] = (row["bid_ask_spread"] or 0.005) / 2, 0.2 / (row["traded_value"] or thin)
        trades = {stock: weights.get(stock, 0) - held.get(stock, 0) for stock in weights | held}
        gross = sum(weight * returns[stock] for stock, weight in weights.items())
        yield (
            gross,
            sum(map(abs, trades.values())),
            sum(rates[stock][0] * abs(trade) for stock, trade in trades.items()),
            sum(CAPITAL / 2 * rates[stock][1] * trade**2 for stock, trade in trades.items()),
            sum(0.001 * -weight for weight in weights.values() if weight < 0),
        )
        held = {stock: weight * (1.002 + returns[stock]) / (1.002 + gross) for stock, weight in weights.items()}


@pytest.mark.parametrize("strategy", STRATEGY_NAMES)
def test_returns_and_costs_recomputed_from_the_holdings_are_those_reported(costly, strategy):
    holdings, months = (costly[0][name].filter(strategy=strategy) for name in ("holdings", "strategy_returns"))
    plain = np.array(list(plain_returns(holdings, ROWS)))
    np.testing.assert_allclose(
        months["gross", "turnover", "spread_cost", "impact_cost", "borrow_cost"], plain, atol=1e-12
    )
    np.testing.assert_allclose(months["net"], plain[:, 0] - plain[:, 2:].sum(axis=1), atol=1e-12)
    assert cell(costly[0]["strategy_summary"], "largest_position", strategy=strategy) == holdings["weight"].abs().max()
    first_year = cell(costly[0]["strategy_years"], "net", strategy=strategy, year=1988)
    assert first_year == pytest.approx(np.prod(1 + months["net"][:12].to_numpy()) - 1)


def test_the_attribution_adds_up(costly):
    for (strategy,), rows in costly[0]["attribution"].group_by("strategy"):
        months = costly[0]["strategy_returns"].filter(strategy=strategy)
        lead = (months["gross"] - months["benchmark"].fill_null(0)).mean()
        assert (rows["mean"].sum(), rows["risk_share"].sum()) == pytest.approx((lead, 1))
        assert cell(rows, "exposure", factor="value") > 0


def test_it_says_which_costs_it_charged(costly):
    assert " ".join(costly[1].costs).count("half its stock's bid-ask spread, or a flat 25 basis points in the 14.") == 1
    assert "a fund of 200,000" in costly[1].costs[1]
    flat, record = traded(ROWS.drop("traded_value").head(900), use_spreads=False, cost_bps=10)
    assert "flat 10 basis points" in record.costs[0] and "no traded values" in record.costs[1]
    assert "capacity" not in flat
    np.testing.assert_allclose(flat["strategy_returns"]["spread_cost"], 0.001 * flat["strategy_returns"]["turnover"])


def test_a_fund_far_too_large_for_its_market_still_gets_weights():
    months = traded(ROWS.head(900), capital=1e18, neutral="industries")[0]["strategy_returns"]
    assert months.filter(strategy="optimal")["leverage"].max() < 1e-9
    np.testing.assert_allclose(months.filter(strategy="long_only")["leverage"], 1)


def test_a_spread_that_was_estimated_as_zero_is_not_free():
    spreads = pl.Series([0.0, 0.002, 0.004, 0.006, 0.008, 0.01, None, None, None, 0.0])
    rows = factor_market(10, 1).with_columns(bid_ask_spread=spreads, truth=pl.int_range(10).cast(float))
    assert traded(rows, history=0, strategies="deciles")[0]["strategy_returns"]["spread_cost"].item() == 2 * 0.004 / 2


def test_a_larger_fund_earns_less_and_the_optimiser_loses_least(costly):
    capacity = costly[0]["capacity"]
    for _, sizes in capacity.group_by("strategy"):
        assert len(sizes) == 5 and sizes["capital"].is_sorted()
        assert sizes["net_sharpe"][0] > sizes["net_sharpe"][-1]
    largest = capacity.filter(capital=capacity["capital"].max())
    assert largest.top_k(1, by="net_sharpe")["strategy"].item() == "optimal"
    summary = cell(costly[0]["strategy_summary"], "net_sharpe", strategy="optimal")
    assert cell(capacity, "net_sharpe", strategy="optimal", capital=CAPITAL) == summary


@pytest.mark.parametrize("weighting", ["equal", "value"])
def test_the_deciles_strategy_earns_the_long_short_spread(weighting):
    spreads = backtest(ROWS.with_columns(Exchange=None), ["truth"], PortfolioSettings()).tables["long_short"]
    expected = spreads.filter(weighting=weighting, universe="all", scenario="base")["spread"][12:]
    found = traded(ROWS.drop("traded_value"), strategies="deciles", weighting=weighting)[0]["strategy_returns"]
    np.testing.assert_allclose(found["gross"], expected, atol=1e-12)


def test_banded_keeps_a_stock_until_it_leaves_the_band():
    places = [*range(10), *[0, 1, 2, 3, 4, 5, 6, 9, 8, 7], *[3, 0, 1, 2, 4, 5, 9, 7, 8, 6]]
    rows = factor_market(10, 3).with_columns(truth=pl.Series(places, dtype=float))
    held = traded(rows, history=0, strategies="banded")[0]["holdings"]
    by_month = [
        dict(zip(part["stock"].str.tail(1), part["weight"], strict=True)) for part in held.partition_by("month")
    ]
    assert by_month == [{"0": -1, "9": 1}, {"0": -1, "7": 0.5, "9": 0.5}, {"1": -1, "6": 0.5, "7": 0.5}]


def test_every_limit_holds_in_every_month():
    limits = {"max_position": 0.06, "max_leverage": 1.5, "neutral": ["industries", "Quality"]}
    tables, record = traded(ROWS.drop("traded_value"), target_volatility=0.3, **limits)
    for strategy, total in (("optimal", 0), ("long_only", 1)):
        rows = ROWS.join(tables["holdings"].filter(strategy=strategy), ["stock", "month"], "left").fill_null(0)
        benchmark = total * pl.col("market_cap") / pl.col("market_cap").sum().over("month")
        rows = rows.filter(pl.col("month").dt.year() > 1987).with_columns(active=pl.col("weight") - benchmark)
        assert rows.group_by("month", "industry").agg(pl.sum("active"))["active"].abs().max() < 1e-9
        assert rows.group_by("month").agg(pl.col("active").dot("quality"))["active"].abs().max() < 1e-9
        assert (rows["weight"].min(), rows["weight"].max()) == (0 if total else -0.06, 0.06)
    assert tables["strategy_returns"].filter(strategy="optimal")["leverage"].max() == pytest.approx(1.5)
    assert "below its target volatility in 36 of 36 months" in record.caveats[0]


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"max_position": 0.01}, "1988-01: 20 stocks at max_position = 0.01 hold only 20.0%"),
        ({"max_position": 0.051, "neutral": "industries"}, "match the benchmark in industries"),
    ],
)
def test_limits_that_cannot_all_be_met_are_refused(limits, message):
    with pytest.raises(SettingsError, match=message):
        traded(factor_market(20, 14), **limits)


def test_the_scale_and_level_of_the_forecasts_change_nothing():
    rows = factor_market(30, 20)
    moved = rows.with_columns(truth=400 * pl.col("truth") + pl.col("month").dt.month())
    assert_frame_equal(traded(rows)[0]["holdings"], traded(moved)[0]["holdings"], abs_tol=1e-7)


def test_a_flat_forecast_holds_nothing_but_the_benchmark():
    tables, _ = traded(factor_market(30, 15).with_columns(truth=0.01))
    assert tables["holdings"]["strategy"].unique().to_list() == ["long_only"]
    first = tables["strategy_returns"].filter(strategy="long_only").row(0, named=True)
    assert first["gross"] == pytest.approx(first["benchmark"])
    assert tables["strategy_summary"]["sharpe"].count() == 1


def test_the_optimiser_learns_to_stop_paying_for_a_forecast_of_noise():
    rows = factor_market(100, 132)
    rows = rows.with_columns(truth=np.random.default_rng(1).normal(size=len(rows)))
    months = traded(rows, strategies="optimal")[0]["strategy_returns"]
    assert months["turnover"][-24:].mean() < months["turnover"][:12].mean() / 3


@settings(max_examples=15)
@given(st.integers(2, 25), st.integers(0, 99), st.sampled_from(["stale", "wild", "ruined", "tied", "unknown"]))
def test_small_odd_markets_are_traded_within_the_rules(stocks, seed, oddity):
    row, earned = pl.int_range(pl.len()), pl.col("excess_return")
    change = {
        "stale": earned * 0,
        "wild": pl.when(row % 11 == 0).then(80.0).otherwise(earned).alias("excess_return"),
        "ruined": pl.when(row % 3 == 0).then(-1.002).otherwise(earned).alias("excess_return"),
        "tied": (pl.col("truth") > 0.005).cast(float),
        "unknown": pl.when(pl.col("month").dt.month() % 4 > 0).then(pl.col("excess_return", "market_cap")).name.keep(),
    }[oddity]
    tables, _ = traded(factor_market(stocks, 14, seed, gaps=0.15).with_columns(change), history=seed % 3)
    sums = tables["holdings"].group_by("strategy", "month").agg(pl.sum("weight"))
    np.testing.assert_allclose(sums["weight"], sums["strategy"] == "long_only", atol=1e-9)
    assert tables["strategy_returns"]["net", "forecast_volatility"].null_count().row(0) == (0, 0)


def simulated_with_its_best_returns(monkeypatch, seed):
    """The simulated market, and what Σ⁻¹μ earns in it at a steady volatility, from the true Σ and μ."""
    honest, months = premia_simulate.market.draw_returns, []

    def recording(stocks, ranks, means, delistings, market_volatility, *shocks):
        drawn = honest(stocks, ranks, means, delistings, market_volatility, *shocks)
        styles = [0.015 * ranks["mvel1"], 0.01 * ranks["ep"], 0.01 * ranks["agr"], stocks.beta * market_volatility]
        loadings = np.column_stack([*styles, 0.02 * (stocks.industry[:, None] == np.unique(stocks.industry))])
        specific = np.expm1((0.082 * stocks.riskiness * np.exp(-0.3 * ranks["mvel1"])) ** 2)
        best, safest = np.linalg.solve(loadings @ loadings.T + np.diag(specific), np.c_[means, 0 * means + 1]).T
        best -= safest * best.sum() / safest.sum()
        columns = {"stock": stocks.permno.astype(str), "industry": stocks.industry.copy(), "truth": means}
        months.append((columns | {"excess_return": drawn.ret}, best @ drawn.ret / np.sqrt(best @ means)))
        return drawn

    monkeypatch.setattr(premia_simulate.market, "draw_returns", recording)
    shape = MarketShape(years=16)
    market, blocks = premia_simulate.market.Market(shape, seed), []
    market.warm_up()
    for month, printed in zip(month_ends(192), market, strict=True):
        rows = pl.DataFrame(months[-1][0] | {"month": month})
        features = scaled_ranks(np.array([printed.datashare[name] for name in shape.characteristics], np.float32))
        blocks.append(Block(rows, pl.DataFrame(features.T), rows.select(["truth"] if len(blocks) >= 72 else [])))
    return blocks, np.array([best for _, best in months[-120:]])


def test_with_the_true_means_and_no_costs_it_earns_nine_tenths_of_the_true_covariances_sharpe_ratio(monkeypatch):
    blocks, best = simulated_with_its_best_returns(monkeypatch, seed=1)
    tables, _ = run_strategies(blocks, ["truth"], PortfolioSettings(strategies="optimal", cost_bps=0, borrow_fee_bps=0))
    assert tables["strategy_summary"]["sharpe"].item() > 0.9 * 12**0.5 * best.mean() / best.std(ddof=1) > 5
    assert 0.8 < tables["risk_calibration"]["ratio"].item() < 1.2
