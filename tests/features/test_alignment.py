import math
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from premia_schemas.errors import InputError, SettingsError
from tests.features.tables import build, goyal_rows, month_ends, write
from tests.markets import FILES

STOCKS = range(1, 13)
APRIL, MAY, JUNE = month_ends(date(1987, 4, 1), 3)
NO_EXTRA_LAGS = {"earnings_lag": 0, "dividends_lag": 0}


@pytest.fixture
def datashare(tmp_path):
    rows = [{"permno": s, "DATE": day, "mvel1": 7 * s, "bm": -s} for day in (19870529, 19870630) for s in STOCKS]
    return write(tmp_path, "datashare.csv", rows)


@pytest.fixture
def goyal(tmp_path):
    return write(tmp_path, "goyal.csv", goyal_rows(month_ends(date(1986, 1, 1), 24)))


def crsp_rows():
    return [
        {"PERMNO": s, "date": month, "RET": (s * 5 % 13) / 100 + month.month / 1000, "PRC": s + month.month}
        | {
            "SHROUT": 10,
            "SICCD": 1000 * month.month,
            "EXCHCD": 1 if s > 2 or month == APRIL else 3,
            "SHRCD": 11,
        }
        for month in (APRIL, MAY, JUNE)
        for s in STOCKS
    ]


def test_tables_meet_on_the_month_and_all_but_the_return_comes_from_before_it(tmp_path, datashare, goyal):
    built = build([datashare, write(tmp_path, "crsp.csv", crsp_rows()), goyal], features=NO_EXTRA_LAGS)
    assert len(built.panel) == 24
    row = built.panel.filter(stock="1", month=MAY).row(0, named=True)
    # April 1987 is row 15 of the Goyal file.
    assert row["excess_return"] == pytest.approx(0.055 - (1.025 ** (1 / 12) - 1))
    assert (row["market_cap"], row["industry"]) == ((1 + 4) * 10, 40)
    assert (row["mvel1"], row["bm"]) == pytest.approx((2 / 13 - 1, 24 / 13 - 1))
    macro = built.macro.row(0, named=True)
    assert macro["month"] == MAY
    expected = [math.log(3.5 / 115), math.log(8 / 115), 0.65, 0.03, 0.025, 0.055, 0.025, 0.0015]
    assert [macro[name] for name in ("dp", "ep", "bm", "ntis", "tbl", "tms", "dfy", "svar")] == pytest.approx(expected)


def test_earnings_and_dividends_wait_for_their_reports_and_the_rate_never_does(tmp_path, datashare, goyal):
    macro = build([datashare, write(tmp_path, "crsp.csv", crsp_rows()), goyal], features={"macro_lag": 2}).macro
    expected = (math.log(3.1 / 114), math.log(6.6 / 114), 1.025 ** (1 / 12) - 1)
    assert macro.select("dp", "ep", "rf").row(0) == pytest.approx(expected)


def test_goyals_published_values(tmp_path, sample_data):
    rows = [{"permno": s, "DATE": d, "mvel1": s, "RET": s % 5 / 99} for d in (19570329, 19870130) for s in STOCKS]
    files = [write(tmp_path, "datashare.csv", rows), sample_data / "goyal/Data2024.xlsx"]
    march_1957, january_1987 = build(files, features=NO_EXTRA_LAGS).macro.drop("month", "rf").rows()
    assert march_1957 == pytest.approx(
        (-3.217184, -2.542474, 0.584994, 0.030174, 0.031, 0.0018, 0.008, 0.001056), abs=1e-6
    )
    assert january_1987[:3] == pytest.approx((-3.375797, -2.816872, 0.498431), abs=1e-6)


def test_a_missing_return_changes_no_feature_weight_or_row(tmp_path, datashare, goyal):
    whole = build([datashare, write(tmp_path, "a.csv", crsp_rows()), goyal])
    without = build([datashare, write(tmp_path, "b.csv", crsp_rows()[:-1]), goyal])
    assert_frame_equal(whole.panel.drop("excess_return"), without.panel.drop("excess_return"))
    assert without.panel["excess_return"].null_count() == 1
    assert without.accounting.filter(input="datashare.csv").select("outcome", "rows").rows() == [
        ("kept", 23),
        ("kept, not fitted or scored: no return", 1),
    ]


def test_filters_use_last_months_codes_and_are_counted(tmp_path, datashare, goyal):
    files = [datashare, write(tmp_path, "crsp.csv", crsp_rows()), goyal]
    built = build(files, universe={"exchanges": ["NYSE"], "min_price": 6, "common_stock_only": True})
    stocks = dict(built.panel.group_by("month").agg(pl.col("stock").cast(int).min()).rows())
    assert stocks == {MAY: 2, JUNE: 3}
    counts = dict(built.accounting.filter(input="datashare.csv").select("outcome", "rows").rows())
    assert counts == {"kept": 21, "dropped: on another exchange": 2, "dropped: price below 6": 1}
    thin = build(files, universe={"exchanges": ["NYSE"], "min_stocks": 11})
    assert ("datashare.csv", "dropped: month with fewer than 11 stocks", 10) in thin.accounting.rows()


