"""Times the networks' and the forest's whole fits for 1987 beside another checkout's, such as that of version 0.1.0.

python -m benchmarks.release OTHER_CHECKOUT [--models nn3 rf] [--study FOLDER]

Each side and case has a process of its own. TensorFlow's tracing and compiling are counted. Its import is not, nor
is numba's compiling, which happens once for an install. R² is of the twelve years from 1987, which neither side saw:
on the validation rows it would flatter the side that picks among more models.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_type_hints

import numpy as np

# The model, its predictors, its options, and how many times it is fitted, each with another seed.
CASES = {
    "`nn3` as in `gkx`, 920 predictors, ten seeds": ("nn3", 920, {"seeds": 10, "epochs": 100}, 3),
    "`nn3`, 920 predictors": ("nn3", 920, {}, 3),
    "`nn3`, 180 predictors": ("nn3", 180, {}, 3),
    "`nn1`, 180 predictors": ("nn1", 180, {}, 1),
    "`nn2`, 180 predictors": ("nn2", 180, {}, 1),
    "`rf` as in `gkx`, 920 predictors": ("rf", 920, {"trees": 300, "features_per_split": (3, 5, 10, 20, 30, 50)}, 5),
    "`rf`, one setting, 920 predictors": ("rf", 920, {"trees": 100, "features_per_split": (20,), "depth": (6, 6)}, 20),
    "`rf`, 180 predictors": ("rf", 180, {}, 1),
}
WINDOWS = ("training", "validation", "later")


def save_windows(study, folder):
    from benchmarks.markets import TEST_YEAR, first_designs
    from premia_schemas.registry import THESIS_CHARACTERISTICS

    designs = [*first_designs(study), first_designs(study, TEST_YEAR + 12)[1]]
    for window, design in zip(WINDOWS, designs, strict=True):
        panel = design.panel
        rows = (panel.returns, np.diff(panel.starts), panel.macro, panel.industry)
        narrow = panel.characteristics.take([panel.names.index(name) for name in THESIS_CHARACTERISTICS], axis=1)
        np.savez(folder / f"{window}-920", panel.characteristics, *rows, np.array(design.industries, int))
        np.savez(folder / f"{window}-180", narrow, *rows, np.array([], int))


def fit(folder, case):
    """Runs under either checkout, so it uses only what both have."""
    from premia_features.design import Design
    from premia_features.macro_scaling import MacroScaler
    from premia_models.registry import MODELS

    name, predictors, options, times = CASES[case]
    saved = [list(np.load(f"{folder}/{window}-{predictors}.npz").values()) for window in WINDOWS]
    # The panel's class has had two names.
    panels, model = [get_type_hints(Design)["panel"].of(*arrays[:-1]) for arrays in saved], MODELS[name]
    scaler, industries = MacroScaler.of(panels[0].macro, "minmax"), tuple(saved[0][-1].tolist())
    training, validation, later = (Design(panel, scaler, industries) for panel in panels)
    if name == "rf":
        model.fit(training, validation, model.options(trees=1, features_per_split=(3,)), 0)
    else:
        import premia_models.networks.training  # noqa: F401
    started = time.perf_counter()
    fits = [model.fit(training, validation, model.options(**options), seed) for seed in range(times)]
    seconds = (time.perf_counter() - started) / times
    starts = later.panel.starts
    misses = [later.target, *(later.target - each.forecaster.predict(later) for each in fits)]
    within = [sum(len(month) * month.var() for month in np.split(miss, starts[1:-1])) for miss in misses]
    pooled = [np.square(miss, dtype=float).sum() for miss in misses]
    return seconds, *([100 * (1 - each / sums[0]) for each in sums[1:]] for sums in (pooled, within))


def fit_under(checkout, folder, case):
    paths = os.pathsep.join(str(checkout.resolve() / part) for part in ("orchestration", "packages", "schemas"))
    code = f"import json, runpy; print(json.dumps(runpy.run_path({__file__!r})['fit']({str(folder)!r}, {case!r})))"
    settings = os.environ | {"PYTHONPATH": paths, "NUMBA_CACHE_DIR": f"{folder}/compiled"}
    return json.loads(subprocess.check_output([sys.executable, "-c", code], env=settings))


def main():
    from benchmarks.markets import full_study
    from benchmarks.printing import markdown, over_seeds, ratio_row
    from premia import Study

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--models", nargs="+", default=[name for name, *_ in CASES.values()])
    parser.add_argument("--study", type=Path, help="a `gkx` study of the full market, to save building one")
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        with nullcontext(Study(arguments.study)) if arguments.study else full_study(preset="gkx") as study:
            study.build_features(progress=False)
            save_windows(study, Path(temporary))
        rows = []
        for case in (case for case, (name, *_) in CASES.items() if name in arguments.models):
            theirs, ours = (fit_under(side, temporary, case) for side in (arguments.other, Path(__file__).parents[1]))
            scores = map(over_seeds, (theirs[1], ours[1], theirs[2], ours[2]))
            rows.append([*ratio_row(case, theirs[0], ours[0], "s"), *scores])
            print(*rows[-1], file=sys.stderr, flush=True)
    markdown(["", "the other", "this", "ratio", "R², the other", "this", "within months, the other", "this"], rows)


if __name__ == "__main__":
    main()
