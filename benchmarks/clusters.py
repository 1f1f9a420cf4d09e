"""Times `premia cluster` on a large simulated table, and the filling of industry codes at full size,
and counts how often the gap statistic is right.

python -m benchmarks.clusters [--rows N] [--columns N] [--maps A,B] [--stocks N] [--months N] [--draws N]
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from sklearn.datasets import make_blobs

from premia_clusters.gap import first_sufficient_k, gap_curve
from premia_clusters.kmeans import one_thread
from premia_features.industry_fill.filling import fill_industries
from premia_schemas.panel_settings import FeatureSettings


def write_table(path, rows, columns, planted):
    """1% of the cells and 30% of the labels are missing. Noise is the slow case, since k-means settles late."""
    random = np.random.default_rng(0)
    values, labels = make_blobs(rows, columns, centers=6, cluster_std=4, random_state=0)
    values = values if planted else random.random(values.shape)
    values[random.random(values.shape) < 0.01] = np.nan
    labels = np.where(random.random(rows) < 0.3, np.nan, labels)
    table = pl.DataFrame(values, [f"topic{place}" for place in range(columns)], orient="row")
    table = table.with_columns(sic=labels, permno=np.arange(rows) // 10, exchange=random.choice(["N", "Q"], rows))
    table.fill_nan(None).write_csv(path, float_precision=4)


def time_command(folder, options):
    # An empty numba cache, so that the first run pays for compiling UMAP as a new installation does.
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "numba")}
    for title, planted in (("six planted clusters, first use", True), ("uniform noise, second use", False)):
        write_table(folder / "table.csv", options.rows, options.columns, planted)
        command = [sys.executable, "-m", "premia", "cluster", "table.csv", "--label", "sic", "--maps", options.maps]
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, env=environment, check=True)
        print(f"== {options.rows:,} × {options.columns}, {title}: {time.perf_counter() - started:.1f} s", flush=True)
    print(f"== peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20:.2f} GB")


def time_filling(stocks, months):
    """One year of 80 characteristics with 5% of codes missing, filled over and over."""
    random = np.random.default_rng(0)
    raw = pl.DataFrame(random.random((12 * stocks, 80), np.float32), orient="row")
    codes = np.where(random.random(len(raw)) < 0.05, np.nan, random.integers(74, size=len(raw)))
    rows = pl.DataFrame({"month": date(2000, 1, 31), "industry": pl.Series(codes).fill_nan(None).cast(pl.Int16)})
    started = time.perf_counter()
    for _ in range(months // 12):
        fill_industries(rows, raw, range(0, len(raw) + 1, stocks), FeatureSettings())
    print(f"== filling {stocks:,} stocks × {months} months: {time.perf_counter() - started:.1f} s")


def count_right_choices(draws):
    """How often the gap statistic finds the truth in 500 rows: uniform noise, or blobs with random centres."""
    for k, columns in ((1, 2), (1, 10), (1, 70), (3, 10), (5, 10), (8, 70), (5, 2), (35, 10), (35, 70)):
        right = 0
        for seed in range(draws):
            noise = np.random.default_rng([seed, 1]).random((500, columns))
            points = noise if k == 1 else make_blobs(500, columns, centers=k, cluster_std=0.5, random_state=seed)[0]
            with one_thread():
                right += first_sufficient_k(gap_curve(points, min(k + 1, 10), seed, 50 if k > 9 else 0)) == k
        print(f"== k = {k} in {columns} columns: found in {right} of {draws} draws")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"rows": 100_000, "columns": 70, "stocks": 6000, "months": 720, "draws": 20}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--maps", default="pca,tsne,umap")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        time_command(Path(folder), options)
    count_right_choices(options.draws)
    time_filling(options.stocks, options.months)
