"""Scrambling the future leaves honest features alone, and moves those of each planted look-ahead."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from premia_features.checks.scrambling import scramble_future, unsettled_stocks
from premia_features.panel import build_panel
from premia_features.rows.stock_months import stock_months
from premia_schemas.errors import LeakError
from premia_schemas.inputs import Inputs, MacroTable, PricesTable, SignalsTable
from premia_schemas.panel_settings import PanelSettings
from tests.features.tables import month_ends

MONTH, START = date(2012, 6, 30), date(2012, 6, 1)
STOCKS = [f"S{number:02}" for number in range(40)]
MONTHS = month_ends(date(2010, 1, 1), 42)
WEEKDAYS = (
    pl.date_range(date(2011, 6, 1), date(2012, 12, 31), eager=True)
    .to_frame("date")
    .filter(pl.col("date").dt.weekday() < 6)["date"]
)


def built(inputs, settings):
    years = []
    source = stock_months(inputs, settings)
    build_panel(source, settings.features, years.append)
    years.sort(key=lambda built: built.year)
    panel = pl.concat(year.panel.hstack(year.raw.select(pl.all().name.prefix("raw "))) for year in years)
    panel = panel.hstack(
        pl.concat(year.descriptors for year in years).drop("month_return", "is_halted", "daily_returns", strict=False)
    )
    panel = panel.join(source.macro.select("month", *source.macro_variables), "month", "left", maintain_order="left")
    span_ends = pl.col("month").dt.offset_by(f"{settings.features.horizon - 1}mo")
    return panel.drop("excess_return"), panel.filter(span_ends < START).select("stock", "month", "excess_return")


def moved(inputs, fault=lambda inputs: inputs, seed=0, **settings):
    """What scrambling changes up to MONTH, when `fault` is put between the inputs and the features."""
    settings = PanelSettings(**settings | {"features": {"leak_threshold": 1} | settings.get("features", {})})
    features, returns = built(fault(inputs), settings)
    scrambled = scramble_future(inputs, MONTH, settings.features, seed, spare_unsettled=False)
    other_features, other_returns = built(fault(scrambled), settings)
    assert not features.equals(other_features)
    if unsettled_stocks(inputs, MONTH):
        other_returns = built(fault(scramble_future(inputs, MONTH, settings.features, seed)), settings)[1]
    before, after = (rows.filter(pl.col("month") <= MONTH) for rows in (features, other_features))
    if len(before) != len(after):
        return {"rows"}
    changed = {name for name in before.columns if not before[name].equals(after[name])}
    return changed if returns.equals(other_returns) else changed | {"returns"}


def grid(dates, name="date"):
    return pl.DataFrame({"stock": STOCKS}).join(pl.DataFrame({name: dates}), how="cross").sort("stock", name)


def prices(dates=MONTHS, **levels):
    """`levels` are the further columns, each a multiple of the adjusted close."""
    random, rows = np.random.default_rng(0), grid(dates)
    walk = random.normal(0, 0.06 if dates is MONTHS else 0.015, (len(STOCKS), len(dates))).cumsum(axis=1)
    rows = rows.with_columns(input=pl.lit("prices"), adjusted_close=20 * np.exp(walk.ravel()))
    rows = rows.with_columns(volume=random.uniform(1e4, 1e5, len(rows)))
    return rows.with_columns((pl.col("adjusted_close") * factor).alias(name) for name, factor in levels.items())


def with_prices(rows, **others):
    return Inputs(prices=PricesTable(rows, daily=rows["date"].n_unique() > len(MONTHS)), **others)


def edited(field, change):
    """A fault that changes the rows of one of the inputs."""

    def fault(inputs):
        held = getattr(inputs, field)
        if isinstance(held, pl.DataFrame):
            return replace(inputs, **{field: change(held)})
        if isinstance(held, tuple):
            return replace(inputs, **{field: tuple(map(change, held))})
        return replace(inputs, **{field: replace(held, rows=change(held.rows))})

    return fault


def test_a_restated_close_may_price_a_restated_volume_and_nothing_else():
    inputs = with_prices(prices(WEEKDAYS, restated_close=1.1, high=1.2, low=1))
    assert not moved(inputs)
    as_traded = edited("prices", lambda rows: rows.rename({"restated_close": "close"}).with_columns(shares=1e6))
    assert {"market_cap", "raw mvel1", "raw turn", "raw std_turn"} <= moved(inputs, as_traded)
    assert moved(inputs, as_traded, universe={"min_price": 5}) == {"rows"}
    with_dividends = edited("prices", lambda rows: rows.with_columns(restated_close="adjusted_close"))
    assert "raw dolvol" in moved(inputs, with_dividends)


def test_a_traded_close_may_give_caps_turnover_and_a_filter():
    rows = prices(WEEKDAYS, close=1.1).with_columns(shares=1e6, country=pl.col("stock").str.tail(1) > "4")
    inputs = with_prices(rows.cast({"country": pl.String}))
    assert not moved(inputs, universe={"min_price": 18})
    from_the_end = edited("prices", lambda rows: rows.with_columns(pl.last("country").over("stock")))
    assert "mom1m" in moved(inputs, from_the_end)


def test_keeping_only_the_stocks_that_last_is_seen():
    lasts = pl.col("date").max().over("stock") > date(2012, 12, 31)
    assert moved(with_prices(prices()), edited("prices", lambda rows: rows.filter(lasts))) == {"rows"}


@pytest.mark.parametrize("horizon", [1, 3])
@pytest.mark.parametrize("dates", [MONTHS, WEEKDAYS], ids=["monthly", "daily"])
def test_ticks_halts_padding_and_new_units_at_the_months_edges_move_nothing(dates, horizon):
    rows, price = prices(dates, close=1), pl.col("adjusted_close")
    place = pl.int_range(pl.len()).over("stock") - sum(day < START for day in dates)
    month = 12 * pl.col("date").dt.year() + pl.col("date").dt.month() - (12 * 2012 + 6)
    stocks = (pl.col("stock") == stock for stock in STOCKS)
    for edge in (-4, -2, -1, 0):
        for when, changed in (
            (place == edge, price * 40),
            (place.is_between(edge, edge + 1), price / 100),
            (place >= edge, price / 100),
            (month >= edge, price.filter(month < edge).last().over("stock")),
            (month.is_between(edge, edge + 3), price.filter(month < edge).last().over("stock")),
            (month.is_between(edge, edge + 1), None),
        ):
            here = next(stocks) & when
            rows = rows.with_columns(adjusted_close=pl.when(here).then(changed).otherwise(price))
            rows = rows.with_columns(volume=pl.when(here).then(0).otherwise("volume"))
    inputs = with_prices(rows.drop_nulls("adjusted_close").with_columns(close=price))
    assert 10 < len(unsettled_stocks(inputs, MONTH)) <= 18
    for seed in range(2):
        assert not moved(inputs, seed=seed, features={"horizon": horizon})


def returns_table():
    random, rows = np.random.default_rng(0), grid(MONTHS, "month").with_columns(input=pl.lit("returns"))
    levels = {name: random.uniform(10, 20, len(rows)) for name in ("price", "market_cap", "volume", "shares")}
    rows = rows.with_columns(ret=random.normal(0, 0.1, len(rows)), delisted=False, **levels)
    halted = (pl.col("stock") == "S00") & pl.col("month").is_between(date(2012, 4, 1), MONTH)
    return rows.with_columns(pl.when(~halted).then(pl.col("ret", *levels)))


@pytest.mark.parametrize(("column", "feature"), [("ret", "mom1m"), ("volume", "turn"), ("shares", "turn")])
def test_a_table_of_returns_is_covered(column, feature):
    inputs = Inputs(returns=returns_table())
    assert unsettled_stocks(inputs, MONTH) == ["S00"]
    assert not moved(inputs)
    early = pl.when(pl.col("stock") > "S00").then(pl.col(column).shift(-1)).otherwise(column)
    assert feature in moved(inputs, edited("returns", lambda rows: rows.with_columns(early)))


def test_so_are_its_days():
    days = prices(WEEKDAYS, close=1).drop("input").cast({"stock": pl.Enum(STOCKS)})
    days = days.with_columns(ret=pl.col("adjusted_close").pct_change().over("stock")).drop("adjusted_close")
    inputs = Inputs(returns=returns_table(), daily_returns=days)
    assert not moved(inputs)
    assert "raw retvol" in moved(
        inputs, edited("daily_returns", lambda rows: rows.with_columns(pl.col("ret").shift(-1)))
    )


def accounts():
    """Quarters that come out 20 to 100 days later, or at an unknown time, and are restated half a year after."""
    random, rows = np.random.default_rng(0), grid(MONTHS[2::3]).with_columns(input=pl.lit("accounts"))
    release = pl.col("date") + pl.duration(days=pl.lit(pl.Series(random.integers(20, 100, len(rows)))))
    first = rows.with_columns(release_date=pl.when(pl.col("stock") > "S05").then(release))
    rows = pl.concat([first, first.drop_nulls().with_columns(pl.col("release_date").dt.offset_by("6mo"))])
    rows = rows.with_columns(profit=pl.Series(random.normal(size=len(rows)), dtype=pl.Float32))
    return SignalsTable(rows, ("profit",), lag_months=4, max_age_months=12)


@pytest.mark.parametrize(
    "early",
    [pl.col("release_date").dt.offset_by("-1mo"), pl.col("release_date").min().over("stock", "date")],
    ids=["a month early", "restated from the first release"],
)
def test_release_dates_are_covered(early):
    inputs = with_prices(prices(), signals=(accounts(),))
    assert not moved(inputs)
    fault = edited("signals", lambda table: replace(table, rows=table.rows.with_columns(early)))
    assert "profit" in moved(inputs, fault)


def test_links_are_covered():
    changes = [date(2012, 5, 31), START, date(2012, 6, 15), date(2012, 9, 1)] * 10
    old = pl.DataFrame({"stock": STOCKS, "firm": STOCKS, "start": date(2000, 1, 1), "end": changes})
    new = old.with_columns(pl.col("firm").reverse(), start=pl.col("end").dt.offset_by("1d"), end=pl.lit(None, pl.Date))
    inputs = with_prices(prices(), signals=(replace(accounts(), links=pl.concat([old, new])),))
    assert not moved(inputs)
    for name in ("start", "end"):
        early = pl.col(name).dt.offset_by("-1mo")
        fault = edited("signals", lambda table, early=early: replace(table, links=table.links.with_columns(early)))
        assert "profit" in moved(inputs, fault)


def test_your_own_macro_variables_are_covered():
    rows = pl.DataFrame({"date": MONTHS, "input": "macro", "oil": np.random.default_rng(0).normal(size=len(MONTHS))})
    inputs = with_prices(prices(), user_macro=(MacroTable(rows, ("oil",), lag_months=2),))
    assert not moved(inputs)
    assert moved(inputs, edited("user_macro", lambda table: replace(table, lag_months=1))) >= {"oil"}


def test_factors_of_any_name_are_scrambled_from_the_month_on():
    factors = pl.DataFrame({"month": MONTHS, "rf": 0.001, "r_roe": 0.01})
    scrambled = scramble_future(Inputs(factors=factors), MONTH, PanelSettings().features, 0).factors
    for name in ("rf", "r_roe"):
        assert (scrambled[name] == factors[name]).to_list() == [month < MONTH for month in MONTHS]


@dataclass(frozen=True)
class MoreInputs(Inputs):
    news: str = ""


@dataclass(frozen=True)
class MorePrices(PricesTable):
    news: str = ""


@pytest.mark.parametrize(
    "inputs",
    [
        MoreInputs(),
        Inputs(prices=MorePrices(prices(), daily=False)),
        with_prices(prices(news=1)),
        Inputs(returns=returns_table().with_columns(news=1)),
        Inputs(industries=pl.DataFrame({"stock": STOCKS, "industry": 1, "news": 1})),
        Inputs(signals=(replace(accounts(), rows=accounts().rows.with_columns(news=1)),)),
    ],
)
def test_what_cannot_be_scrambled_fails_the_audit(inputs):
    with pytest.raises(LeakError, match="does not know when news in"):
        scramble_future(inputs, MONTH, PanelSettings().features, 0)
