"""Studies from returns alone: CRSP in each of its forms, and other tables, long or wide, daily or monthly."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

from benchmarks.returns import momentum_gap
from premia_schemas.errors import InputError
from premia_simulate import simulate_market
from premia_simulate.shape import MarketShape
from tests.prices.markets import Built, market, true

MONTHLY, DAILY = market(splits=True), market(daily=True, years=3, splits=True)
RETURNS = {"role": "returns"}
# A first price has no return, so nor may the table that is compared with prices.
RET = pl.when(~pl.col("ticker").is_first_distinct()).then("ret")
END = date(2015, 1, 30)
IS_EXIT = (pl.col("permno") == 10001) & (pl.col("date") == END)
LAST_RETURN = true(MONTHLY, "S00", 2015, 1)


def crsp(rows, hundreds=100):
    return rows.select(
        "permno", "date", RET, prc="traded", shrout=pl.col("shares") / 1000, vol=pl.col("volume") / hundreds
    )


def from_prices(folder, rows):
    return Built(folder, rows.select("date", "volume", "shares", ticker="permno", close="traded", adj_close="value"))


def assert_same(built, other, names):
    columns = ["stock", "month", "excess_return", *sorted(names)]
    assert_frame_equal(built.rows.select(columns), other.rows.select(columns), rel_tol=1e-4, abs_tol=1e-7)


def exiting(table, **columns):
    """10001 leaves in January 2015, and its last row has these values."""
    table = table.remove(pl.col("date") > END, permno=10001)
    return table.with_columns(**{name: pl.when(IS_EXIT).then(pl.lit(value)) for name, value in columns.items()})


@pytest.mark.parametrize(("rows", "hundreds"), [(MONTHLY, 100), (DAILY, 1)], ids=["monthly", "daily"])
def test_crsp_alone_gives_what_its_prices_give(tmp_path, monkeypatch, rows, hundreds):
    monkeypatch.setattr("premia_sources.returns.merging._BATCH_ROWS", 2000)
    monkeypatch.setattr("premia_features.prices.table._BATCH_ROWS", 2000)
    built, prices = Built(tmp_path, crsp(rows, hundreds).sort("date")), from_prices(tmp_path, rows)
    assert built.features == prices.features
    assert_same(built, prices, built.features - {"mvel1"})
    assert (1000 * built.rows["mvel1"]).to_list() == approx(prices.rows["mvel1"].to_list())


def test_the_simulated_crsp_gives_the_momentum_of_its_prices(tmp_path):
    simulate_market(tmp_path, MarketShape(years=5, stocks=40))
    compared, gap = momentum_gap(tmp_path)
    assert (compared > 5000, gap < 1e-3) == (True, True)


def test_the_current_daily_layout_in_overlapping_files_with_a_part_month(tmp_path):
    rows = DAILY.filter(pl.col("date") < date(2014, 12, 10))
    table = rows.select("permno", DlyCalDt="date", DlyRet=RET, DlyPrc="traded", DlyVol="volume", DlyCap="value")
    old, new = table.filter(pl.col("DlyCalDt") < date(2014, 1, 9)), table.filter(pl.col("DlyCalDt") > date(2013, 12, 1))
    built = Built(tmp_path, old, new)
    assert_same(built, from_prices(tmp_path, rows), {"mom12m", "beta", "ill"})
    assert built.accounting.filter(pl.col("input").str.starts_with("table"))["rows"].sum() == len(old) + len(new)


@pytest.mark.parametrize("rows", [MONTHLY, DAILY], ids=["monthly", "daily"])
def test_any_table_of_returns(tmp_path, rows):
    long = rows.select("date", "ticker", "ret")
    expected = Built(tmp_path, (long, RETURNS))
    assert expected.at("S03", 2013, 9) == approx(true(rows, "S03", 2013, 9))
    assert ("beta" in expected.features) == (rows is DAILY)
    (folder := tmp_path / "tickers").mkdir()
    for (ticker,), returns in long.group_by("ticker"):
        returns.drop("ticker").write_csv(folder / f"{ticker}.csv")
    named = {"columns": {"stock": "firm", "ret": "gain"}, "return_unit": "percent"}
    in_percent = long.select("date", firm="ticker", gain=100 * pl.col("ret"))
    for table in ((long.pivot("ticker", index="date"), RETURNS), (in_percent, RETURNS | named), (folder, RETURNS)):
        assert_same(Built(tmp_path, table), expected, expected.features)


def test_a_table_s_price_must_be_as_traded_too(tmp_path):
    for price, has_size in (("traded", True), ("restated", False)):
        table = MONTHLY.select("date", "ticker", "ret", "shares", price=price)
        assert ("mvel1" in Built(tmp_path, (table, RETURNS)).features) == has_size


@pytest.mark.parametrize(("column", "excess"), [("ret", -0.004), ("ret_excess", 0)])
def test_the_rate_comes_off_once(tmp_path, column, excess):
    rates = MONTHLY.select(pl.col("date").unique()).with_columns(mktrf=2.0, rf=0.4)
    built = Built(tmp_path, (MONTHLY.select("date", "ticker", pl.col("ret").alias(column)), RETURNS), rates)
    assert built.at("S03", 2013, 9) == approx(true(MONTHLY, "S03", 2013, 9) + excess)


@pytest.mark.parametrize(
    ("table", "entry", "cause"),
    [
        (MONTHLY.select("date", "ticker", "ret").pivot("ticker", index="date"), {}, 'role = "returns"'),
        (MONTHLY.select("date", "ticker", 100 * pl.col("ret")).pivot("ticker", index="date"), RETURNS, "percent"),
        (DAILY.select("date", "ticker", "ret").gather_every(5), RETURNS, "7 days apart"),
        (MONTHLY.select("permno", dlstdt="date", dlret="ret"), {}, "only delistings"),
        (crsp(MONTHLY).with_columns(bm=MONTHLY["value"]), {}, "known_at"),
    ],
)
def test_refusals(tmp_path, table, entry, cause):
    with pytest.raises(InputError, match=cause):
        Built(tmp_path, (table, entry))


SIGNALS = MONTHLY.select("permno", yyyymm=pl.col("date").dt.strftime("%Y%m"), BM="value")


def test_computed_characteristics_join_a_table_only_when_asked(tmp_path):
    table = crsp(MONTHLY).with_columns(Year=2012, Mkt=0.5)
    assert Built(tmp_path, SIGNALS, table).features == {"bm"}
    built = Built(tmp_path, SIGNALS, table, features={"add_computed": True})
    assert built.features == {"bm", *Built(tmp_path, crsp(MONTHLY)).features}
    assert built.at(10004, 2013, 10, "mom1m") == approx(true(MONTHLY, "S03", 2013, 9))


def test_crsp_with_characteristics_added(tmp_path):
    table = exiting(crsp(MONTHLY).with_columns(bm=MONTHLY["value"]), dlret=-0.3, dlstcd=552)
    dating = {"role": "characteristics", "known_at": "month_end", "return_month": "same", "return_kind": "total"}
    built = Built(tmp_path, (table, dating))
    assert built.at(10001, 2015, 1) == approx(0.7 * (1 + LAST_RETURN) - 1)
    assert built.features.isdisjoint({"dlret", "dlstcd", "ret"})


def delistings(day=END, **columns):
    return pl.DataFrame({"PERMNO": [10001, 10002], "DLSTDT": [day, date(2015, 12, 31)], "DLSTCD": [552, 100]} | columns)


@pytest.mark.parametrize(
    ("inline", "apart", "kept"),
    [
        ({}, {"DLRET": [-0.4, None]}, 0.6),
        ({}, {"DLRET": ["S", "A"]}, 0.7),
        ({"dlstcd": 552}, {"DLRET": [-0.4, None]}, 0.6),
        ({"dlstcd": 552, "dlret": -0.4}, {"DLRET": [-0.4, None]}, 0.6),
        # DLPDT tells a part month's return from what the holders were finally paid.
        ({"dlstcd": 552, "dlret": -0.1, "dlpdt": END}, None, 0.9 * 0.7),
        ({"dlstcd": 552, "dlret": -0.1, "dlpdt": date(2015, 2, 2)}, None, 0.9),
        ({"dlstcd": 231, "dlret": -0.1, "dlpdt": END}, None, 0.9),
        ({"dlstcd": 552, "dlret": -0.1, "dlpdt": date(2015, 1, 13), "dlstdt": date(2015, 1, 12)}, None, 0.9),
        ({}, {"DLRET": [-0.1, None], "DLPDT": [END, None]}, 0.9 * 0.7),
    ],
)
def test_a_delisting_is_compounded_once(tmp_path, inline, apart, kept):
    built = Built(tmp_path, exiting(crsp(MONTHLY), **inline), *([delistings(**apart)] if apart else []))
    assert built.at(10001, 2015, 1) == approx(kept * (1 + LAST_RETURN) - 1)
    assert built.rows.filter(stock="10001")["month"].max() == date(2015, 1, 31)
    assert "no DLRET" not in built.said


def test_a_delisting_after_the_last_row_is_the_next_month_s_return(tmp_path):
    built = Built(tmp_path, exiting(crsp(MONTHLY)), delistings(date(2015, 2, 10), DLRET=[-0.4, None]))
    assert [built.at(10001, 2015, month) for month in (1, 2)] == approx([LAST_RETURN, -0.4])


def test_a_daily_file_s_delisting(tmp_path):
    day = date(2014, 6, 13)
    rows = DAILY.remove(pl.col("date") > day, permno=10001)
    built = Built(tmp_path, crsp(rows), delistings(day, DLRET=[-0.4, None]))
    assert built.at(10001, 2014, 6) == approx(0.6 * (1 + true(rows, "S00", 2014, 6)) - 1)


@pytest.mark.parametrize(
    ("flag", "action", "kept"), [("M", None, 0.45), ("M", "GDR", 0.45), ("M", "MER", 1), ("P", "GDR", 1)]
)
def test_the_current_layout_s_unknown_delisting(tmp_path, flag, action, kept):
    table = exiting(MONTHLY.select("permno", "date", MthRet="ret", PrimaryExch=pl.lit("Q")), MthDelFlg=flag)
    table = table.rename({"date": "MthCalDt"}).with_columns(pl.col("MthDelFlg").fill_null("N"))
    apart = pl.DataFrame(
        {"PERMNO": [10001], "DelistingDt": [END], "DelActionType": [action], "DelRet": [None if flag == "M" else -0.2]}
    )
    built = Built(tmp_path, table, *([apart] if action else []))
    assert built.at(10001, 2015, 1) == approx(kept * (1 + LAST_RETURN) - 1)


@pytest.mark.parametrize("name", ["ret_adj", "retadj", "ret_incl_delisting", "ret_excess"])
def test_derived_columns_give_the_delisting_and_the_cap(tmp_path, name):
    adjusted = pl.when(IS_EXIT).then(-0.3).otherwise("ret") - (0.004 if name == "ret_excess" else 0)
    table = exiting(MONTHLY.select("permno", "date", "ret", adjusted.alias(name), altprc="traded", mktcap="value"))
    built = Built(tmp_path, SIGNALS, table)
    assert built.at(10001, 2015, 1) == approx(-0.3)
    assert built.at(10001, 2015, 1, "market_cap") == approx(true(MONTHLY, "S00", 2014, 12, "value"))
