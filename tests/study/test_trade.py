"""The strategies through a study, and `trade`."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import premia
from premia import PremiaError
from premia_report.blocks import Table
from premia_report.formatting import decimal
from premia_report.study.sections.strategies import strategies, strategy_findings
from tests.evaluation.frames import cell
from tests.markets import set_setting
from tests.strategies.markets import factor_market

ROWS = factor_market(40, 72).with_columns(
    pl.when(pl.col("month") < pl.max("month")).then("excess_return"),
    pl.col("industry").replace_strict({1: "Banks", 2: "Mines", 3: "<b>Shops"}),
    traded_value=100 * pl.col("market_cap"),
)
FEATURES = ["quality", "truth", "value"]
ENTRY = {"known_at": "month_start", "return_month": "same", "return_kind": "excess"}
FRAME = ROWS.drop("RiskFree", "volatility")
SPLIT = {"models": ["ols"], "first_test_year": 1991, "validation_years": 1, "progress": False}
QUIET = {"explain": {"enabled": False}, "clusters": {"enabled": False}}


@pytest.fixture(scope="module")
def result():
    return premia.walk_forward(premia.Panel.from_frame(FRAME, features=FEATURES, **ENTRY), **SPLIT, **QUIET)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Never run, so the first trade must fit what it needs."""
    folder, inputs = tmp_path_factory.mktemp("traded"), [{"frame": FRAME, **ENTRY}]
    return premia.Study.init(folder, inputs, features={"characteristics": FEATURES}, **SPLIT, **QUIET)


def test_a_stored_study_one_in_memory_and_a_frame_of_forecasts_trade_alike(result, stored):
    assert_frame_equal(stored.trade(progress=False).table, result.trade().table)
    for name in ("holdings", "strategy_returns", "attribution", "capacity"):
        assert_frame_equal(stored.table(name), result.table(name), check_exact=True)
    forecasts = result.table("forecasts").filter(model="ols").select("stock", "month", ols="forecast")
    framed = premia.backtest(FRAME.join(forecasts, ["stock", "month"], "left"), "ols", features=FEATURES)
    # The panel holds its ranks in single precision.
    np.testing.assert_allclose(framed["strategy_returns"]["net"], result.table("strategy_returns")["net"], atol=1e-6)
    assert "Mines" in framed["attribution"]["factor"] and "Mines" in result.table("attribution")["factor"]
    assert "Every trade pays a flat 25 basis points" in " ".join(framed.notes)


@pytest.mark.parametrize("strategy", ["optimal", "long_only", "banded"])
def test_from_the_backtests_holdings_it_gives_the_backtests_weights_and_figures(result, strategy):
    holdings, months = (result.table(name).filter(strategy=strategy) for name in ("holdings", "strategy_returns"))
    before, month = months.tail(2).to_dicts()
    grown = pl.col("weight") * (1 + pl.col("excess_return")) / (1 + before["gross"])
    drifted = holdings.filter(month=before["month"]).join(ROWS, ["stock", "month"]).select("stock", grown)
    made = result.trade(drifted, strategy=strategy, month=month["month"])
    weights = made.table.filter(pl.col("weight") != 0).select("stock", "weight").sort("stock")
    assert_frame_equal(weights, holdings.filter(month=month["month"]).select("stock", "weight"), abs_tol=1e-7)
    found = [made.figures[name] for name in ("cost", "turnover", "volatility")]
    assert found == pytest.approx([month["cost"], month["turnover"], month["forecast_volatility"]], rel=1e-5)


def test_the_newest_month_replays_nothing_and_a_larger_fund_trades_less(result, monkeypatch):
    result.table("holdings")
    monkeypatch.setattr("premia_evaluation.strategies.walk.walk", None)
    small, large = result.trade(capital=1e3), result.trade(capital=1e8)
    assert small.month == ROWS["month"].max() > result.table("holdings")["month"].max()
    assert large.figures["turnover"] < small.figures["turnover"] / 2
    assert small.figures["expected_return"] == pytest.approx(small.table["weight"].dot(small.table["expected_return"]))


