"""Times the factor models and random features on the full simulated market, beside their yardsticks.

python -m benchmarks.factor_models [PART ...] [--market demo]

The part `package` needs the dependency group `peers`.
"""

import argparse
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.markets import market_files
from benchmarks.measuring import alone, peak_gigabytes, seconds_and_result
from premia import Study
from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia_features.design import Design
from premia_features.macro_scaling import MacroScaler
from premia_models.fitting import fit_year
from premia_models.registry import MODELS
from premia_schemas.fitting_settings import FittingSettings


def windows(folder, place):
    workspace = Workspace(folder)
    return FEATURES.test_year(workspace, sorted(FEATURES.splits(workspace))[place]).windows


def fit(folder, place, name, options):
    """Seconds and peak gigabytes, the panel's included."""
    rows, model = windows(folder, place), MODELS[name]
    seconds, made = seconds_and_result(lambda: fit_year(model, model.options(**options), rows, FittingSettings(), 0, 0))
    return f"{name} on {len(rows.training.returns):,} rows: {seconds:.1f} s, {peak_gigabytes():.2f} GB, {made.settings}"


def beside_the_package(folder, factors):
    """The package's compiling is left out, and it gets its faster method."""
    from ipca import InstrumentedPCA

    panel, model = windows(folder, 0).training, MODELS["ipca"]
    months = panel.by_row(np.arange(len(panel.macro)))
    index = np.column_stack([np.arange(len(months)) - panel.starts[months], months])
    z = np.column_stack([panel.characteristics, np.ones(len(months))])
    # It cannot take an instrument that is constant or a combination of others in all months.
    assert np.linalg.matrix_rank(z.T @ z) == z.shape[1]

    def theirs(end):
        fitted = InstrumentedPCA(factors, max_iter=10_000 if end is None else 1)
        return fitted.fit(z[:end], panel.returns[:end], index[:end], data_type="portfolio", quiet=True)

    def ours():
        return model.refit(design, {"factors": factors}, model.options(), 0)

    design = Design(panel, MacroScaler())
    theirs(panel.starts[24]), ours()
    kept, _ = seconds_and_result(ours)
    design = Design(panel.with_target(panel.returns), MacroScaler())
    (slow, outside), (fast, found) = seconds_and_result(lambda: theirs(None)), seconds_and_result(ours)
    return (
        f"{z.shape}, {factors} factors: the package {slow:.1f} s; premia {fast:.2f} s, {slow / fast:.0f}x, or "
        f"{slow / kept:.0f}x from a study's moments. Γ differs by {np.abs(outside.Gamma - found.gamma).max():.1g}."
    )


PARTS = {
    "package": [(beside_the_package, 3), (beside_the_package, 6)],
    "ipca": [(fit, 0, "ipca", {}), (fit, -1, "ipca", {})],
    "autoencoder": [(fit, 0, "nn3", {}), (fit, 0, "autoencoder", {})],
    "random_features": [(fit, 0, "random_features", {"features": 5000})],
    "random_features_last": [(fit, -1, "random_features", {"features": 5000})],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=f"some of {', '.join(PARTS)}")
    parser.add_argument("--market", default="full")
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        study = Study.init(temporary, market_files(arguments.market), progress=False)
        study.build_features(progress=False)
        for work, *rest in (job for part in arguments.parts for job in PARTS[part]):
            print("==", alone(work, study.folder, *rest), flush=True)
