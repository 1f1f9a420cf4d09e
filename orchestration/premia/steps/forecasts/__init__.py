"""The steps that forecast, for a study's list of models."""

from collections.abc import Sequence

from premia.steps.forecasts.combining import FitCombiner, Member
from premia.steps.forecasts.distilling import FitStudent
from premia.steps.forecasts.models import FitModel
from premia.steps.forecasts.own import FitOwn
from premia.steps.forecasts.yearly import FitStep, Forecast
from premia_models.registry import COMBINERS, ENSEMBLES, MODELS


def forecast_steps(names: Sequence[str]) -> dict[str, Forecast]:
    """Every model that is not an ensemble can be a member of those that are. Unknown names are the user's own."""
    members: dict[str, Member] = {
        name: FitModel(name) if name in MODELS else FitOwn(name) for name in names if name not in ENSEMBLES
    }

    def fit(name: str) -> FitStep:
        if name in COMBINERS:
            return FitCombiner(name, list(members.values()))
        # A teacher must forecast made-up rows, which stored forecasts cannot.
        return members.get(name) or FitStudent([model for model in members.values() if isinstance(model, FitModel)])

    return {name: Forecast(fit(name)) for name in names}
