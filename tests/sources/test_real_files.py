from datetime import date
from math import log

import polars as pl
import pytest
from polars.testing import assert_frame_equal


@pytest.mark.parametrize(
    ("month", "expected"),
    [
        (date(1957, 2, 28), (-3.217184, -2.542474, 0.584994, 0.030174, 0.0310, 0.0018, 0.0080, 0.001056)),
        (date(1986, 12, 31), (-3.375797, -2.816872, 0.498431, -0.011377, 0.0553, 0.0236, 0.0148, 0.001262)),
        (date(2016, 11, 30), (-3.878495, -3.165980, 0.303286, -0.027456, 0.0045, 0.0222, 0.0085, 0.000946)),
    ],
)
def test_goyal_gives_the_eight_predictors(sample_data, read, month, expected):
    row = read(sample_data / "goyal/Data2024.xlsx").macro.filter(month=month).row(0, named=True)
    ratios = log(row["d12"] / row["price"]), log(row["e12"] / row["price"])
    spreads = row["lty"] - row["tbl"], row["baa"] - row["aaa"]
    assert (*ratios, row["bm"], row["ntis"], row["tbl"], *spreads, row["svar"]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "year", "last_price"),
    [
        ("Data2023_monthly.csv", 2023, 4769.83),
        ("Data2024.xlsx", 2024, 5881.63),
        ("PredictorData.xls", 2005, 1248.29),
        ("PredictorData2015.csv", 2015, 2043.94),
        ("PredictorData2015.xlsx", 2015, 2043.94),
        ("PredictorData2022.xlsx - Monthly.csv", 2022, 3839.5),
        ("PredictorData2024.xlsx", 2024, 5881.63),
    ],
)
def test_every_goyal_vintage(sample_data, read, name, year, last_price):
    macro = read(sample_data / "goyal" / name).macro
    assert macro.height == 12 * (year - 1870)
    assert macro["price"][-1] == pytest.approx(last_price)
    assert macro.filter(pl.col("month") > date(1926, 12, 1)).null_count().sum_horizontal().item() == 0


@pytest.mark.parametrize(
    ("name", "months", "factor", "first"),
    [
        ("user_edited/F-F_Research_Data_5_Factors_2x3.CSV", 647, "mom", 0.0099),
        ("v202412/F-F_Momentum_Factor_CSV.zip", 1176, "mom", 0.0036),
        ("v202412/F-F_Research_Data_Factors_CSV.zip", 1182, "mkt_rf", 0.0296),
        ("v202510/F-F_Momentum_Factor_CSV.zip", 1186, "mom", 0.0057),
        ("v202510/F-F_Research_Data_5_Factors_2x3_CSV.zip", 748, "cma", -0.0115),
        ("v202510/F-F_Research_Data_Factors_CSV.zip", 1192, "rf", 0.0022),
    ],
)
def test_every_factor_file(sample_data, read, name, months, factor, first):
    factors = read(sample_data / "french" / name).factors
    assert (factors.height, factors[factor][0]) == (months, pytest.approx(first))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("goyal/Data2023_quarterly.csv", "quarterly predictors"),
        ("french/v202412/F-F_Research_Data_Factors_daily_CSV.zip", "daily or weekly factors"),
        ("french/v202510/25_Portfolios_5x5_CSV.zip", "portfolio returns"),
    ],
)
def test_wrong_files_are_refused_by_name(sample_data, refusal, name, cause):
    assert cause in refusal(sample_data / name)


@pytest.mark.parametrize(
    ("name", "daily", "rows"),
    [("daily_600.parquet", True, 3_365_664), ("monthly_all.parquet", False, 734_839)],
)
def test_price_tables_lose_only_their_part_month(sample_data, read, name, daily, rows):
    inputs = read(sample_data / "stocks" / name)
    assert inputs.prices.daily == daily
    assert inputs.prices.rows["date"].max() == date(2017, 10, 31)
    assert [count.outcome for count in inputs.accounting] == ["dropped: final part month", "kept"]
    assert sum(count.rows for count in inputs.accounting) == rows
    assert set(inputs.prices.rows.columns) <= {
        "stock",
        "date",
        "input",
        "adjusted_close",
        "high",
        "low",
        "close_over_mid",
        "volume",
    }


def test_ticker_files_equal_the_table_made_from_them(sample_data, read):
    inputs = read(sample_data / "stocks/per_ticker", sample_data / "stocks/cik_ticker.csv")
    rows = inputs.prices.rows.select("stock", "date", "high", "low", "volume", close="adjusted_close")
    table = pl.read_parquet(sample_data / "stocks/daily_600.parquet").rename({"ticker": "stock"})
    table = table.filter(pl.col("stock").is_in(rows["stock"].unique().implode()), pl.col("date") < date(2017, 11, 1))
    assert rows["stock"].n_unique() == 10
    assert_frame_equal(rows, table.select(rows.columns).sort("stock", "date"), check_dtypes=False)
    assert inputs.industries.filter(stock="a")["industry"].item() == 38
