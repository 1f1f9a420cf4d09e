"""A preset beside three plain peers on real markets, with standard errors of the differences.

The data is in the folder that PREMIA_SAMPLE_DATA names. Forecasts are kept under benchmarks/data: the peers' until
their code changes, and premia's until its models do.
"""

import argparse
import hashlib
import os
import sys
import time
import tomllib
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import premia
import premia_models
from benchmarks import peers
from benchmarks.printing import markdown

# Each panel's first test year and validation years.
SPLITS = {
    "us": (2015, 1),
    "china": (2006, 3),
    "india": (2012, 2),
    "vietnam": (2015, 2),
    "poland": (2013, 2),
    "prices": (1994, 10),
}
# The others are looked at rarely, so that they stay a test of the choices made on these.
CHOOSING = ("china", "india", "poland")
MEASURES = {"within-month R², %": 2, "rank correlation": 3, "deciles' Sharpe ratio": 2, "Lewellen's slope": 2}
_KEPT = Path(__file__).with_name("data") / "real_panels"
_DRAWS, _BLOCK_MONTHS = 2000, 6


@cache
def read_panel(name):
    folder = Path(os.environ.get("PREMIA_SAMPLE_DATA") or sys.exit("Set PREMIA_SAMPLE_DATA to the data's folder."))
    if name == "prices":
        return premia.Panel.from_frame(folder / "stocks" / "daily_600.parquet")
    path = folder / "panels" / f"{name}.parquet"
    # The peers and premia get the same features: the file's own, less what only describes a stock.
    features = pl.read_parquet_schema(path).keys() - {
        "stock",
        "month",
        "ret",
        "market_cap",
        "dollar_volume",
        "industry",
    }
    return premia.Panel.from_frame(path, known_at="month_end", return_month="next", features=sorted(features))


def peer_rows(panel):
    """The scored rows, and the same as the peers take them."""
    rows, returns = panel.table("panel").drop_nulls("excess_return"), pl.col("excess_return")
    targets = rows.select(
        year=pl.col("month").dt.year(),
        demeaned=returns - returns.mean().over("month"),
        ranks=(2 * returns.rank() / (pl.len() + 1) - 1).over("month"),
    )
    features = rows.select(panel.features).to_numpy(order="c")
    return rows, peers.Rows(features, *(column.to_numpy() for column in targets))


def _kept(name, key, make):
    path = _KEPT / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}.parquet"
    if not path.exists():
        started = time.perf_counter()
        forecasts = make()
        print(f"{name}: {time.perf_counter() - started:.0f} s", file=sys.stderr)
        _KEPT.mkdir(parents=True, exist_ok=True)
        forecasts.write_parquet(path)
    return pl.read_parquet(path)


def peers_forecasts(name):
    def make():
        (first_test_year, validation_years), (rows, arrays) = SPLITS[name], peer_rows(read_panel(name))
        tested = rows.filter(pl.col("month").dt.year() >= first_test_year).select("stock", "month", "excess_return")
        return pl.concat(
            tested.with_columns(
                model=pl.lit(peer), forecast=peers.peer_forecasts(peer, arrays, first_test_year, validation_years)
            )
            for peer in peers.PEERS
        )

    return _kept(f"{name}-peers", Path(peers.__file__).read_bytes(), make)


def premia_forecasts(name, settings):
    def make():
        split = dict(zip(("first_test_year", "validation_years"), SPLITS[name], strict=True))
        result = premia.walk_forward(read_panel(name), **split, progress=False, **settings)
        return result.table("forecasts").filter(pl.col("model") != "mean").drop_nulls("excess_return")

    code = [path.read_bytes() for path in sorted(Path(premia_models.__file__).parent.rglob("*.py"))]
    return _kept(f"{name}-premia", (code, settings), make)


