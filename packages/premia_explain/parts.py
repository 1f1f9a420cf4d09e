"""Takes models apart. Every explanation here is linear in the model, so a sum is explained by its parts'."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from premia_features.design import Design, PanelArrays
from premia_models.composite import OnColumns, Sum
from premia_models.contract import Forecaster, Predictor
from premia_models.fitted import Fitted
from premia_models.networks.forecaster import Network
from premia_schemas.arrays import Doubles, Floats, Integers
from premia_schemas.registry import PAST_SIGNALS

Result = TypeVar("Result")

# Features are named in lower case, so these collide with none.
BASE, INDUSTRY, UNATTRIBUTED = "Base", "Industry", "Unattributed"
# Marginal effects are taken at these.
PERCENTILES = (1, 10, 20, 30, 40, 50, 60, 70, 80, 90, 99)


@dataclass(frozen=True)
class Recorded:
    """A model that cannot be asked again, and what it answered for one test year.

    With forecasts alone it is held fixed: no variable moves it, and its share of a forecast is unattributed.
    """

    forecasts: Doubles
    shifts: Mapping[str, Floats] = field(default_factory=dict)
    """By method of alteration, as `fitted_shifts` gives them."""
    curves: Doubles | None = None
    """Its forecasts for the made-up rows of the marginal effects."""
    shap: Floats | None = None
    """For each row: each characteristic's contribution, then the industry's."""
    industries: tuple[int, ...] = ()


Term = Fitted | Recorded


@dataclass(frozen=True)
class Combination:
    """A test year's forecast, as weighted models. A single model has one term."""

    terms: Mapping[str, tuple[float, Term]]
    """Each model's weight and fit, by name. A name means the same fit in every combination."""
    rule: Callable[[Mapping[str, Doubles], PanelArrays], Doubles] | None = None
    """From the terms' forecasts to its own, if that is not their weighted sum, as for ranks and votes."""

    @property
    def industries(self) -> tuple[int, ...]:
        """The industries that have a dummy in any of its terms."""
        known = (term if isinstance(term, Recorded) else term.encoding for _, term in self.terms.values())
        return tuple(sorted({code for term in known for code in term.industries}))

    @property
    def has_recorded_term(self) -> bool:
        return any(isinstance(term, Recorded) for _, term in self.terms.values())

    def combine(self, forecasts: Mapping[str, Doubles], panel: PanelArrays) -> Doubles:
        if self.rule:
            return self.rule({name: forecasts[name] for name in self.terms}, panel)
        return weighted_sum(self, {name: forecasts[name] for name in sorted(self.terms)})


def as_seen(
    models: Mapping[str, Combination], panel: PanelArrays
) -> Iterator[tuple[dict[str, Combination], PanelArrays]]:
    """The models in groups, each with the rows to explain it on: with the past's signals, if it reads any."""
    reading = {
        name: model
        for name, model in models.items()
        if any(_reads_past(term, panel.width) for _, term in model.terms.values())
    }
    if plain := {name: model for name, model in models.items() if name not in reading}:
        yield plain, panel
    if reading:
        widened = {
            name: replace(
                model,
                terms={key: (weight, _beside_past(term, panel.width)) for key, (weight, term) in model.terms.items()},
            )
            for name, model in reading.items()
        }
        yield widened, panel.with_past()


def _reads_past(term: Term, width: int) -> bool:
    """Whether this fit has a column beyond the characteristics. `Model.reads_past` says only that one may."""
    pieces = parts(term.forecaster) if isinstance(term, Fitted) else ()
    return any(part.columns is not None and part.columns.max() >= width for part in pieces)


def _beside_past(term: Term, width: int) -> Term:
    """The same term, for rows whose `width` characteristics are followed by the past's signals."""
    if isinstance(term, Fitted):
        narrowed = cast(Forecaster, OnColumns(np.arange(width), term.forecaster))
        return term if _reads_past(term, width) else replace(term, forecaster=narrowed)
    places = [width] * len(PAST_SIGNALS)
    curves = None if term.curves is None else term.curves.reshape(-1, width, len(PERCENTILES))
    return replace(
        term,
        shifts={method: np.insert(moves, places, 0, axis=0) for method, moves in term.shifts.items()},
        curves=None if curves is None else np.insert(curves, places, 0, axis=1).ravel(),
        shap=None if term.shap is None else np.insert(term.shap, places, 0, axis=1),
    )


