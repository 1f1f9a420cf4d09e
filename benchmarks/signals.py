"""`premia signal` and `premia sweep` on real panels: their verdicts, and their time beside alphalens and linearmodels.

The data is in the folder that PREMIA_SAMPLE_DATA names. alphalens comes with the dependency group `peers`.
"""

import argparse
import contextlib
import io
import os
import sys
import warnings
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import premia
from benchmarks.markets import full_study
from benchmarks.measuring import command, seconds_and_result
from benchmarks.printing import markdown, ratio_row
from premia_evaluation.inference import newey_west_lags
from premia_evaluation.portfolios.months import Month
from premia_evaluation.signals.correlations import HORIZONS, rank_correlations
from premia_evaluation.signals.sorts import sorted_returns
from premia_study.scoring import portfolio_rows

DATING = {"known_at": "month_end", "return_month": "next"}
SPLITS = {
    "us": {"first_test_year": 2015, "validation_years": 1},
    "china": {"first_test_year": 2006, "validation_years": 3},
}
# Every one of its 100 designs needs fits of its own, and four in five a transformed target.
GRID = {
    "models": "pls,pcr,ridge,lasso,ols",
    "fitting.target": "demeaned,standardised,rank,gaussian_rank,excess",
    "fitting.clip": "0,0.01",
    "split.validation_years": "2,3",
}
NOISE_SIGNALS, COPIES = 20, (("rev1", 0.25), ("rev1", 1), ("rev1", 2), ("max12", 1), ("mom12", 1))


def read(name):
    folder = Path(os.environ.get("PREMIA_SAMPLE_DATA") or sys.exit("Set PREMIA_SAMPLE_DATA to the data's folder."))
    return pl.read_parquet(folder / "panels" / f"{name}.parquet")


@contextlib.contextmanager
def stored(name):
    with TemporaryDirectory() as folder:
        entry = {"frame": read(name), "return_kind": "excess", **DATING}
        study = premia.Study.init(folder, [entry], progress=False, **SPLITS[name])
        study.build_features(progress=False)
        yield study


def by_alphalens(signal, prices):
    """`signal` is by date and asset, and `prices` is dates by assets."""
    from alphalens import performance, utils

    with contextlib.redirect_stdout(io.StringIO()):
        options = {"quantiles": 10, "periods": HORIZONS, "filter_zscore": None, "max_loss": 1}
        rows = utils.get_clean_factor_and_forward_returns(signal, prices, **options)
    correlations = performance.factor_information_coefficient(rows)
    performance.mean_return_by_quantile(rows, by_date=True, demeaned=False)
    for decile in (1, 10):
        performance.quantile_turnover(rows["factor_quantile"], decile)
    for months in HORIZONS:
        performance.factor_rank_autocorrelation(rows, months)
    return correlations["1D"]


def by_linearmodels(rows, features):
    from linearmodels import FamaMacBeth

    options = {"cov_type": "kernel", "bandwidth": newey_west_lags(len(rows.index.levels[1])), "debiased": False}
    fits = [
        FamaMacBeth(rows["excess_return"], rows[["one", *names]])
        for names in (*([name] for name in features), features)
    ]
    return [fit.fit(**options).tstats for fit in fits]


def sorts_and_correlations(panel, name):
    months, values = Month.cut(portfolio_rows(panel, panel.rows("panel", None, ["month"]))), panel.values(name)
    sorted_returns(months, values, weightings=["equal"], traded=True)
    return rank_correlations(months, values, values)["rank_correlation"]["rank_correlation"]


