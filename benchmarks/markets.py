"""The simulated markets that are timed. Each is written once, under benchmarks/data."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import alone

FILES = ("datashare.csv", "crsp.csv", "goyal.csv")
TEST_YEAR = 1987
# Each has its size, what differs from that, and its seed. No code was tuned on `unseen`.
MARKETS = {
    "demo": ("small", {}, 0),
    "full": ("full", {}, 0),
    "tenth": ("full", {"stocks": 910}, 0),
    "unseen": ("full", {"years": 45, "stocks": 7000, "crsp_counts": False, "last_year": 2024, "industries": 48}, 41),
}
# The peers have no floor on their trees, no search of the forest and no normalised inputs, so premia goes without too.
LIKE_THE_PEERS = {
    "rf": {"search": "grid"},
    "xgb": {"least_trees": 1},
    "nn1": {"normalise_inputs": False},
    "nn2": {"normalise_inputs": False},
}


def market(name="full"):
    folder = Path(__file__).with_name("data") / name
    if not (folder / FILES[-1]).exists():
        alone(_simulate, name, folder)
    return folder


def market_files(name="full"):
    return [market(name) / file for file in FILES]


def _simulate(name, folder):
    from dataclasses import replace

    from premia_simulate import SIZES, simulate_market

    size, changes, seed = MARKETS[name]
    simulate_market(folder, replace(SIZES[size], **changes), seed)


@contextmanager
def full_study(**settings):
    """A throwaway study of the full market, with its features built."""
    from premia import Study

    with TemporaryDirectory() as folder:
        study = Study.init(folder, market_files(), progress=False, **settings)
        study.build_features(progress=False)
        yield study


def first_designs(study, year=TEST_YEAR):
    """The training and validation rows for a test year, as the models see them."""
    from premia.folder.workspace import Workspace
    from premia.steps.features import FEATURES
    from premia_features.design import Design
    from premia_models.fitted import Encoding

    workspace = Workspace(study.folder)
    training, validation, _ = FEATURES.test_year(workspace, year).windows
    encoding = Encoding.of(training, workspace.settings.fitting)
    return [Design(panel, encoding.scaler, encoding.industries) for panel in (training, validation)]
