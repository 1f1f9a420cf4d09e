"""Times `premia classify` on a simulated table with a 1% label.

python -m benchmarks.classify [--rows 100000] [--columns 70]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.measuring import command


def simulated_table(rows: int, columns: int, seed: int = 0) -> tuple[pl.DataFrame, float]:
    """Correlated, heavy-tailed numbers with gaps, a category and twenty years. Also the true risk's own AUC."""
    random = np.random.default_rng(seed)
    values = random.standard_t(5, (rows, columns - 1)) + random.normal(size=(rows, 3)) @ random.normal(
        0, 0.4, (3, columns - 1)
    )
    sector = random.integers(0, 10, rows)
    risk = 0.3 * values[:, :5].sum(axis=1) + np.tanh(values[:, 5]) * np.tanh(values[:, 6]) * 1.5 + (sector == 0)
    noisy = risk + random.logistic(size=rows)
    event = noisy > np.quantile(noisy, 0.99)
    values[:, ::7][random.random(values[:, ::7].shape) < 0.05] = np.nan
    table = pl.DataFrame(values.round(5)).fill_nan(None)
    table = table.with_columns(
        sector=pl.Series(sector).cast(pl.String) + "x",
        year=random.integers(2000, 2020, rows),
        event=pl.Series(event).cast(pl.Int8).set(pl.Series(random.random(rows) < 0.02), None),
    )
    return table, roc_auc_score(event, risk)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--columns", type=int, default=70)
    options = parser.parse_args()
    table, ceiling = simulated_table(options.rows, options.columns)
    print(f"Simulated: {options.rows:,} rows, {options.columns} columns. The true risk has an AUC of {ceiling:.3f}.")
    with tempfile.TemporaryDirectory() as folder:
        table.write_csv(path := Path(folder, "table.csv"))
        for name, extra in (("stratified folds", []), ("walking forward", ["--time", "year"])):
            seconds, _ = command("classify", path, "--label", "event", "--out", folder, *extra)
            auc = pl.read_csv(Path(folder, "auc.csv"))
            print(f"{name}: {seconds:.0f} s; AUC", ", ".join(f"{model} {area:.3f}" for model, area, *_ in auc.rows()))


if __name__ == "__main__":
    main()
