import polars as pl
import pytest

from premia_simulate import simulate_market
from tests.simulate.reading import read_panel


@pytest.fixture(scope="package")
def small_market(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small_market")
    simulate_market(folder)
    return folder


@pytest.fixture(scope="package")
def panel(small_market):
    return read_panel(small_market)


@pytest.fixture(scope="package")
def crsp_text(small_market):
    return pl.read_csv(small_market / "crsp.csv", infer_schema=False)
