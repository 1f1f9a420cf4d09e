"""Studies from returns alone: the time and memory for daily CRSP, and its momentum beside that of prices."""

import argparse
import time
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.measuring import alone, peak_gigabytes
from premia_features.rows.stock_months import stock_months
from premia_schemas.panel_settings import PanelSettings
from premia_simulate import simulate_market
from premia_sources.reading import read_inputs

MOMENTUM = ["mom1m", "mom6m", "mom12m", "mom36m", "chmom"]
DAYS = 5000


def write_daily_crsp(path: Path, rows: int) -> None:
    """Random walks in the legacy layout, with its letters and a delisting for every tenth stock."""
    rng = np.random.default_rng(0)
    days = pl.date_range(date(1990, 1, 1), date(2020, 12, 31), eager=True)
    days = days.filter(days.dt.weekday() <= 5).dt.strftime("%Y%m%d")
    step = pl.int_range(pl.len())
    with path.open("wb") as file:
        for number in range(rows // DAYS):
            ret = rng.normal(0.0004, 0.02, DAYS).round(6)
            first = min(max(int(rng.integers(-1000, len(days) - DAYS + 1000)), 0), len(days) - DAYS)
            table = pl.DataFrame({"PERMNO": 10000 + number, "date": days.slice(first, DAYS), "RET": ret})
            is_exit = (step == DAYS - 1) & (number % 10 == 0)
            table.with_columns(
                RET=pl.when(step > 0).then(pl.col("RET").cast(pl.String)).otherwise(pl.lit("C")),
                PRC=(30 * np.cumprod(1 + ret)).round(4),
                VOL=rng.integers(0, 100_000, DAYS),
                SHROUT=1000 + number,
                SHRCD=11,
                EXCHCD=1 + number % 3,
                SICCD=2000 + number % 5000,
                DLSTCD=pl.when(is_exit).then(552),
                DLRET=pl.when(is_exit).then(-0.3),
            ).write_csv(file, include_header=number == 0)


def read_and_compute(path: Path) -> list[str]:
    settings, lines = PanelSettings.model_validate({"inputs": [{"path": str(path)}]}), []

    def measured(part, work, *arguments):
        wall, cpu = time.perf_counter(), time.process_time()
        result = work(*arguments)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        lines.append(f"{part}: {wall:.0f} s, {cpu:.0f} s of CPU, {peak_gigabytes():.1f} GB at the peak")
        return result

    inputs = measured("reading", read_inputs, settings.inputs, settings.reading)
    built = measured("characteristics", stock_months, inputs, settings)
    return [*lines, f"{len(built.sources)} characteristics of {len(built.rows):,} stock-months"]


def momentum_gap(market: Path) -> tuple[int, float]:
    """How many momentum values both CRSP's returns and its prices give, and the most that they differ by.

    The simulated market pays no dividends, and its share counts change only at splits.
    """
    crsp = pl.read_csv(market / "crsp.csv", infer_schema=False).unique(["PERMNO", "date"], maintain_order=True)
    # The count is rounded up, so one of a single thousand would hide a reverse split.
    crsp = crsp.filter((pl.col("SHROUT") != "1").all().over("PERMNO"))
    issued = pl.col("SHROUT").cast(pl.Float64).pct_change().fill_null(0)
    splits = pl.when(issued > 0).then(4).when(issued < 0).then(0.1).otherwise(1).cum_prod().over("PERMNO")
    crsp.select("date", ticker="PERMNO", adj_close=pl.col("PRC").cast(pl.Float64).abs() * splits).write_csv(
        market / "prices.csv"
    )
    tables = []
    for name in ("crsp.csv", "prices.csv"):
        settings = PanelSettings.model_validate({"inputs": [{"path": str(market / name)}]})
        rows = stock_months(read_inputs(settings.inputs, settings.reading), settings).table.rows
        tables.append(rows.unpivot(MOMENTUM, index=["stock", "month"]).drop_nulls())
    both = tables[0].join(tables[1], on=["stock", "month", "variable"])
    gap = (pl.col("value") - pl.col("value_right")).abs() / (1 + pl.col("value").abs())
    return both.height, both.select(gap.max()).item()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["daily", "momentum"])
    parser.add_argument("--rows", type=int, default=30_000_000, help="of daily returns")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if options.part == "daily":
            write_daily_crsp(Path(scratch) / "daily.csv", options.rows)
            print(*alone(read_and_compute, Path(scratch) / "daily.csv"), sep="\n")
        else:
            simulate_market(Path(scratch), "full")
            print("{:,} values differ by at most {:.1e}".format(*momentum_gap(Path(scratch))))