def monthly_terms(forecasts):
    """For each model, one row a month of the sums that the measures are made of."""
    earned, forecast = (pl.col(name) - pl.col(name).mean() for name in ("excess_return", "forecast"))
    place, varies = pl.col("forecast").rank() / pl.len(), pl.col("forecast").std() > 1e-9
    spread = earned.filter(place > 0.9).mean() - earned.filter(place <= 0.1).mean()
    terms = forecasts.group_by("model", "month").agg(
        gain=(2 * earned * forecast - forecast**2).sum(),
        squares=(earned**2).sum(),
        correlation=pl.when(varies).then(pl.corr("forecast", "excess_return", method="spearman")).otherwise(0),
        spread=pl.when(varies).then(spread).otherwise(0).fill_null(0),
        slope=pl.when(varies).then((earned * forecast).sum() / (forecast**2).sum()),
    )
    return {
        model: terms.filter(model=model).sort("month").drop("model", "month").to_numpy()
        for model in forecasts["model"].unique(maintain_order=True)
    }


def measures(terms):
    """`MEASURES`, from (..., months, terms)."""
    gain, squares, correlation, spread, slope = np.moveaxis(terms, -1, 0)
    sharpe = 12**0.5 * spread.mean(axis=-1) / spread.std(axis=-1, ddof=1).clip(min=1e-300)
    r2 = 100 * gain.sum(axis=-1) / squares.sum(axis=-1)
    return np.stack([r2, correlation.mean(axis=-1), sharpe, np.nanmean(slope, axis=-1)], axis=-1)


def resampled(by_model, seed):
    """Each model's measures: first on the months as they were, then on the same draws of blocks of months."""
    months = len(next(iter(by_model.values())))
    starts = np.random.default_rng(seed).integers(months, size=(_DRAWS, -(-months // _BLOCK_MONTHS), 1))
    draws = ((starts + np.arange(_BLOCK_MONTHS)) % months).reshape(_DRAWS, -1)[:, :months]
    return {model: measures(terms[np.vstack([np.arange(months), draws])]) for model, terms in by_model.items()}


def print_measure(number, found):
    """`found` holds `resampled` for each panel, and for their mean."""
    title, places = list(MEASURES.items())[number]
    models = list(next(iter(found.values())))
    rows = [[model, *(f"{panel[model][0, number]:.{places}f}" for panel in found.values())] for model in models]
    for model in [model for model in models if model not in peers.PEERS and "slope" not in title]:
        best = (max((panel[peer][:, number] for peer in peers.PEERS), key=lambda x: x[0]) for panel in found.values())
        gaps = (panel[model][:, number] - peer for panel, peer in zip(found.values(), best, strict=True))
        rows.append([f"{model} less the best peer", *(f"{g[0]:+.{places}f} ± {g[1:].std():.{places}f}" for g in gaps)])
    markdown([title, *found], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panels", nargs="*", default=CHOOSING, help=f"all, or some of {', '.join(SPLITS)}")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--set", action="append", default=[], help="a line of study.toml, such as seed=1")
    arguments = parser.parse_args()
    settings = {"preset": arguments.preset} | tomllib.loads("\n".join(arguments.set))
    names = list(SPLITS if "all" in arguments.panels else arguments.panels)
    if unknown := set(names) - SPLITS.keys():
        parser.error(f"there is no panel {min(unknown)}")
    found = {}
    for seed, name in enumerate(names):
        forecasts = pl.concat([peers_forecasts(name), premia_forecasts(name, settings)], how="diagonal_relaxed")
        assert forecasts["model"].value_counts()["count"].n_unique() == 1, "the models forecast different rows"
        found[name] = resampled(monthly_terms(forecasts), seed)
    # The prices are of survivors, so they stay out of the mean.
    markets = [found[name] for name in names if name != "prices"]
    if len(markets) > 1:
        found["mean"] = {model: np.mean([market[model] for market in markets], axis=0) for model in markets[0]}
        found |= {"prices": found.pop("prices")} if "prices" in found else {}
    for number in range(len(MEASURES)):
        print_measure(number, found)


if __name__ == "__main__":
    main()
