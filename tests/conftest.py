import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from premia.cli import main
from tests.markets import make_market

# Some tests load OpenMP before premia can ask for this, and its idle threads would then starve the other process.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# With Dagster and TensorFlow loaded, each full collection takes a third of a second.
gc.set_threshold(50_000)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Slow files first, or one worker would still be busy with them long after the others had finished."""
    slow = ("operation/test_ui", "study/test_commands", "operation/", "study/", "docs/", "released/", "models/")
    items.sort(key=lambda item: [not item.nodeid.startswith(f"tests/{start}") for start in slow])


@pytest.fixture(scope="session")
def sample_data():
    folder = os.environ.get("PREMIA_SAMPLE_DATA")
    if not folder:
        pytest.skip("PREMIA_SAMPLE_DATA does not name a folder of real sample files")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def market(tmp_path_factory):
    """A tiny simulated market. Copy its files before changing them."""
    return make_market(tmp_path_factory.mktemp("market"))


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and gives its exit status, output and error output."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)
