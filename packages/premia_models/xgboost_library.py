"""XGBoost, or a message that says what it lacks."""

from premia_schemas.errors import FitError

try:
    import xgboost
except ValueError as error:
    # XGBoostError, which cannot be imported just then, is a ValueError.
    raise FitError(
        "XGBoost cannot load its library, most likely for want of OpenMP. On macOS, run `brew install libomp`"
    ) from error

__all__ = ["xgboost"]
