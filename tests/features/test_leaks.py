import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

from premia_schemas.errors import InputError, LeakError
from tests.features.tables import build, write
from tests.markets import FILES, month_of


@pytest.fixture
def with_datashare(market, tmp_path):
    """Builds the panel after changing datashare, whose rows also carry their own month's RET."""
    crsp = pl.read_csv(market / "crsp.csv", infer_schema=False).unique(["PERMNO", "date"])
    returns = crsp.select(
        permno=pl.col("PERMNO").cast(int), key=month_of(crsp), RET=pl.col("RET").cast(float, strict=False)
    )
    rows = pl.read_csv(market / "datashare.csv", infer_schema_length=None).with_columns(key=pl.col("DATE") // 100)
    rows = rows.join(returns, ["permno", "key"], "left").sort("permno", "key")

    def run(change, **features):
        change(rows).drop("key", "RET").write_csv(tmp_path / "datashare.csv")
        return build([tmp_path / "datashare.csv", market / "crsp.csv", market / "goyal.csv"], features=features)

    return run


def moved(months, *names):
    columns = pl.col(*names) if names else pl.exclude("permno", "DATE", "key", "simulated")
    return lambda rows: rows.with_columns(columns.shift(months).over("permno"))


def test_the_correlations_are_spearmans(market):
    built = build([market / name for name in FILES])
    months = built.panel.with_columns(raw=built.raw["mom1m"]).drop_nulls(["raw", "excess_return"]).partition_by("month")
    expected = np.mean([spearmanr(month["raw"], month["excess_return"]).statistic for month in months])
    assert built.leak_check.filter(feature="mom1m")["rank_correlation"].item() == pytest.approx(expected, abs=1e-3)


def test_characteristics_a_month_early_stop_the_run(with_datashare):
    with pytest.raises(LeakError, match=r"mom1m has a rank correlation of (1.00|0.99) with its own month's return"):
        with_datashare(moved(-1))


def test_they_do_so_even_in_a_study_that_leaves_mom1m_out(with_datashare):
    assert with_datashare(moved(0), characteristics=["ep"]).panel.columns[5:] == ["ep"]
    with pytest.raises(LeakError, match="mom1m"):
        with_datashare(moved(-1), characteristics=["ep"])


def test_the_target_under_another_name_stops_the_run(with_datashare):
    with pytest.raises(LeakError, match=r"agr has a rank correlation of -(1.00|0.99)"):
        with_datashare(lambda rows: rows.with_columns(agr=-pl.col("RET")))


def test_it_does_so_with_under_thirty_stocks_too(with_datashare):
    def few(rows):
        return rows.filter(pl.col("permno").rank().over("key") <= 15).with_columns(agr="RET")

    with pytest.raises(LeakError, match="agr has"):
        with_datashare(few)


def test_a_leak_in_one_month_alone_stops_the_run(with_datashare):
    leak = pl.when(key=201506).then("RET").otherwise("agr")
    with pytest.raises(LeakError, match="agr ranks stocks as their own returns do in 2015-06"):
        with_datashare(lambda rows: rows.with_columns(agr=leak))


@pytest.mark.parametrize("name", ["maxret", "retvol"])
def test_volatility_of_the_rows_own_month_stops_the_run(with_datashare, name):
    with pytest.raises(LeakError, match=name):
        with_datashare(moved(-1, name))


def test_characteristics_lagged_twice_are_out_of_step(with_datashare):
    with pytest.raises(InputError, match="out of step"):
        with_datashare(moved(1))


def test_a_large_correlation_in_a_few_months_is_taken_for_noise(with_datashare):
    random = np.random.default_rng(0)

    def lucky(rows):
        noisy = pl.col("RET") + pl.Series(random.normal(0, 0.3, len(rows)))
        return rows.with_columns(agr=pl.when(key=201506).then(noisy))

    assert with_datashare(lucky).leak_check.filter(feature="agr")["rank_correlation"].item() > 0.15


def test_the_threshold_is_a_setting(with_datashare):
    def strong(rows):
        return rows.with_columns(agr=pl.col("RET") + pl.Series(np.random.default_rng(0).normal(0, 0.4, len(rows))))

    with pytest.raises(LeakError):
        with_datashare(strong)
    assert 0.15 < with_datashare(strong, leak_threshold=0.5).leak_check["rank_correlation"].max() < 0.5


def test_on_real_prices_honest_features_pass_and_an_unlagged_maxret_does_not(sample_data, tmp_path):
    honest = build([sample_data / "stocks/daily_600.parquet"])
    assert honest.leak_check["rank_correlation"].abs().max() < 0.04
    rows = honest.panel.select("stock", date="month", ret="excess_return", maxret=honest.raw["maxret"])
    rows.with_columns(pl.col("maxret").shift(-1).over("stock")).write_parquet(tmp_path / "own.parquet")
    dating = {"known_at": "month_start", "return_month": "same", "return_kind": "total"}
    with pytest.raises(LeakError, match=r"maxret has a rank correlation of 0.[23]\d"):
        build([{"path": str(tmp_path / "own.parquet"), "role": "characteristics", **dating}])


def test_a_size_from_the_months_end_stops_the_run_though_its_level_looks_honest(with_datashare):
    with pytest.raises(LeakError, match=r"^Look-ahead leak: the monthly change in mvel1 has a rank corr.* of 0\.[789]"):
        with_datashare(moved(-1, "mvel1"))
    unchecked = with_datashare(moved(-1, "mvel1"), leak_threshold=1)
    assert abs(unchecked.leak_check.filter(feature="mvel1")["rank_correlation"].item()) < 0.1


def test_so_do_value_weights_from_the_months_end(tmp_path):
    random = np.random.default_rng(0)
    returns = random.normal(0, 0.1, (12, 40))
    rows = {
        "stock": np.tile(np.arange(40), 12),
        "date": np.repeat(201001 + np.arange(12), 40),
        "ret": returns.ravel(),
        "x": random.normal(size=480),
    }
    caps = random.lognormal(5, 2, 40) * (1 + returns).cumprod(axis=0)
    dating = {"role": "characteristics", "known_at": "month_start", "return_month": "same", "return_kind": "total"}
    build([write(tmp_path, "start.csv", rows | {"market_cap": (caps / (1 + returns)).ravel()}) | dating])
    with pytest.raises(LeakError, match="change in the market cap"):
        build([write(tmp_path, "end.csv", rows | {"market_cap": caps.ravel()}) | dating])


@pytest.mark.parametrize("scaling", ["rank", "minmax"])
def test_each_country_is_scaled_on_its_own(tmp_path, scaling):
    countries = ["FRA", "DEU", None] * 3
    rows = {"stock": range(9), "date": 201001, "ret": 0.01, "country": countries, "x": [1, 10, 0, 2, 20, 5, 3, 30, 10]}
    dating = {"role": "characteristics", "known_at": "month_start", "return_month": "same", "return_kind": "total"}
    entry, end = write(tmp_path, "panel.csv", rows) | dating, 0.5 if scaling == "rank" else 1
    within = build([entry], universe={"min_stocks": 2}, features={"scaling": scaling})
    assert within.panel["x"].to_list() == [-end] * 3 + [0] * 3 + [end] * 3
    pooled = build([entry], universe={"min_stocks": 2}, features={"scaling": scaling, "rank_within_country": False})
    assert pooled.panel["x"].arg_min() == 2
