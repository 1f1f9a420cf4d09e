import pytest

from premia_models.device import fitting_on


def pytest_addoption(parser):
    parser.addoption("--device", choices=("cpu", "gpu"), default="cpu", help="Where the models' tests fit.")


@pytest.fixture(scope="module", autouse=True)
def device(request):
    with fitting_on(request.config.getoption("device", "cpu")):
        yield
