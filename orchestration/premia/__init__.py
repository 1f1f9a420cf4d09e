"""Forecast the cross-section of stock returns, and test the forecasts for look-ahead."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from premia_schemas.errors import OutOfDateWarning, PartialResultsWarning, PremiaError

if TYPE_CHECKING:
    from premia import models
    from premia.study import Study
    from premia_study.classify import classify
    from premia_study.cluster import cluster
    from premia_study.forecast_frames import backtest, evaluate
    from premia_study.frame_signal import signal
    from premia_study.panel import Panel
    from premia_study.results import Results
    from premia_study.walk import walk_forward

__all__ = [
    "OutOfDateWarning", "Panel", "PartialResultsWarning", "PremiaError", "Results", "Study", "backtest", "classify",
    "cluster", "evaluate", "models", "signal", "walk_forward",
]  # fmt: skip
_HOMES = {
    "Study": "premia.study",
    "Panel": "premia_study.panel",
    "Results": "premia_study.results",
    "walk_forward": "premia_study.walk",
    "evaluate": "premia_study.forecast_frames",
    "backtest": "premia_study.forecast_frames",
    "signal": "premia_study.frame_signal",
    "classify": "premia_study.classify",
    "cluster": "premia_study.cluster",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `premia --help` does not wait for polars.
    if name == "models":
        return import_module("premia.models")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'premia' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
