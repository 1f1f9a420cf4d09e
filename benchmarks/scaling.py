"""Times each stage on the full market and on one with a tenth of its stocks, for one test year.

Each process first runs the same study on the demo's market, so that imports and compiling are not counted.
Memory is the peak during a stage, less what the process held after that.
"""

from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.markets import LIKE_THE_PEERS, TEST_YEAR, market_files
from benchmarks.measuring import alone, peak_gigabytes, timed
from benchmarks.printing import markdown
from premia import Study
from premia.folder.workspace import writing
from premia.running import bring_up_to_date
from premia_schemas.presets import overlay
from premia_study.progress import Observer

MODELS = ["pls", "lasso", "enet_h", "glm", "rf", "xgb", "gbrt", "nn1", "nn2", "screened", "blend"]
# Nothing stops early, so that both sizes do the same number of trees and epochs.
_NETWORK = {"trials": 1, "units": [32, 32], "epochs": 20, "patience": 20}
BUDGETS = {
    "xgb": {"trials": 1, "trees": 100, "patience": 100, "depth": [4, 4], "gamma": [0, 0], "alpha": [0, 0]},
    "gbrt": {"trees": 50, "patience": 50},
    "nn1": _NETWORK,
    "nn2": _NETWORK,
}


class Stages(Observer):
    def __init__(self):
        self.seconds, self.gigabytes, self._is_inside = Counter(), Counter(), False

    @contextmanager
    def task(self, label):
        if self._is_inside:
            yield
            return
        stage, seconds = "forecasts" if label.startswith("Forecasting") else label.split()[1], {}
        self._is_inside = True
        peak_gigabytes()
        with timed(seconds, stage):
            yield
        self._is_inside = False
        self.seconds.update(seconds)
        self.gigabytes |= {stage: peak_gigabytes()}


def run(folder, files, year):
    Study.init(
        folder,
        files,
        preset="thesis",
        models=MODELS,
        model=overlay(LIKE_THE_PEERS, BUDGETS),
        features={"scaling": "rank"},
    )
    with writing(folder, stages := Stages()) as workspace:
        bring_up_to_date(workspace, None, [year])
    return stages


def measure(files, warm_up_files):
    with TemporaryDirectory() as scratch:
        run(Path(scratch, "warm"), warm_up_files, 2016)
        peak_gigabytes()
        held = peak_gigabytes()
        stages = run(Path(scratch, "study"), files, TEST_YEAR)
    return {stage: (seconds, stages.gigabytes[stage] - held) for stage, seconds in stages.seconds.items()}


def main():
    small, large = (alone(measure, market_files(name), market_files("demo")) for name in ("tenth", "full"))
    rows = [
        [
            stage,
            *(f"{side[stage][0]:.2f} s" for side in (small, large)),
            f"{large[stage][0] / small[stage][0]:.1f}x",
            *(f"{side[stage][1]:.2f} GB" for side in (small, large)),
            f"{large[stage][1] / small[stage][1]:.1f}x",
        ]
        for stage in large
    ]
    markdown(["stage", "a tenth", "full", "ratio", "memory, a tenth", "full", "ratio"], rows)


if __name__ == "__main__":
    main()
