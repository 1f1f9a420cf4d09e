"""Every explanation here is linear in the model, so a weighted sum of models is explained by the same sum."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from premia_features.design import Panel
from premia_models.fitted import Fitted, WeightedSum
from premia_schemas.arrays import Doubles


def weighted_sums(
    models: Mapping[str, WeightedSum], compute: Callable[[Fitted], NDArray[Any]], shape: tuple[int, ...]
) -> Iterator[tuple[str, NDArray[Any]]]:
    """Each model's weighted sum of `compute`, without its constant, as soon as it is complete.

    A fit is computed once, however many models it is a term of.
    """
    fits = {term: fitted for model in models.values() for term, (_, fitted) in model.terms.items()}
    waiting = {name: set(model.terms) for name, model in models.items()}
    yield from ((name, np.zeros(shape)) for name, terms in waiting.items() if not terms)
    totals: dict[str, NDArray[Any]] = {}
    # In a fixed order, so that a sum's rounding does not depend on which other models are explained with it.
    for term in sorted(fits):
        values = compute(fits[term])
        for name in (name for name, terms in waiting.items() if term in terms):
            totals[name] = totals.get(name, 0) + models[name].terms[term][0] * values
            waiting[name].remove(term)
            if not waiting[name]:
                yield name, totals.pop(name)


def forecasts(models: Mapping[str, WeightedSum], panel: Panel) -> Iterator[tuple[str, Doubles]]:
    for name, values in weighted_sums(models, lambda fitted: fitted.predict(panel), panel.returns.shape):
        yield name, models[name].constant + values


def industries_of(model: WeightedSum) -> tuple[int, ...]:
    """Those that have a dummy in any of its terms."""
    return tuple(sorted({code for _, fitted in model.terms.values() for code in fitted.encoding.industries}))