def test_returns_for_only_some_of_the_stocks_are_a_caveat(tmp_path, datashare, goyal):
    built = build([datashare, write(tmp_path, "crsp.csv", [row for row in crsp_rows() if row["PERMNO"] > 3]), goyal])
    assert built.caveats[-1].startswith("25% of the stock-months have no return in crsp.csv")


def test_a_filter_without_its_column_is_refused(tmp_path, datashare):
    crsp = write(tmp_path, "crsp.csv", pl.DataFrame(crsp_rows()).select("PERMNO", "date", "RET"))
    with pytest.raises(SettingsError, match="min_price needs each stock's price"):
        build([datashare, crsp], universe={"min_price": 5})


def test_ciz_weights_are_mthprevcap(tmp_path, datashare):
    rows = [{"PERMNO": s, "MthCalDt": MAY, "MthRet": s % 5 / 99, "MthCap": 900, "MthPrevCap": s} for s in STOCKS]
    panel = build([datashare, write(tmp_path, "ciz.csv", rows)]).panel.filter(stock="3")
    assert panel["market_cap"].to_list() == [3, 900]


def test_months_past_goyal_are_forecast_with_its_last_state_and_never_scored(tmp_path, datashare):
    goyal = write(tmp_path, "goyal.csv", goyal_rows(month_ends(date(1986, 1, 1), 16)))
    built = build([datashare, write(tmp_path, "crsp.csv", crsp_rows()), goyal])
    assert built.panel.drop_nulls("excess_return")["month"].unique().to_list() == [MAY]
    assert built.macro.drop("month", "rf").n_unique() == 1
    assert (
        "datashare.csv",
        "kept, not fitted or scored: after the risk-free rate ends",
        12,
    ) in built.accounting.rows()
    assert "last known macro state" in built.caveats[-2]


def test_without_goyal_the_rate_is_frenchs_and_without_either_returns_are_labelled_raw(tmp_path, datashare):
    crsp = write(tmp_path, "crsp.csv", crsp_rows())
    (tmp_path / "french.csv").write_text("Factors\n,Mkt-RF,SMB,HML,RF\n198705,1.1,2,3,0.38\n198706,3.9,2,1,0.48\n")
    with_rate, raw = build([datashare, crsp, tmp_path / "french.csv"]), build([datashare, crsp])
    assert with_rate.panel["excess_return"][0] == pytest.approx(0.055 - 0.0038)
    assert raw.panel["excess_return"][0] == pytest.approx(0.055)
    assert len(with_rate.caveats) == 1 and "no DLRET" in with_rate.caveats[0]
    assert "raw returns" in raw.caveats[-1]


def test_jkp_rows_pair_with_the_next_month_and_its_returns_are_already_excess(tmp_path, goyal):
    rows = [{"id": s, "eom": APRIL, "me": s, "ret_exc_lead1m": s % 5 / 100, "be_me": s} for s in STOCKS]
    panel = build([write(tmp_path, "jkp.csv", rows), goyal]).panel
    assert panel.filter(stock="3").select("month", "excess_return", "market_cap").rows() == [(MAY, 0.03, 3)]
    assert panel.columns[5:] == ["be_me"]


def test_chen_zimmermann_rows_pair_with_crsps_next_month(tmp_path):
    signals = write(tmp_path, "cz.csv", [{"permno": s, "yyyymm": 198704, "Accruals": s} for s in STOCKS])
    panel = build([signals, write(tmp_path, "crsp.csv", crsp_rows())]).panel
    assert panel.select("month", "excess_return", "market_cap").row(0) == (MAY, pytest.approx(0.055), 50)


@pytest.mark.parametrize(
    ("known_at", "return_month", "expected"),
    [
        ("month_start", "same", (MAY, 0.055)),
        ("month_end", "same", (JUNE, 0.056)),
        ("month_end", "next", (JUNE, 0.055)),
    ],
)
def test_a_table_of_ones_own_follows_its_stated_dating(tmp_path, known_at, return_month, expected):
    rows = [{"firm": r["PERMNO"], "when": r["date"], "gain": r["RET"], "x": r["PRC"]} for r in crsp_rows()]
    entry = write(tmp_path, "own.csv", rows) | {"role": "characteristics", "known_at": known_at}
    entry |= {"columns": {"stock": "firm", "date": "when", "ret": "gain"}}
    built = build([entry | {"return_month": return_month, "return_kind": "total"}])
    from_may = built.panel.with_columns(raw=built.raw["x"]).filter(stock="1", raw=1 + 5)
    assert from_may.select("month", "excess_return").row(0) == (expected[0], pytest.approx(expected[1]))


def test_signals_keep_any_name(tmp_path, datashare):
    names = ["position", "first", "source", "a b%", "<script>"]
    rows = [{"permno": s, "date": APRIL} | dict.fromkeys(names, s) for s in STOCKS]
    entry = write(tmp_path, "mine.csv", rows) | {"role": "signals", "lag_months": 0, "max_age_months": 1}
    built = build([datashare, write(tmp_path, "crsp.csv", crsp_rows()), entry])
    assert built.raw.filter(mvel1=21).select(names).rows() == [(3,) * 5, (None,) * 5]


