import numpy as np
import polars as pl
import pytest

from premia_schemas.errors import SettingsError
from premia_schemas.input_settings import InputFile
from premia_sources.drafting import draft_entries, draft_entry

DATING = {"known_at": "month_end", "return_month": "next", "return_kind": "total"}


def panel(**names):
    random, rows = np.random.default_rng(0), 360
    table = pl.DataFrame(
        {
            "firm_name": [f"Firm {number % 30} plc" for number in range(rows)],
            "wkn": [f"W{number % 30}" for number in range(rows)],
            "periode": [f"2020-{1 + number // 30:02}" for number in range(rows)],
            "next_ret": random.normal(1, 9, rows).round(2),
            "mcap": np.exp(random.normal(8, 2, rows)),
            "sector": random.choice(["Energy", "Banks"], rows),
            "rating": random.choice(["AA", "B"], rows),
            "ret_12m": random.normal(size=rows),
            "rank": np.tile(np.arange(30), 12),
        }
    )
    return table.rename(names)


@pytest.fixture
def draft(write):
    return lambda table, **given: draft_entry({"path": str(write(table.write_csv())), **given})


def test_all_but_the_dating_is_drafted_and_the_finished_entry_reads_right(draft, read):
    assert list(draft(panel()).remaining) == list(DATING)
    finished = draft(panel(), **DATING)
    assert not finished.remaining
    columns = {"date": "periode", "stock": "wkn", "ret": "next_ret", "market_cap": "mcap"}
    assert finished.entry["columns"] == columns
    assert finished.entry["return_unit"] == "percent"
    table = read(InputFile(**finished.entry)).characteristics
    assert table.features == ("rank", "ret_12m")
    assert table.rows["industry"].n_unique() == 2
    assert table.rows["ret"].sum() == pytest.approx(panel()["next_ret"].sum() / 100)


def test_what_is_given_stands(draft):
    entry = draft(panel(), columns={"stock": "firm_name"}, ignore=["mcap"], return_unit="fraction", **DATING).entry
    assert (entry["columns"]["stock"], entry["return_unit"]) == ("firm_name", "fraction")
    assert "market_cap" not in entry["columns"]


def test_of_two_returns_or_two_dates_neither_is_guessed(draft, read):
    two_returns = panel(ret_12m="ret")
    assert "ret, next_ret" in draft(two_returns, **DATING).remaining["columns.ret"]
    answered = draft(two_returns, columns={"ret": "next_ret"}, **DATING)
    assert read(InputFile(**answered.entry)).characteristics.features == ("rank",)
    assert "periode, filed" in draft(panel().with_columns(filed=pl.lit("2021-03-01"))).remaining["columns.date"]


@pytest.mark.parametrize("name", ["perf", "fwd_ret_12m", "R1M_Usd"])
def test_a_name_that_may_not_be_the_months_return_is_asked_about(draft, name):
    assert name in draft(panel(next_ret=name), **DATING).remaining["columns.ret"]


def test_returns_over_longer_horizons_are_no_features(draft):
    table = panel(next_ret="R1M_Usd", ret_12m="R12M_Usd", rank="target_price").with_columns(fwd_ret_6m=0.5)
    assert draft(table, columns={"ret": "R1M_Usd"}, **DATING).entry["ignore"] == ["R12M_Usd", "fwd_ret_6m"]


def test_a_wide_table_of_one_feature_is_asked_only_its_dating(draft):
    wide = panel().pivot("wkn", index="periode", values="ret_12m").rename({"periode": "date"})
    assert list(draft(wide, role="signals").remaining) == ["lag_months", "max_age_months"]
    assert list(draft(wide, role="characteristics").remaining) == ["known_at"]


def test_a_log_of_size_is_left_as_a_feature(draft):
    assert "market_cap" not in draft(panel().with_columns(pl.col("mcap").log())).entry["columns"]


