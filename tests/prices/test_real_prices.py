import re
from datetime import date

import polars as pl
import pytest

from tests.prices.tables import compute


def read(path):
    rows = pl.read_parquet(path).rename({"ticker": "stock"}).with_columns(adjusted_close="close")
    return rows.filter(pl.col("close") > 0, pl.col("date") < date(2017, 11, 1))


@pytest.fixture(scope="module")
def prices(sample_data):
    return read(sample_data / "stocks" / "daily_600.parquet")


@pytest.fixture(scope="module")
def daily(prices):
    return compute(prices)


@pytest.fixture(scope="module")
def table(daily):
    return daily.table


def test_no_feature_knows_its_own_month(table):
    assert len(table.features) == 15
    for name in table.features:
        rows = table.rows.drop_nulls([name, "ret"]).filter(pl.len().over("month") >= 30)
        monthly = rows.group_by("month").agg(pl.corr(name, "ret", method="spearman"))
        assert abs(monthly[name].fill_nan(None).mean()) < 0.04, name


def test_a_second_run_and_a_shorter_file_give_the_same_bits(prices, table):
    assert compute(prices).table.rows.equals(table.rows)
    earlier = pl.col("month") < date(2003, 1, 1)
    shorter = compute(prices.filter(pl.col("date") < date(2003, 1, 1))).table.rows
    assert shorter.filter(earlier).equals(table.rows.filter(earlier))


def blanked(result):
    [note] = [note for note in result.notes if "bad ticks" in note]
    return set(re.findall(r"(\w+) \d{4}-\d\d", note)), int(re.search(r"(\d+) in all", note)[1])


def test_only_a_handful_of_real_returns_are_faulty(daily, sample_data):
    assert blanked(daily) == ({"dwdp", "xelb"}, 3)
    monthly = compute(read(sample_data / "stocks" / "monthly_all.parquet"), daily=False)
    assert blanked(monthly) == ({"dwdp", "mtbcp", "ptn", "syn"}, 9)
    assert monthly.padding.rows == 3
    # Prologis lost 73% in November 2008, and won it all back in December.
    assert monthly.table.rows.filter(stock="pld", month=date(2008, 11, 30))["ret"].item() == pytest.approx(
        -0.726, abs=1e-3
    )
