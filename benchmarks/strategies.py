"""The strategies: what they earn on real markets, how fast they are at full size, and each solve beside CVXPY's.

    python -m benchmarks.strategies real [PANEL...]     net Sharpe ratios and the risk model's calibration
    python -m benchmarks.strategies speed [--market NAME]

`real` shares its panels and kept forecasts with benchmarks.real_panels. `speed` trades the second half of the full
simulated market's years, on forecasts that are its true means plus as much noise.
"""

import argparse
import tempfile
import time
from pathlib import Path

import cvxpy as cp
import numpy as np
import polars as pl

import premia
from benchmarks import real_panels
from benchmarks.markets import MARKETS, market, market_files
from benchmarks.measuring import alone, command, peak_gigabytes, seconds_and_result
from benchmarks.printing import markdown
from premia.folder.workspace import Workspace
from premia.reading import readable_panel
from premia_evaluation.strategies.costs import Costs
from premia_evaluation.strategies.optimiser import Optimiser
from premia_evaluation.strategies.rules import problem
from premia_evaluation.strategies.tables import run_strategies
from premia_evaluation.strategies.walk import walk
from premia_features.threads import one_blas_thread
from premia_schemas.portfolio_settings import STRATEGY_NAMES, PortfolioSettings
from premia_study.strategies import blocks

SOLVERS = ("CLARABEL", "OSQP", "SCS")
SAME_WEIGHTS = 1e-4


def by_year(panel, forecasts):
    """Rows that have no return were not kept with the forecasts, and get their month's mean."""
    years = forecasts["month"].dt.year().unique().sort().to_list()
    rows = panel.rows("panel", years, ["stock", "month"]).join(
        forecasts, ["stock", "month"], "left", maintain_order="left"
    )
    rows = rows.with_columns(pl.col("forecast").fill_null(pl.col("forecast").mean().over("month")).fill_null(0))
    return {year: rows.filter(pl.col("month").dt.year() == year).select("forecast") for year in years}


def real(names):
    settings, found = PortfolioSettings(use_spreads=False, borrow_fee_bps=0), {}
    for name in names:
        panel = real_panels.read_panel(name)
        ours = real_panels.premia_forecasts(name, {"preset": "default", "models": ["mix"]})
        models = {"XGBoost": real_panels.peers_forecasts(name), "mix": ours}
        found[name] = figures = {}
        for model, forecasts in models.items():
            yearly = by_year(panel, forecasts.filter(model=model))
            tables, _ = run_strategies(blocks(panel, yearly, settings), ["forecast"], settings)
            for row in tables["strategy_summary"].to_dicts():
                column = "information_ratio" if row["strategy"] == "long_only" else "net_sharpe"
                figures[f"{model}, `{row['strategy']}`"] = row[column]
        figures["realised over forecast volatility"] = (
            tables["risk_calibration"].filter(strategy="optimal")["ratio"].item()
        )
    if len(markets := [found[name] for name in names if name != "prices"]) > 1:
        found["mean"] = {title: np.mean([figures[title] for figures in markets]) for title in markets[0]}
    rows = [[title, *(f"{figures[title]:.2f}" for figures in found.values())] for title in found[names[0]]]
    markdown(["net Sharpe ratio", *found], rows)


def make_study(folder, name):
    truth = pl.read_parquet(market(name) / "truth.parquet")
    first = (truth["month"].min().year + truth["month"].max().year + 1) // 2
    quiet = {"explain": {"enabled": False}, "clusters": {"enabled": False}, "progress": False}
    study = premia.Study.init(folder / "study", market_files(name), models=["mean"], first_test_year=first, **quiet)
    truth = truth.filter(pl.col("month").dt.year() >= first)
    means = truth["expected_excess_return"]
    noise = np.random.default_rng(0).normal(0, means.std(), len(truth))
    truth.select("stock", "month", forecast=means + noise).write_parquet(folder / "forecasts.parquet")
    study.add_forecasts("noisy", folder / "forecasts.parquet", fill_missing=True, progress=False)


