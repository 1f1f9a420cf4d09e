"""Forecast the cross-section of stock returns, and prove the forecasts honest."""

from typing import TYPE_CHECKING, Any

from premia_schemas.errors import OutOfDateWarning, PartialResultsWarning, PremiaError

if TYPE_CHECKING:
    from premia.study import Study

__all__ = ["OutOfDateWarning", "PartialResultsWarning", "PremiaError", "Study"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `premia --help` does not wait for polars.
    if name == "Study":
        from premia.study import Study

        return Study
    raise AttributeError(name)