def term_forecasts(models: Iterable[Combination], panel: PanelArrays) -> dict[str, Doubles]:
    terms = {name: term for model in models for name, (_, term) in model.terms.items()}
    return {name: term.forecasts if isinstance(term, Recorded) else term.predict(panel) for name, term in terms.items()}


def by_term(
    models: Mapping[str, Combination], compute: Callable[[Term], Result]
) -> Iterator[tuple[str, dict[str, Result]]]:
    """Each model's name, with `compute` of each of its terms.

    A term is computed once, however many models it belongs to, and is kept only until the last of them.
    """
    computed: dict[str, Result] = {}
    waiting = dict(models)
    for name, model in models.items():
        computed |= {key: compute(term) for key, (_, term) in model.terms.items() if key not in computed}
        # In a fixed order, so that a sum's rounding does not depend on how its terms were listed.
        yield name, {key: computed[key] for key in sorted(model.terms)}
        del waiting[name]
        computed = {key: value for key, value in computed.items() if any(key in m.terms for m in waiting.values())}


def weighted_sum(model: Combination, values: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    return np.asarray(sum(model.terms[name][0] * term for name, term in values.items()))


@dataclass(frozen=True)
class Part:
    """It adds weight × (constant + the model's forecast)."""

    model: Predictor
    weight: float = 1.0
    constant: float = 0.0
    columns: Integers | None = None
    """The characteristics that it sees, if not all."""

    def seen(self, design: Design) -> Design:
        return design if self.columns is None else design.narrowed(self.columns)

    def predictors(self, design: Design) -> Integers:
        """Where its predictors lie among the whole design's."""
        if self.columns is None:
            return np.arange(design.predictors)
        interactions = np.arange(0, design.interactions, design.panel.width)[:, None] + self.columns
        return np.append(interactions, np.arange(design.interactions, design.predictors))

    def variables(self, design: Design) -> Integers | slice:
        """Where its variables lie among all: the characteristics, then the macro variables, then industry."""
        if self.columns is None:
            return slice(None)
        return np.append(self.columns, design.panel.width + np.arange(design.state.shape[1]))


def parts(forecaster: Predictor) -> Iterator[Part]:
    """Unwraps sums, so that each member can take its own fast path. Anything else is one part."""
    if isinstance(forecaster, Sum):
        for member in forecaster.members:
            yield from (replace(part, weight=part.weight * forecaster.weight) for part in parts(member))
    elif isinstance(forecaster, OnColumns):
        for part in parts(forecaster.inner):
            yield replace(
                part, columns=forecaster.columns if part.columns is None else forecaster.columns[part.columns]
            )
    # A booster is known by this attribute, since XGBoost is slow to import.
    elif boosted := getattr(forecaster, "base_and_trees", None):
        yield Part(boosted[1], constant=boosted[0])
    else:
        yield Part(forecaster)


# Few enough to stay in cache, and enough to outweigh Python's cost for a step.
ACTIVATIONS_A_BLOCK = 131_072


def after_first_layer(network: Network, rectified: bool = False) -> Callable[[Floats], Floats]:
    """From the first layer's sums, biases included, as (..., units, rows), to the forecasts.

    Changing one input moves those sums along one row of the weights, so the first layer, which is most of the work,
    is never computed again. With `rectified`, those sums have been through their ReLU already.
    """
    carried = network.carried_biases(np.zeros_like(network.biases[0]))
    layers = [(-shift[:, None], weights.T.copy()) for shift, weights in zip(carried, network.weights[1:], strict=False)]

    def forecasts(layer: Floats) -> Floats:
        layer = layers[0][1] @ (layer if rectified else np.maximum(layer, 0))
        for floor, weights in layers[1:]:
            layer = weights @ np.maximum(layer, floor, out=layer)
        outputs: Floats = layer[..., 0, :] + carried[-1]
        return outputs

    return forecasts