def test_a_signal_cannot_share_a_name_with_another_feature(tmp_path, datashare):
    signal = write(tmp_path, "own.csv", [{"permno": 1, "date": APRIL, "bm": 1}])
    with pytest.raises(InputError, match=r"own.csv has a signal named 'bm', which is already a feature from datashare"):
        build([datashare, signal | {"role": "signals", "lag_months": 0, "max_age_months": 1}])


def test_the_free_routes_returns_equal_crsps_apart_from_each_stocks_last_month(market):
    papers = build([market / name for name in FILES])
    free = build([market / "datashare.csv", market / "goyal.csv"])
    both = papers.panel.select("stock", "month", "excess_return", free=free.panel["excess_return"])
    is_last = pl.col("month") == pl.col("month").max().over("stock")
    earlier = both.filter(~is_last)
    assert earlier["free"].count() > 5000
    assert earlier["free"].to_list() == pytest.approx(earlier["excess_return"].to_list(), abs=2e-7)
    assert both.filter(is_last)["free"].count() == 0
    assert "last month is lost" in free.caveats[0]


def test_clipped_returns_are_labelled(tmp_path):
    rows = [
        {"permno": s, "DATE": m, "mom1m": min(s * m.month % 13, 9) / 99} for m in (APRIL, MAY, JUNE) for s in STOCKS
    ]
    assert any("clipped" in caveat for caveat in build([write(tmp_path, "datashare.csv", rows)]).caveats)


def test_every_row_of_every_file_is_accounted_for(market):
    accounting = build(
        [market / name for name in FILES], universe={"common_stock_only": True, "min_price": 5}
    ).accounting
    assert accounting["outcome"].str.starts_with("dropped").sum() >= 3
    totals = dict(accounting.group_by("input").agg(pl.col("rows").sum()).rows())
    assert totals == {name: len((market / name).read_text().splitlines()) - 1 for name in FILES}


def test_the_order_of_rows_and_columns_changes_nothing(market, tmp_path):
    for name in FILES:
        rows = pl.read_csv(market / name, infer_schema=False).sample(fraction=1, shuffle=True, seed=0)
        rows.select(rows.columns[::-1]).write_csv(tmp_path / name)
    clean, shuffled = (build([folder / name for name in FILES]) for folder in (market, tmp_path))
    assert_frame_equal(clean.panel, shuffled.panel, check_exact=True)


def test_files_with_other_identifiers_are_refused(tmp_path, datashare):
    crsp = write(tmp_path, "crsp.csv", [row | {"PERMNO": row["PERMNO"] + 100} for row in crsp_rows()])
    with pytest.raises(InputError, match=r"datashare.csv and crsp.csv share no stock"):
        build([datashare, crsp])


def test_prices_or_industries_that_match_no_stock_are_refused(tmp_path, datashare):
    files = [datashare, write(tmp_path, "crsp.csv", crsp_rows())]
    prices = [{"date": month, "ticker": name, "close": 5} for month in (APRIL, MAY, JUNE) for name in "AB"]
    for name, rows in {"prices": prices, "industry table": [{"ticker": "A", "sic": 2834}]}.items():
        with pytest.raises(InputError, match=f"datashare.csv and the {name} share no stock"):
            build([*files, write(tmp_path, "other.csv", rows)])


def test_a_tables_own_returns_serve_for_the_months_that_crsp_lacks(tmp_path):
    rows = [{"permno": s, "DATE": month, "mvel1": s, "RET": s % 5 / 50} for month in (MAY, JUNE) for s in STOCKS]
    built = build([write(tmp_path, "datashare.csv", rows), write(tmp_path, "crsp.csv", crsp_rows()[-12:])])
    assert built.panel.filter(stock="1")["excess_return"].to_list() == pytest.approx([0.02, 0.056])
    assert built.accounting.rows() == [("crsp.csv", "kept", 12), ("datashare.csv", "kept", 24)]


@pytest.mark.parametrize("mom1m", [lambda s: 2 * s / 13 - 1, lambda s: s - 6], ids=["ranked", "percent"])
def test_the_free_route_refuses_a_mom1m_that_is_not_a_return(tmp_path, mom1m):
    rows = [{"permno": s, "DATE": month, "mom1m": mom1m(s)} for month in (MAY, JUNE) for s in STOCKS]
    with pytest.raises(InputError, match=r"datashare.csv has no returns, and its mom1m cannot stand in"):
        build([write(tmp_path, "datashare.csv", rows)])


def test_an_empty_macro_column_is_named(tmp_path, datashare):
    rows = [row | {"svar": None} for row in goyal_rows(month_ends(date(1986, 1, 1), 24))]
    with pytest.raises(InputError, match=r"goyal.csv.*svar"):
        build([datashare, write(tmp_path, "crsp.csv", crsp_rows()), write(tmp_path, "goyal.csv", rows)])