def test_a_table_without_returns_is_asked_its_role(draft):
    signals = panel().drop("next_ret", "mcap", "sector")
    assert list(draft(signals).remaining)[:6] == ["role", *DATING, "lag_months", "max_age_months"]
    assert list(draft(signals, lag_months=1).remaining) == ["max_age_months"]
    assert list(draft(signals, role="characteristics").remaining) == ["known_at"]
    assert "ret" not in draft(signals, known_at="month_end").entry["columns"]


def test_a_long_table_of_numbers_is_not_taken_for_wide_prices(draft):
    table = panel().select(
        month="periode", agr="ret_12m", ep="mcap", size="rank", firm=pl.col("rank") + 1, gain="next_ret"
    )
    drafted = draft(table)
    assert drafted.entry["columns"] == {"stock": "firm"}
    assert "gain" in drafted.remaining["columns.ret"]
    assert not draft(table, columns={"ret": "gain"}, **DATING).remaining


def test_long_prices_need_only_their_keys(draft, read):
    prices = draft(panel(mcap="close").select("wkn", "periode", "close"))
    assert not prices.remaining
    assert read(InputFile(**prices.entry)).prices.rows["stock"].n_unique() == 30


def test_a_recognised_table_is_left_alone(draft):
    for names in ({"wkn": "ticker", "periode": "date"}, {"periode": "date", "wkn": "symbol"}):
        known = draft(panel(mcap="close", **names).select(*names.values(), "close"))
        assert known.is_known and list(known.entry) == ["path"]


def test_a_wrong_setting_is_named(draft):
    with pytest.raises(SettingsError, match="known_at cannot be 'end'"):
        draft(panel(), known_at="end")


def test_a_frame_is_drafted_too():
    frame = panel().to_pandas().set_index(["wkn", "periode"])
    assert draft_entry({"path": "panel", **DATING}, frame).entry["columns"]["stock"] == "wkn"


@pytest.mark.parametrize("name", ["china", "india", "poland", "us", "vietnam"])
def test_the_real_panels_need_only_their_dating(sample_data, name):
    path = str(sample_data / "panels" / f"{name}.parquet")
    assert list(draft_entry({"path": path}).remaining) == list(DATING)
    finished = draft_entry({"path": path, **DATING})
    assert (finished.remaining, finished.entry) == ({}, {"path": path, "role": "characteristics", **DATING})


def test_columns_added_to_crsps_need_a_dating_only_if_nothing_else_gives_features(write):
    crsp = {"path": str(write("PERMNO,date,RET,PRC,Mkt\n10001,20120131,0.079,43.16,38.8\n", "crsp.csv"))}
    signals = {"path": str(write("permno,yyyymm,BM\n10001,201201,0.5\n", "signals.csv"))}
    assert list(draft_entries([(crsp, None)])[0].remaining) == list(DATING)
    beside = draft_entries([(crsp, None), (signals, None)])[0]
    assert (beside.entry, beside.remaining) == (crsp, {})


def test_a_dating_makes_a_table_with_a_close_one_of_characteristics(draft):
    assert draft(panel(mcap="close"), **DATING).entry["role"] == "characteristics"


def test_series_by_date_are_not_taken_for_stocks_prices(draft):
    months = panel().unique("periode", maintain_order=True)
    positive = months.select(date="periode", cpi="mcap", vix="mcap")
    assert list(draft(positive).remaining) == ["role"]
    assert not draft(positive.rename({"cpi": "AAPL", "vix": "BRK.B"})).remaining
    assert list(draft(months.select(date="periode", TERM="next_ret", VIX="mcap")).remaining) == ["role"]
    assert list(draft(panel().pivot("periode", index="wkn", values="mcap")).remaining) == ["role"]


def test_a_table_of_returns_is_drafted_too(draft):
    entry = draft(panel(next_ret="monthly_return").drop("ret_12m"), role="returns").entry
    assert entry["columns"].items() >= {"ret": "monthly_return", "market_cap": "mcap"}.items()
    wide = draft(panel().pivot("wkn", index="periode", values="next_ret"), role="returns").entry
    assert entry["return_unit"] == wide["return_unit"] == "percent"


