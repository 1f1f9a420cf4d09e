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
def table(prices):
    return compute(prices).table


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


def test_the_monthly_file_has_one_bad_tick(sample_data):
    result = compute(read(sample_data / "stocks" / "monthly_all.parquet"), daily=False)
    assert re.search(r"missing: mtbcp 2016-02 \(\+820,\d{3}%\)\.$", result.notes[-1])
