"""One wide file a feature, and one file a month, give what the long table gives."""

from datetime import date

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from premia_schemas.input_settings import InputFile

DATED = {"role": "characteristics", "known_at": "month_end"}
LONG = pl.DataFrame(
    {
        "stock": ["AAA", "BBB", "ID"] * 2,
        "month": [date(2020, 1, 31)] * 3 + [date(2020, 2, 29)] * 3,
        "bm": [0.5, 1.5, None, 0.25, 1.25, 2.0],
        "ep": [None, None, 3.0, 1.0, 2.0, 4.0],
    },
    schema_overrides={"bm": pl.Float32, "ep": pl.Float32},
)


def assert_is_long(inputs):
    rows = inputs.characteristics.rows.select(LONG.columns).cast({"stock": pl.String})
    assert_frame_equal(rows.sort("month", "stock"), LONG)
    assert inputs.characteristics.features == ("bm", "ep")


def test_wide_files_either_way_round(write, read):
    down = write("Date;AAA;BBB;ID\n31.01.2020;0,5;1,5;\n29.02.2020;0,25;1,25;2\n", "book to market.csv")
    across = write("Ticker,Name,2020-01,2020-02\nAAA,A Inc,,1\nBBB,B Inc,,2\nID,I Inc,3,4\n", "EP.csv")
    inputs = read(InputFile(path=str(down), feature="BM", **DATED), across, **DATED)
    assert_is_long(inputs)


def test_a_folder_of_wide_files_with_market_caps(tmp_path, read):
    (tmp_path / "all").mkdir()
    wide = LONG.with_columns(pl.col("stock").replace("ID", "CCC"), market_cap=100.0).to_pandas()
    wide.pivot(index="month", columns="stock", values="bm").to_parquet(tmp_path / "all/bm.parquet")
    wide.pivot(index="stock", columns="month", values="ep").rename_axis(None).to_csv(tmp_path / "all/ep.csv")
    wide.pivot(index="month", columns="stock", values="market_cap").to_csv(tmp_path / "all/market_cap.csv")
    rows = read(tmp_path / "all", **DATED).characteristics.rows.sort("month", "stock")
    assert_frame_equal(rows.select("month", "bm", "ep"), LONG.drop("stock"))
    assert rows["market_cap"].to_list() == [100] * 6


def test_a_wide_file_of_signals(write, read):
    path = write("date,AAA,BBB,CCC\n2020-01-15,1,2,\n", "tone.csv")
    (signals,) = read(path, role="signals", lag_months=0, max_age_months=1).signals
    assert signals.rows.select("stock", "date", "tone").rows() == [
        ("AAA", date(2020, 1, 15), 1),
        ("BBB", date(2020, 1, 15), 2),
    ]


@pytest.mark.parametrize(
    "pattern", ["%Y-%m.csv", "cs_%Y%m%d.csv", "%b%Y.csv", "%Y/%B.csv", "%m-%Y.csv", "year=%Y/month=%-m/part-0.csv"]
)
def test_a_folder_of_cross_sections_is_dated_by_its_files_names(write, tmp_path, read, pattern):
    for (month,), rows in LONG.group_by("month"):
        write(rows.drop("month").write_csv(), f"2024-05/{month.strftime(pattern)}")
    assert_is_long(read(tmp_path / "2024-05", **DATED))


def test_an_early_cross_section_may_lack_a_feature(write, tmp_path, read):
    write("stock,date,bm\nAAA,2020-01-31,1\n", "all/a.csv")
    write("stock,date,bm,ep\nAAA,2020-02-29,2,3\n", "all/b.csv")
    assert read(tmp_path / "all", **DATED).characteristics.rows.select("bm", "ep").rows() == [(1, None), (2, 3)]