def test_a_year_and_a_months_name_date_the_rows(draft, read):
    day = pl.col("periode").str.to_date("%Y-%m")
    rows = panel().select("wkn", "next_ret", "ret_12m", yr=day.dt.year(), mth=day.dt.strftime("%b"))
    rows = pl.concat([rows, rows.with_columns(pl.col("yr") + 1)])
    table = read(InputFile(**draft(rows, **DATING).entry)).characteristics
    assert (table.rows["month"].n_unique(), table.features) == (24, ("ret_12m",))


def test_a_rate_is_not_taken_for_a_factor(write, refusal, read):
    lines = [f"{2000 + n // 12}-{n % 12 + 1:02},{n % 7 - 3.1},0.4" for n in range(40)]
    path = write("\n".join(["date,market,bills", *lines]))
    assert 'columns = { rf = "bills" }' in refusal(path, role="factors")
    assert read(path, role="factors", columns={"rf": "bills"}).factors["rf"][0] == 0.004


def test_a_few_series_beside_a_studys_prices_are_asked_about(write):
    wide = panel().pivot("wkn", index="periode", values="mcap")
    prices, few = (
        {"path": str(write(rows.write_csv(), name))}
        for name, rows in (("p", wide), ("f", wide[:, :3].rename({"W0": "VIX", "W1": "CPI"})))
    )
    assert [list(draft.remaining) for draft in draft_entries([(prices, None), (few, None)])] == [[], ["role"]]
    assert draft_entry(few | {"lag_months": 1}).entry["role"] == "macro"
    assert draft_entry(prices | {"lag_months": 1}).entry["role"] == "signals"


def test_cross_sections_show_their_stock_column_together(write, read):
    for (month,), rows in panel().group_by("periode"):
        folder = write(rows.drop("periode").write_csv(), f"months/{month}.csv").parent
    entry = draft_entry({"path": str(folder), **DATING}).entry
    assert read(InputFile(**entry)).characteristics.rows.select("stock", "month").n_unique() == 360


def test_a_folder_of_wide_features_may_hold_the_returns(write, read, refusal):
    for name, values in {"bm": pl.col("ret_12m"), "ret": pl.col("next_ret") / 100}.items():
        wide = panel().with_columns(value=values).pivot("wkn", index="periode", values="value")
        folder = write(wide.write_csv(), f"wide/{name}.csv").parent
    assert list(draft_entry({"path": str(folder), "known_at": "month_end"}).remaining) == list(DATING)[1:]
    inputs = read(InputFile(**draft_entry({"path": str(folder), **DATING, "return_month": "same"}).entry))
    assert inputs.characteristics.features == ("bm",)
    assert inputs.returns["ret"].sum() == pytest.approx(panel()["next_ret"].sum() / 100)
    assert 'return_month = "same"' in refusal(folder, role="characteristics", **DATING)


def test_a_folders_returns_may_name_the_industries(write, read):
    write(panel().pivot("wkn", index="periode", values="ret_12m").write_csv(), "mixed/bm.csv")
    returns = panel().select("sector", stock="wkn", date="periode", ret=pl.col("next_ret") / 100)
    folder = write(returns.write_csv(), "mixed/ret.csv").parent
    inputs = read(folder, role="characteristics", **DATING | {"return_month": "same"})
    assert inputs.industry_names == ("Banks", "Energy")


def test_a_link_table_is_known_by_two_kinds_of_name_and_their_dates(write):
    assert draft_entry({"path": str(write("cik,permno,start_date,end_date\n7,10001,1990-01-01,\n"))}).is_known


def test_a_folder_of_one_file_a_ticker_needs_nothing(write):
    for (ticker,), rows in panel().group_by("wkn"):
        folder = write(rows.select(date="periode", close="mcap").write_csv(), f"prices/{ticker}.csv").parent
    assert draft_entry({"path": str(folder)}).is_known
