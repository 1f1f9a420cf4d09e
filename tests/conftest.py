import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def sample_data():
    folder = os.environ.get("PREMIA_SAMPLE_DATA")
    if not folder:
        pytest.skip("PREMIA_SAMPLE_DATA does not name a folder of real sample files")
    return Path(folder).resolve()
