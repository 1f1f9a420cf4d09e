import pytest

from tests.markets import make_study
from tests.operation.deployment import Deployment
from tests.operation.processes import commands
from tests.operation.studies import copy_of


@pytest.fixture(scope="session")
def undisturbed(market, tmp_path_factory):
    """A finished study to compare with. Leave it as it is."""
    study = make_study(tmp_path_factory.mktemp("undisturbed"), market)
    study.run(progress=False)
    return study


@pytest.fixture
def finished(undisturbed, tmp_path):
    return copy_of(undisturbed, tmp_path / "study")


@pytest.fixture
def start(tmp_path):
    with commands(tmp_path) as start:
        yield start


@pytest.fixture
def deploy(monkeypatch):
    return lambda study: Deployment(study, monkeypatch)
