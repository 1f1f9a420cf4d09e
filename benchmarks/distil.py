"""Times a distilled model against its teacher on one test year, for docs/performance.md."""

import argparse
import timeit
from pathlib import Path

import numpy as np

from benchmarks.markets import FILES
from benchmarks.printing import markdown
from premia import Study
from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia.steps.results import fresh_results
from premia_simulate import simulate_market

MEMBERS = ("pls", "pcr", "rf", "xgb", "nn1", "nn2")


def fitted_study(folder, size, preset, year):
    """Kept in `folder`, so that a second call only times it."""
    if not (folder / "study.toml").exists():
        simulate_market(folder / "market", size)
        off = {"enabled": False}
        files, models = [folder / "market" / name for name in FILES], [*MEMBERS, "average", "distil"]
        Study.init(folder, files, preset=preset, models=models, explain=off, clusters=off)
    Study(folder).run(years=[year])


def compare(folder, year):
    workspace = Workspace(folder)
    results, rows = fresh_results(workspace), FEATURES.panel(workspace).to_forecast(year)

    def side(name):
        """From models and rows already in memory, by premia's own fast paths on both sides."""
        terms = results.fit(name, year).combination().terms.values()

        def predict():
            return sum(weight * model.predict(rows) for weight, model in terms)

        size = sum(len(model.forecaster.to_bytes()) for _, model in terms)
        return predict(), min(timeit.repeat(predict, number=1, repeat=9)), size

    (taught, slow, large), (learnt, fast, small) = side(workspace.settings.model["distil"]["teacher"]), side("distil")
    markdown(
        [f"{len(taught):,} rows of {year}", "teacher", "distil", "ratio"],
        [
            ["time to forecast", f"{1000 * slow:.2f} ms", f"{1000 * fast:.2f} ms", f"{slow / fast:.1f}x"],
            ["stored size", f"{large / 1000:,.0f} kB", f"{small / 1000:,.0f} kB", f"{large / small:.1f}x"],
            ["correlation with the teacher", "", f"{np.corrcoef(taught, learnt)[0, 1]:.3f}", ""],
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    about = "a study with distil; if there is none, one is simulated there"
    parser.add_argument("folder", type=Path, nargs="?", default=Path("benchmarks/data/distil"), help=about)
    parser.add_argument("--size", choices=("small", "full"), default="small")
    parser.add_argument("--preset", default="thesis")
    parser.add_argument("--year", type=int, default=2016)
    arguments = parser.parse_args()
    fitted_study(arguments.folder.resolve(), arguments.size, arguments.preset, arguments.year)
    compare(arguments.folder.resolve(), arguments.year)