def peers(stocks):
    """Every side starts from the scaled rows in memory, with its libraries loaded."""
    import pandas as pd

    frame, name = read("us").filter(pl.col("stock") <= stocks), "rev1"
    panel, fresh, whole, warm = (premia.Panel.from_frame(frame, **DATING) for _ in range(4))
    premia.signal(warm, name, progress=False)
    rows = panel.table("panel").with_columns(signal=pl.Series(panel.values(name), nan_to_null=True))
    rows = rows.drop_nulls("excess_return").to_pandas()
    # alphalens knows only daily calendars, so each month is given a day.
    rows["date"] = pd.Timestamp("2000-01-01") + pd.to_timedelta(rows["month"].rank(method="dense"), "D")
    signal = rows.rename(columns={"stock": "asset"}).set_index(["date", "asset"])["signal"].dropna()
    returns = rows.pivot(index="date", columns="stock", values="excess_return").rename_axis(columns="asset")
    prices = (1 + returns.fillna(0)).cumprod().shift(fill_value=1)
    by_stock = rows.set_index(["stock", "month"])[["excess_return", *panel.features]].astype(float).assign(one=1.0)
    with warnings.catch_warnings(action="ignore"):
        by_alphalens(signal[: len(signal) // 20], prices)
        lens, their_correlations = seconds_and_result(lambda: by_alphalens(signal, prices))
        import linearmodels  # noqa: F401

        linear, their_t = seconds_and_result(lambda: by_linearmodels(by_stock, panel.features))
    sorts, correlations = seconds_and_result(lambda: sorts_and_correlations(panel, name))
    regressions, slopes = seconds_and_result(lambda: fresh.table("fama_macbeth"))
    everything, _ = seconds_and_result(lambda: premia.signal(whole, name, progress=False))
    lines = [
        ratio_row("rank correlations, deciles and turnover: alphalens", lens, sorts, "s"),
        ratio_row("Fama-MacBeth, each feature alone and all together: linearmodels", linear, regressions, "s"),
        ratio_row("both", lens + linear, sorts + regressions, "s"),
        ratio_row("both, against every table of `signal`", lens + linear, everything, "s"),
    ]
    markdown([f"{len(rows):,} rows", "the peer", "premia", "ratio"], lines)
    t = slopes.filter(feature=name, controls="none")["t"].item(), their_t[panel.features.index(name)][name]
    first = len(their_correlations.dropna())
    print(f"{name}'s t: {t[0]:.4f} and {t[1]:.4f}. Its mean rank correlation over the first {first} months: ", end="")
    print(f"{correlations[:first].mean():.4f} and {their_correlations.mean():.4f}.\n")


def commands(full):
    lines = []
    with stored("us") as study:
        lines.append(("`signal` on `us`", *command("signal", study.folder, "rev1")))
    if full:
        with full_study() as study:
            lines.append(("`signal` at full size", *command("signal", study.folder, "mom1m")))
    with stored("china") as study:
        vary = [part for key, values in GRID.items() for part in ("--vary", f"{key}={values}")]
        lines.append(("`sweep` of 100 linear designs on `china`", *command("sweep", study.folder, *vary)))
        lines.append(("the same again", *command("sweep", study.folder, *vary)))
    markdown(
        ["command", "seconds", "peak GB"], ([name, f"{seconds:.1f}", f"{peak:.1f}"] for name, seconds, peak in lines)
    )


def verdicts(noise_signals):
    frame, random = read("china").sort("stock", "month"), np.random.default_rng(0)

    def verdict(values=None):
        data = frame if values is None else frame.with_columns(added=values)
        name = "rev1" if values is None else "added"
        return premia.signal(data, name, model="pls", progress=False, **DATING, **SPLITS["china"]).verdict

    def noise(persistence):
        shocks = frame.select("stock", shock=random.normal(size=len(frame)))
        return shocks.select(pl.col("shock").ewm_mean(alpha=1 - persistence).over("stock")).to_series()

    lines = [["reversal", verdict()]]
    for name, size in COPIES:
        copy = pl.col(name) + size * frame[name].std() * noise(0)
        lines.append([f"`{name}`, plus noise of {size:g} times its standard deviation", verdict(copy)])
    found = Counter(verdict(noise(0.97 if number % 2 else 0)) for number in range(noise_signals))
    lines.append(
        [f"{noise_signals} of pure noise, half persistent", ", ".join(f"{n} {word}" for word, n in found.most_common())]
    )
    markdown(["signal on `china`", "verdict"], lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["verdicts", "peers", "commands"])
    parser.add_argument("--quick", action="store_true", help="On little data, to check that it runs.")
    asked = parser.parse_args()
    if "verdicts" in asked.parts:
        verdicts(2 if asked.quick else NOISE_SIGNALS)
    if "peers" in asked.parts:
        peers(1000 if asked.quick else 10**9)
    if "commands" in asked.parts:
        commands(full=not asked.quick)
