import shutil

import pytest

from premia import Study
from tests.markets import make_study

ALL_MODELS = ("pls", "pcr", "rf", "xgb", "nn1", "nn2")


@pytest.fixture(scope="session")
def finished(tmp_path_factory, market):
    """Every model, run on the tiny market. Tests must not change it."""
    study = make_study(tmp_path_factory.mktemp("finished"), market, models=ALL_MODELS)
    study.run(progress=False)
    return study


@pytest.fixture
def study(finished, tmp_path):
    """A copy of it, free to change."""
    return Study(shutil.copytree(finished.folder, tmp_path / "study"))
