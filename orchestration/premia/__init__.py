"""Forecast the cross-section of stock returns, and prove the forecasts honest."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from premia_schemas.errors import OutOfDateWarning, PartialResultsWarning, PremiaError

if TYPE_CHECKING:
    from premia.standalone.classifying import classify
    from premia.standalone.clustering import cluster
    from premia.study import Study

__all__ = ["OutOfDateWarning", "PartialResultsWarning", "PremiaError", "Study", "classify", "cluster"]
_HOMES = {
    "Study": "premia.study",
    "classify": "premia.standalone.classifying",
    "cluster": "premia.standalone.clustering",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `premia --help` does not wait for polars.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(name)