def test_the_command_names_a_holding_that_is_gone_and_its_file_can_be_read_back(stored, cli, tmp_path):
    holdings, out = tmp_path / "held.csv", tmp_path / "trades.csv"
    holdings.write_text('Ticker,Market value\nS00003,"20,000.00"\nENRON,-5000\ns00004,0\n')
    status, output, _ = cli("trade", stored.folder, "--holdings", holdings, "--capital", "1e6", "--out", out)
    assert (status, "not in the data for 1992-12: ENRON." in output, "a fund of 1,000,000" in output) == (0, True, True)
    trades = pl.read_csv(out)
    assert trades.select("stock", "held", "weight", "trade_value", "note").row(0) == (
        *("ENRON", -0.005, 0, 5000, "not in the data"),
    )
    assert cell(trades, "held", stock="s00003") == 0.02
    np.testing.assert_allclose(trades["held"] + trades["trade"], trades["weight"], atol=1e-15)
    again = stored.trade(out, capital=1e6, progress=False)
    assert again.not_in_data == [] and again.table["held"].abs().sum() == pytest.approx(trades["weight"].abs().sum())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stock,shares\ns00001,100\n", "no weight or value column"),
        ("who,weight\ns00001,0.1\n", "no stock column"),
        ("stock,weight\ns00001,0.1\ns00002,much\n", "line 3.*not a number"),
        ("stock,weight\ns00001,0.1\ns00002,\n", "line 3.*no number for s00002"),
        ("stock,weight\ns00001,0.1\n,0.2\n", "line 3.*no stock"),
        ("stock,weight\ns00001,0.1\nS00001,0.2\n", "line 3.*a second row"),
        ("stock,weight\ns00001,60\ns00002,40\n", "100 times the capital. Write 2% as 0.02"),
        ("stock,value\ns00001,5000\n", "capital is needed"),
        ("", "empty"),
    ],
)
def test_a_bad_holdings_file_is_refused(result, tmp_path, text, message):
    (tmp_path / "held.csv").write_text(text)
    with pytest.raises(PremiaError, match=f"held.csv.*{message}"):
        result.trade(tmp_path / "held.csv")


@pytest.mark.parametrize(
    "text", ["stock;weight\ns00001;0,02\n", "stock,weight\ns00001,2%\n", "stock,Weight (%)\ns00001,2\n"]
)
def test_holdings_are_read_as_people_save_them(result, tmp_path, text):
    (tmp_path / "held.csv").write_text(text)
    assert result.trade(tmp_path / "held.csv").table["held"].sum() == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"strategy": "best"}, "no strategy"), ({"capital": -1}, "capital"), ({"model": "rf"}, "no forecasts from 'rf'")],
)
def test_a_bad_argument_is_refused(result, arguments, message):
    with pytest.raises(PremiaError, match=message):
        result.trade(**arguments)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("max_position = 0.001", "cannot all be met in 1991-01"),
        ('neutral = ["size"]', "names size, which is no feature"),
    ],
)
def test_impossible_settings_get_one_message(stored, cli, line, message):
    before = (stored.folder / "study.toml").read_text()
    set_setting(stored, "neutral = []", line)
    status, _, errors = cli("trade", stored.folder)
    (stored.folder / "study.toml").write_text(before)
    assert (status, message in errors, "Traceback" in errors) == (1, True, False)


def test_the_report_shows_the_tables_figures(result):
    content = result.report_content()
    tables = {block.title: block for block in strategies(content) if isinstance(block, Table)}
    summary = {column.title: column.cells for column in tables["The strategies, before and after costs"].columns}
    net = decimal(cell(result.table("strategy_summary"), "net_sharpe", strategy="optimal"))
    assert summary["Net Sharpe"][summary["Strategy"].index("optimal")] == net
    assert f"Sharpe ratio of {net} after costs" in next(strategy_findings(content))
    assert tables["Net Sharpe ratio against capital"].columns[3].cells[0] == net
    shares = tables["Sources of risk and return: optimal"].columns[2].cells
    assert sum(float(share.replace("−", "-")) for share in shares) == pytest.approx(100, abs=0.5)
