"""Each kind of leak stops the run and is described, and honest markets that look like them pass."""

import numpy as np
import polars as pl
import pytest

from benchmarks.leak_check import AS_IT_BEGAN, AS_IT_ENDED, LEAKS, PANELS, Market, planted, real_parts, verdict
from premia_schemas.errors import LeakError
from tests.features.tables import build, write

SAID = {
    "a difference": "a minus b has a rank correlation of 1.00 with its own month's return from 2005-01 to 2016-12",
    "a ratio": "a divided by b has a rank correlation of 1.00",
    "a sum of five": "above all of a0, a1, a2, a3, a4",
    "missing below -10%": "whether a is missing",
    "the absolute return": "a has a rank correlation of 1.00 with the size of its own month's return",
    "two years": "a has a rank correlation of 1.00 with its own month's return from 2009-01 to 2010-12",
    "size unlagged in the last two years": "with its own month's return from 2015-01 to 2016-12",
    "12% of the stocks": "stocks tested, such as",
    "one industry, correlation 0.6": "among the stocks of industry 12, a has",
    "the smallest tenth, correlation 0.6": "among the tenth of the stocks that is lowest in the market cap",
    "12% of the rows": "a equals the return that it is to forecast in 12% of the rows",
    "the sixth month's return, at 12": "the return of month 6 of the 12",
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_planted_leak_stops_the_run(name):
    kind, text = planted(name, stocks=100)
    assert kind == "stopped"
    assert SAID.get(name, "") in text
    assert "leak_threshold" not in text


@pytest.mark.parametrize("name", ["a difference", "missing below -10%", "two years", "12% of the stocks"])
def test_it_does_so_among_thirty_stocks_and_at_a_raised_threshold(name):
    market = Market(stocks=30)
    frame = market.frame(**LEAKS[name](market))
    assert verdict(frame)[0] == verdict(frame, leak_threshold=0.3)[0] == "stopped"
    assert verdict(frame, leak_threshold=1) == ("passed", "")


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("a correlation of 0.13", "a has a rank correlation of 0.13"),
        ("each stock's mean return", "each stock's first value of a"),
    ],
)
def test_what_might_be_honest_is_named(name, said):
    kind, text = planted(name)
    assert kind == "named"
    assert said in text


@pytest.mark.parametrize("horizon", [1, 12])
@pytest.mark.parametrize(("stocks", "months", "features"), [(12, 40, 10), (30, 60, 200), (60, 120, 94), (400, 96, 12)])
def test_honest_markets_pass(stocks, months, features, horizon):
    kind, text = verdict(Market(stocks, months, features).frame(), horizon=horizon)
    assert kind != "stopped", text


def test_a_negated_measure_of_volatility_passes_unless_it_is_unlagged():
    market = Market()
    assert verdict(market.frame(maxret=-market.columns["volatility"]))[0] == "passed"
    assert verdict(market.frame(maxret=-market.from_prices(0)["volatility"]))[0] == "stopped"


def test_strong_reversal_passes_but_overlapping_returns_do_not():
    market = Market()
    shocks = market.random.normal(0, 0.1, (market.months + 2, market.stocks))

    def frame(carried):
        returns = shocks[1:] + carried * shocks[:-1]
        return market.frame(ret=returns[1:], last=returns[:-1]).select("stock", "date", "ret", "last")

    assert verdict(frame(-0.25))[0] == "named"
    assert verdict(frame(1))[0] == "stopped"


def test_the_month_of_an_earnings_report_may_be_more_volatile():
    market = Market()
    due = (np.arange(market.months)[:, None] + np.arange(market.stocks)) % 3 == 0
    frame = market.frame(ret=np.maximum(market.noise(0.1) * (1 + 0.4 * due), -0.9), due=due.astype(float))
    assert verdict(frame.select("stock", "date", "ret", "due"))[0] != "stopped"


@pytest.mark.parametrize("name", PANELS)
def test_the_real_panels_pass_without_a_caveat(sample_data, name):
    assert verdict(next(real_parts(name, 0)), AS_IT_ENDED) == ("passed", "")


@pytest.mark.parametrize("name", ["vol_1m", "max_1m", "vol_12m"])
def test_a_real_feature_that_is_unlagged_in_its_last_two_years_stops_the_run(sample_data, name):
    rows = next(real_parts("poland", 0)).sort("stock", "month")
    is_late = pl.col("month") >= rows["month"].unique().sort()[-24]
    unlagged = pl.when(is_late).then(pl.col(name).shift(-1).over("stock")).otherwise(name)
    kind, text = verdict(rows.select("stock", "month", "ret", unlagged), AS_IT_ENDED)
    assert kind == "stopped"
    assert "in other months that of the month before" in text


def test_a_file_of_signals_that_is_unlagged_in_its_last_two_years_is_named(tmp_path):
    market = Market(stocks=60)
    market.frame().write_parquet(tmp_path / "panel.parquet")
    momentum = np.where(market.years(-2, 2), market.from_prices(0)["momentum"], market.columns["momentum"])
    rows = market.frame(mine=momentum).select("stock", pl.col("date").dt.offset_by("-1mo"), "mine")
    signals = write(tmp_path, "mine.csv", rows) | {"role": "signals", "lag_months": 0, "max_age_months": 1}
    panel = {"path": str(tmp_path / "panel.parquet"), "role": "characteristics", **AS_IT_BEGAN}
    with pytest.raises(LeakError, match=r"change in mine .* from 2015-01 to 2016-12\..*mine\.csv"):
        build([panel, signals])


@pytest.fixture
def survivorship(tmp_path):
    """Whether 100 stocks over 12 years are called survivors, given each one's count of months."""

    def noted(lives, **settings):
        market = Market(stocks=100)
        market.listed = np.arange(144)[:, None] < np.pad(lives, (0, 100 - len(lives)), constant_values=144)
        market.frame(price=market.cap).write_parquet(tmp_path / "panel.parquet")
        panel = {"path": str(tmp_path / "panel.parquet"), "role": "characteristics", **AS_IT_BEGAN}
        return any("survivors only" in caveat for caveat in build([panel], **settings).caveats)

    return noted


def test_late_exits_do_not_hide_a_list_of_survivors(survivorship):
    assert survivorship([120, 124, 128, 130, 133, 136])
    assert survivorship(range(100, 140, 2))
    assert not survivorship(range(4, 144, 4))


def test_stocks_that_fall_out_of_a_filter_are_not_exits(survivorship):
    assert survivorship([144], universe={"min_price": 200})