def test_refusals(write, tmp_path, refusal):
    assert 'role = "returns"' in refusal(write("date,A,B,C\n2020-01,0.1,0.2,0.3\n", "ret.csv"), **DATED)
    long = write("firm_code,date,a,b\n" + "".join(f"{s},2020-01,1,2\n" for s in "XYZ"))
    assert "no stock column" in refusal(long, **DATED)
    assert "is no wide table" in refusal(long, feature="a", **DATED)
    write("stock,bm\nAAA,1\n", "all/2020-01.csv")
    write("stock,bm\nAAA,1\n", "all/latest.csv")
    assert "all/latest.csv has no date column" in refusal(tmp_path / "all", **DATED)


def test_returns_with_months_along_the_header(write, read):
    path = write("ticker,2020-01,2020-02\nAAA,5,-2.5\nBBB,,50\n")
    rows = read(path, role="returns", return_unit="percent").returns.sort("stock", "month")
    assert rows.select("stock", "ret").rows() == [("AAA", 0.05), ("AAA", -0.025), ("BBB", 0.5)]


MELTED = LONG.unpivot(index=["stock", "month"]).drop_nulls()


@pytest.mark.parametrize("order", ["variable", "stock"])
def test_names_and_values_in_any_order(order, tmp_path, read):
    lines = pl.concat([MELTED, MELTED.head(1)]).sort(order)
    lines.to_pandas().to_csv(tmp_path / "melted.csv")
    lines.write_parquet(tmp_path / "melted.parquet")
    for name in ("melted.csv", "melted.parquet"):
        assert_is_long(inputs := read(tmp_path / name, **DATED))
        assert f"In {name}, lines that repeat another were passed over." in inputs.notes


def test_a_name_among_the_values_can_be_mapped(write, read):
    path = write("id,date,item,value\nA,2020-01,bm,2\nA,2020-01,gain,0.1\n")
    dating = {"columns": {"ret": "gain"}, "return_month": "next", "return_kind": "total", **DATED}
    assert read(path, **dating).characteristics.rows.select("bm", "ret").row(0) == (2, 0.1)


def test_a_firms_name_beside_a_feature_called_value_is_no_such_table(write, read):
    path = write("id,date,name,value\nA,2020-01,A Inc,2\nA,2020-02,A Corp,3\nB,2020-01,B Inc,4\n")
    assert read(path, **DATED).characteristics.features == ("value",)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("A,2020-01,ep,4", "line 6: the stock already has another ep on this date"),
        ("A,2020-01,,4", "line 6: variable is empty"),
        ("B,2020-01,sp", "line 6: the header has 4 cells and this line 3"),
        ("C,2020-01,ep,3x4", 'column ep, for the stock and date of line 6: "3x4" is not a number'),
    ],
)
def test_faults_among_names_and_values_give_their_line(line, message, write, refusal):
    sound = "id,date,variable,value\nA,2020-01,bm,2\nB,2020-01,bm,1\nA,2020-01,ep,3\nB,2020-01,ep,5\n"
    assert message in refusal(write(sound + line + "\n"), **DATED)


def test_a_sheet_for_each_ticker_gives_what_a_file_for_each_does(tmp_path, write, read, refusal):
    days = [date(2020, 1, 31), date(2020, 2, 28), date(2020, 3, 31)]
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        for number, ticker in enumerate(["AAA", "BBB", "BRK.B", "DDD", "7203"], 1):
            prices = pl.DataFrame({"Date": days, "Close": [10.0, 10.0 + number, 12.0]})
            prices.write_excel(book, ticker)
            write(prices.write_csv(), f"folder/{ticker}.csv")
        book.add_worksheet("FAILED")
    sheets, files = read(tmp_path / "book.xlsx"), read(tmp_path / "folder")
    assert_frame_equal(sheets.prices.rows.drop("input"), files.prices.rows.drop("input"))
    assert sheets.prices.rows["stock"].n_unique() == 5
    assert any("book.xlsx/FAILED" in caveat for caveat in sheets.caveats)


def test_dates_of_six_digits_are_refused_by_name(write, refusal):
    assert "may be yymmdd or ddmmyy" in refusal(write("id,date,bm\nA,840731,2\nA,840831,3\n"), **DATED)
