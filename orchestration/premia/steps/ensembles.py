"""The steps that forecast, for a study's list of models."""

from collections.abc import Sequence

from premia.steps.combining import FitCombiner
from premia.steps.distilling import FitStudent
from premia.steps.models import FitModel
from premia.steps.yearly import FitStep, Forecast
from premia_models.registry import COMBINERS, MODELS


def forecast_steps(names: Sequence[str]) -> dict[str, Forecast]:
    """Every model that is not an ensemble is a member of those that are."""
    models = {name: FitModel(name) for name in names if name in MODELS}

    def fit(name: str) -> FitStep:
        if name in COMBINERS:
            return FitCombiner(name, list(models.values()))
        return models.get(name) or FitStudent(list(models.values()))

    return {name: Forecast(fit(name)) for name in names}