def stored_blocks(folder, settings):
    panel = readable_panel(Workspace(folder / "study"))
    return blocks(panel, by_year(panel, pl.read_parquet(folder / "forecasts.parquet")), settings)


def time_strategies(folder, names):
    """With the reading of the stored panel, the risk model and the tables."""
    settings = PortfolioSettings(strategies=names)
    seconds, _ = seconds_and_result(lambda: run_strategies(stored_blocks(folder, settings), ["forecast"], settings))
    return f"{seconds:.1f}", f"{peak_gigabytes():.2f}"


def in_cvxpy(posed, risk_aversion):
    """In factor form, and scaled to about 1, which the solvers need to get near the answer."""
    count = len(posed.held)
    scaled, exposures = cp.Variable(count), cp.Variable(posed.loadings.shape[1])
    weights = scaled / count
    active = weights - posed.benchmark
    risk = cp.sum_squares(exposures) + posed.specific @ cp.square(active)
    costs = posed.linear @ cp.abs(scaled - count * posed.held) / count + posed.borrow * cp.sum(cp.neg(scaled)) / count
    limits = [exposures == posed.loadings.T @ active, posed.neutral.T @ active == 0]
    limits += [scaled >= count * posed.lower, scaled <= count * posed.upper]
    return weights, cp.Problem(
        cp.Maximize(100 * count * (posed.expected @ weights - risk_aversion / 2 * risk - costs)), limits
    )


@one_blas_thread()
def time_solves(folder):
    """The second test month's problems, from a cold start. CVXPY is charged for its solver alone."""
    settings, rows = PortfolioSettings(strategies=("optimal", "long_only")), []
    months = walk(stored_blocks(folder, settings), ["forecast"], settings)
    before, now = next(months), next(months)
    for earlier, fund in zip(before.positions, now.positions, strict=True):
        held = dict(zip(before.outlook.names, earlier.weights, strict=True))
        held = np.array([held.get(name, 0.0) for name in now.outlook.names])
        posed = problem(fund.strategy, now.outlook, held, Costs.of(now.outlook, settings), settings)
        started = time.perf_counter()
        ours = Optimiser(posed).solve(fund.stance.risk_aversion)
        seconds = time.perf_counter() - started
        for solver in SOLVERS:
            weights, theirs = in_cvxpy(posed, fund.stance.risk_aversion)
            theirs.solve(solver)
            taken, gap = theirs.solver_stats.solve_time, np.abs(weights.value - ours).max()
            size = "{:,} × {}".format(*posed.loadings.shape)
            ratio = f"{taken / seconds:.0f}x" if gap < SAME_WEIGHTS else "not solved"
            rows.append([fund.strategy, size, f"{seconds:.3f}", solver, f"{taken:.2f}", f"{gap:.0e}", ratio])
    return rows


def speed(name):
    with tempfile.TemporaryDirectory() as place:
        alone(make_study, folder := Path(place), name)
        solves = alone(time_solves, folder)
        markdown(["strategy", "stocks × factors", "premia, s", "solver", "its s", "largest gap", "ratio"], solves)
        choices = {one: (one,) for one in STRATEGY_NAMES} | {"all four": STRATEGY_NAMES}
        rows = [[title, *alone(time_strategies, folder, names)] for title, names in choices.items()]
        command("run", folder / "study")
        seconds, gigabytes = command("trade", folder / "study")
        markdown(["simulated", "seconds", "peak GB"], [*rows, ["`premia trade`", f"{seconds:.1f}", f"{gigabytes:.2f}"]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["real", "speed"])
    parser.add_argument("panels", nargs="*", help=f"all, or some of {', '.join(real_panels.SPLITS)}")
    parser.add_argument("--market", choices=MARKETS, default="full")
    arguments = parser.parse_args()
    if arguments.part == "speed":
        speed(arguments.market)
    else:
        real(list(real_panels.SPLITS if "all" in arguments.panels else arguments.panels or real_panels.CHOOSING))


if __name__ == "__main__":
    main()
