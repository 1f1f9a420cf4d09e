"""A bar belongs to its market's day, in whatever zone it is stamped."""

from datetime import date

import pandas as pd
import pytest

from premia_sources.cells.dates import parse_dates

ZONES = ["Europe/Berlin", "Europe/London", "Asia/Kolkata", "Asia/Tokyo", "Australia/Sydney", "America/New_York"]
DAYS = pd.bdate_range("2019-01-01", "2020-12-31")
MONTH_STARTS = pd.date_range("2019-01-01", "2020-12-01", freq="MS")


def in_utc(local, zone):
    return local.tz_localize(zone).tz_convert("UTC")


def days_of(stamps, zone=None):
    return parse_dates(list(map(str, stamps)), None, zone)


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("local", [DAYS, pd.date_range("2015-01-01", "2020-12-31", freq="BMS")])
def test_weekdays_show_that_stamps_are_local_midnights(zone, local):
    assert days_of(in_utc(local, zone)) == days_of(local.tz_localize(zone)) == list(local.date)


@pytest.mark.parametrize(("zone", "close"), [("America/New_York", 16), ("Europe/Paris", 17), ("Asia/Tokyo", 15)])
@pytest.mark.parametrize("local", [DAYS, pd.date_range("2015-01-01", "2020-12-31", freq="BME")])
def test_a_close_stamped_in_utc_keeps_its_day(zone, close, local):
    closes = local + pd.Timedelta(hours=close)
    assert days_of(in_utc(closes, zone)) == days_of(closes) == days_of(closes, zone) == list(local.date)


@pytest.mark.parametrize("zone", ZONES)
def test_a_stated_zone_converts_stamps_and_leaves_plain_dates(zone):
    stamps = in_utc(MONTH_STARTS, zone)
    for written in (stamps, stamps.tz_localize(None), MONTH_STARTS.tz_localize("UTC"), stamps.as_unit("ms").asi8):
        assert days_of(written, zone) == list(MONTH_STARTS.date)


def test_times_of_events_keep_their_day():
    assert days_of(["2020-01-31 23:00:00Z", "2020-02-03 09:41:07Z"]) == [date(2020, 1, 31), date(2020, 2, 3)]


@pytest.mark.parametrize("way", ["csv", "parquet", "stata"])
def test_first_of_month_bars_are_refused_until_the_zone_is_given(tmp_path, read, refusal, way):
    prices = pd.DataFrame({"date": in_utc(MONTH_STARTS, "Europe/Berlin"), "ticker": "A", "close": range(1, 25)})
    path = tmp_path / "prices"
    if way == "stata":
        prices.assign(date=prices["date"].dt.tz_localize(None)).to_stata(path, write_index=False)
    else:
        getattr(prices, f"to_{way}")(path, index=False)
    assert "Set time_zone in the file's [[inputs]] entry to the market's, such as \"Europe/Berlin\"" in refusal(path)
    first = read(path, time_zone="Europe/Berlin").prices.rows.filter(adjusted_close=2)["date"].item()
    assert (first.year, first.month) == (2019, 2)
    assert read(path, time_zone="UTC").prices.rows.filter(adjusted_close=2)["date"].item() == date(2019, 1, 31)
