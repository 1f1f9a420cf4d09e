"""What every model provides.

Planning a study imports every model for its options and version, so the libraries that take seconds to
import (TensorFlow, XGBoost, numba, Optuna) are imported inside `fit` and `load`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, Protocol, TypeVar

from pydantic import AfterValidator

from premia_features.design import Design
from premia_schemas.arrays import Doubles
from premia_schemas.section import Section

Options = TypeVar("Options", bound=Section)
Bound = TypeVar("Bound", bound=float)
Influence = Callable[[Doubles], Doubles]
"""From errors to a loss's gradient. For squared error they are the same."""


def _low_to_high(bounds: tuple[Bound, Bound]) -> tuple[Bound, Bound]:
    if bounds[0] > bounds[1]:
        raise ValueError("write the range as [low, high]")
    return bounds


Range = Annotated[tuple[Bound, Bound], AfterValidator(_low_to_high)]


class Predictor(Protocol):
    def predict(self, design: Design) -> Doubles: ...


class Forecaster(Predictor, Protocol):
    def to_bytes(self) -> bytes: ...


@dataclass(frozen=True)
class Tuned:
    forecaster: Forecaster
    settings: dict[str, Any]
    """What validation chose, as JSON values."""


@dataclass(frozen=True)
class Model(Generic[Options]):
    name: str
    description: str
    options: type[Options]
    fit: Callable[[Design, Design, Options, int], Tuned]
    """(training, validation, options, seed): fit on the first, choose on the second's mean squared error."""
    refit: Callable[[Design, dict[str, Any], Options, int], Forecaster]
    """(window, settings, options, seed): fit again on other rows, with the settings that `fit` chose."""
    load: Callable[[bytes], Forecaster]
    version: int
    """Raise it when the same data and options would give other forecasts: stored fits then go stale."""
    effort: float
    """Rough time for a fit, with PLS as 1. It only feeds the estimate of time left."""
    file_name: str = "model.safetensors"
    bytes_a_value: float = 0.5
    """Roughly what a fit holds for each row and predictor, beside the panel. It decides which workers can take it."""
    characteristics: tuple[str, ...] = ()
    """The characteristics that it cannot do without."""
    uses_seed: bool = True
    """Whether another seed can give other forecasts."""
    reads_past: bool = False
    """Whether a fit may ask for a panel's `past`, so that its cache key must cover every earlier year."""
    before_refit: Callable[[Options], Options] = lambda options: options
    """Cheaper options for a `fit` that chooses nothing, when a refit follows and it only gives a validation error."""
    level: Literal["learnt", "linear", "arbitrary"] = "learnt"
    """Where a month's mean forecast comes from. It is "linear" in the predictors' means, which for ranks are zero;
    or "learnt" from the target's level, if that has one; or "arbitrary", in a model that ignores the market's moves."""


def untuned(
    refit: Callable[[Design, dict[str, Any], Options, int], Forecaster],
) -> Callable[[Design, Design, Options, int], Tuned]:
    """The `fit` of a model that has nothing to choose."""
    return lambda training, validation, options, seed: Tuned(refit(training, {}, options, seed), {})
