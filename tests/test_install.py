import os
import subprocess
import sys

import pytest

from premia_schemas.errors import FitError


def test_without_openmp_the_message_names_libomp(tmp_path, monkeypatch):
    (tmp_path / "xgboost.py").write_text("raise ValueError('XGBoost Library (libxgboost.dylib) could not be loaded.')")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("xgboost", "premia_models.xgboost_library"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    with pytest.raises(FitError, match="brew install libomp"):
        import premia_models.xgboost_library  # noqa: F401


def test_kernels_run_where_numba_has_no_folder_for_its_cache():
    # Root can write anywhere, so numba is told to look only at its own setting, which is empty.
    settings = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    program = "import numpy, premia_features.scaling as s; print(s.scaled_ranks(numpy.float32([[3, 1, 2]])))"
    done = subprocess.run([sys.executable, "-c", program], env=settings, capture_output=True, text=True, check=True)
    assert done.stdout == "[[ 0.5 -0.5  0. ]]\n"


def test_the_command_keeps_the_bytecode_that_the_install_left_out(tmp_path):
    settings = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONPYCACHEPREFIX": str(tmp_path)}
    subprocess.run([sys.executable, "-m", "premia", "--help"], env=settings, capture_output=True, check=True)
    assert list(tmp_path.rglob("typer/main.*.pyc"))
