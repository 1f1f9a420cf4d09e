"""Validation errors for models whose forecasts are centred afterwards."""

import numpy as np

from premia_features.design import Design
from premia_schemas.arrays import Doubles


def forecast_error(validation: Design, forecasts: Doubles) -> float:
    """The mean squared error. Against a demeaned target, a month's mean forecast is no error: it will be taken off."""
    panel = validation.panel
    levels = panel.by_row(panel.month_means(forecasts)) if validation.demeaned else np.zeros(1)
    return validation.mean_squared_error(forecasts - levels)
