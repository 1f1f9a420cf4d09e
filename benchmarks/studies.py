"""A throwaway study on the full simulated market."""

from contextlib import contextmanager
from tempfile import TemporaryDirectory

from benchmarks.sides import FILES
from premia import Study
from premia_simulate import simulate_market


@contextmanager
def full_study(market, **settings):
    """With its features built. The market is simulated if it is missing."""
    if not (market / FILES[0]).exists():
        simulate_market(market, "full")
    with TemporaryDirectory() as folder:
        study = Study.init(folder, [market.resolve() / name for name in FILES], progress=False, **settings)
        study.build_features(progress=False)
        yield study
