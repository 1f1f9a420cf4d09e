"""Times the factor models and random features on the full simulated market, beside their yardsticks.

python -m benchmarks.factor_models [PART ...] [--market demo] [--study FOLDER]

The part `package` needs the dependency group `peers`, and the real panels that PREMIA_SAMPLE_DATA names.
"""

import argparse
from contextlib import redirect_stdout
from io import StringIO
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.markets import market_files
from benchmarks.measuring import alone, peak_gigabytes, seconds_and_result
from premia import Study
from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia_features.design import Design, PanelArrays
from premia_features.macro_scaling import MacroScaler
from premia_models.fitting import fit_year
from premia_models.registry import MODELS
from premia_schemas.fitting_settings import FittingSettings

PACKAGE_STEPS = 300


def windows(folder, place):
    workspace = Workspace(folder)
    return FEATURES.test_year(workspace, sorted(FEATURES.splits(workspace))[place]).windows


def fit(folder, place, name, options):
    """Seconds and peak gigabytes, the panel's included."""
    rows, model = windows(folder, place), MODELS[name]
    if name in ("nn3", "autoencoder"):
        import premia_models.networks.training  # noqa: F401  Neither pays for importing TensorFlow.
    seconds, made = seconds_and_result(lambda: fit_year(model, model.options(**options), rows, FittingSettings(), 0, 0))
    return f"{name} on {len(rows.training.returns):,} rows: {seconds:.1f} s, {peak_gigabytes():.2f} GB, {made.settings}"


def real_panel(name):
    from benchmarks.real_panels import read_panel

    panel = read_panel(name)
    rows = panel.table("panel").drop_nulls("excess_return").sort("month")
    stocks = rows["month"].rle().struct.field("len").to_numpy()
    features = rows.select(panel.features).to_numpy(order="c").astype(np.float32)
    return PanelArrays.of(features, rows["excess_return"].to_numpy().astype(float), stocks, np.empty((len(stocks), 0)))


def beside_the_package(folder, source, factors):
    """The package's compiling is left out, and it gets its faster method. Its steps are capped, to bound the wait."""
    from ipca import InstrumentedPCA

    panel, model = windows(folder, 0).training if source == "simulated" else real_panel(source), MODELS["ipca"]
    months = panel.by_row(np.arange(len(panel.macro)))
    index = np.column_stack([np.arange(len(months)) - panel.starts[months], months])
    z = np.column_stack([panel.characteristics, np.ones(len(months))])
    # It cannot take an instrument that is constant or a combination of others in all months.
    assert np.linalg.matrix_rank(z.T @ z) == z.shape[1]

    def theirs(values, steps):
        with redirect_stdout(StringIO()):
            rows = slice(len(values))
            return InstrumentedPCA(factors, max_iter=steps).fit(values, panel.returns[rows], index[rows], quiet=True)

    def ours():
        """From the rows: the monthly moments, which a study computes once for all models and years, are counted."""
        design = Design(panel.with_target(panel.returns), MacroScaler())
        return seconds_and_result(lambda: model.refit(design, {"factors": factors}, model.options(), 0))

    def total_r2(gamma):
        """It does not depend on how the factors are rotated."""
        months = zip(np.split(z @ gamma, panel.starts[1:-1]), np.split(panel.returns, panel.starts[1:-1]), strict=True)
        left = sum(np.sum((r - beta @ np.linalg.lstsq(beta, r)[0]) ** 2) for beta, r in months)
        return 100 * (1 - left / np.sum(panel.returns**2))

    theirs(np.random.default_rng(0).normal(size=(panel.starts[12], 2 * factors)), 1), ours()
    (slow, outside), (fast, found) = seconds_and_result(lambda: theirs(z, PACKAGE_STEPS)), ours()
    return (
        f"{source} {z.shape}, {factors} factors: the package {slow:.2f} s; premia {fast:.3f} s, {slow / fast:.0f}x. "
        f"Total R² {total_r2(outside.Gamma):.5f} and {total_r2(found.gamma):.5f}."
    )


PARTS = {
    "package": [(beside_the_package, source, 3) for source in ("india", "china", "poland", "simulated")],
    "ipca": [(fit, 0, "ipca", {}), (fit, -1, "ipca", {})],
    "autoencoder": [(fit, 0, "nn3", {}), (fit, 0, "autoencoder", {})],
    "random_features": [(fit, 0, "random_features", {"features": 5000})],
    "random_features_last": [(fit, -1, "random_features", {"features": 5000})],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=f"some of {', '.join(PARTS)}")
    parser.add_argument("--market", default="full")
    parser.add_argument("--study", help="a study of that market with its features built, to save building one")
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        study = (
            Study(arguments.study)
            if arguments.study
            else Study.init(temporary, market_files(arguments.market), progress=False)
        )
        study.build_features(progress=False)
        for work, *rest in (job for part in arguments.parts for job in PARTS[part]):
            print("==", alone(work, study.folder, *rest), flush=True)
