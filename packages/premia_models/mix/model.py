"""Unlike learners on the characteristics and on signals from past returns, each weighted by its held-out record.

Nothing is chosen on the validation years, which are too few to choose by. Every learner is fitted once for each of
four folds of months, on the other three. The folds' mean is the model, and their held-out forecasts, which cover all
the fitted years, set its size. Shrunk linear premia are then fitted to what the learners leave.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from pydantic import Field

from premia_features.design import Design
from premia_features.threads import one_blas_thread
from premia_models.array_file import load_arrays, save_arrays
from premia_models.composite import OnColumns, Sum
from premia_models.contract import Forecaster, Model, Tuned
from premia_models.linear.forecaster import Linear
from premia_models.mix.units import fit_units
from premia_models.mix.weights import learner_weights
from premia_models.mix.window import Forecasts, Window
from premia_models.networks.forecaster import Network, Networks
from premia_models.trees.forecaster import Trees
from premia_schemas.arrays import Integers
from premia_schemas.section import Section

# Each learner's weight, before its record is seen.
_PRIOR = {"deep_trees": 0.6, "shallow_trees": 0.15, "units": 0.15}
# A fold's fit has seen only three quarters of the months. Deep trees gain most from the rest, so their record is low.
_GAINS = np.array([1.2, 1, 1])
# Trees × learning rate, so that more trees only lessen the noise.
_TOTAL_RATE, _HIGHEST_RATE = 12, 0.3
_MANY_ROWS, _TREES, _UNITS = 1_000_000, 300, 384
_MOST_TIMES_TREES, _MOST_TIMES_UNITS = 2.5, 2
# For a fit that is followed by a refit, and so gives only the validation years' forecasts.
_LIGHT = {"trees": 75, "units": 256, "rows": 400_000}


class MixOptions(Section):
    trees: int | None = Field(None, ge=4, le=10_000)
    """Deep trees for each of the four folds. More take longer, and depend less on the seed. Unless set: 300 for a
    million rows or more, rising to 750 for fewer."""
    units: int | None = Field(None, ge=4, le=4096)
    """Random units in the kernel regression. Unless set: 384 for a million rows or more, rising to 768."""
    rows: int | None = Field(None, ge=1000)
    """About the most rows to fit on. Beyond it, each month gives a share of its stocks. Unless set: all."""
    kept: int = Field(48, ge=1, le=1000)
    """The most characteristics that trees and units see. The linear premia see them all."""
    past: bool = True
    """Whether it also works out signals from past returns, and learns from those."""


class Mix(Sum[Any]):
    @classmethod
    def of(cls, columns: Integers, learners: Sequence[Forecaster], width: int, other_premia: Linear) -> Self:
        """`learners` see `columns`, and are of the kinds in `_LOADERS`. `other_premia` sees all the characteristics."""
        return cls([OnColumns(columns, Sum(learners)), OnColumns(np.arange(width), other_premia)])

    def to_bytes(self) -> bytes:
        kept, others = self.members
        parts = (_compact(part) if isinstance(part, Trees) else part for part in (*kept.inner.members, others.inner))
        arrays = {str(number): np.frombuffer(part.to_bytes(), np.uint8) for number, part in enumerate(parts)}
        return save_arrays({"columns": kept.columns, "width": np.array([len(others.columns)]), **arrays})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load_arrays(data)
        learners = [load(arrays[str(number)].tobytes()) for number, load in enumerate(_LOADERS)]
        other_premia = Linear.from_bytes(arrays[str(len(learners))].tobytes())
        return cls.of(arrays["columns"], learners, int(arrays["width"][0]), other_premia)


def _compact(trees: Trees) -> Trees:
    """In half the bytes, for storing only."""
    return Trees(trees.feature.astype("i4"), trees.threshold, trees.value.astype("f4"), trees.cover.astype("f4"))


def _load_trees(data: bytes) -> Trees:
    trees = Trees.from_bytes(data)
    return Trees(trees.feature.astype("i8"), trees.threshold, trees.value.astype("f8"), trees.cover.astype("f8"))


_LOADERS: tuple[Callable[[bytes], Forecaster], ...] = (_load_trees, _load_trees, Networks.from_bytes, Linear.from_bytes)


@one_blas_thread()
def _fit(design: Design, options: MixOptions, seed: int) -> Tuned:
    from premia_models.screened.shrinkage import shrunk_premia

    design = design.thinned(options.rows)
    window, random = Window.of(design, options.kept, options.past), np.random.default_rng(seed)
    # Few stocks average away less of the seed's luck, and make more draws cheap.
    more = max(1, _MANY_ROWS / len(design))
    (deep, deep_record), (shallow, shallow_record) = _boosters(
        window, options.trees or round(_TREES * min(more, _MOST_TIMES_TREES)), random
    )
    units, units_record = fit_units(window, options.units or round(_UNITS * min(more, _MOST_TIMES_UNITS)), random)
    records = (deep_record, shallow_record, units_record)
    weights = _GAINS * learner_weights(window, records, np.array(list(_PRIOR.values())))
    errors = window.design.target - sum(
        weight * record.averaged for weight, record in zip(weights, records, strict=True)
    )
    premia, unit, width = shrunk_premia(window.narrow, errors, by_risk=True), window.unit, design.panel.width
    other_premia = Linear(0.0, np.zeros(design.predictors))
    if window.wide:
        others = ~np.isin(np.arange(width), window.columns)
        other_premia = shrunk_premia(window.wide, errors - premia.predict(window.design), only=others)
    learners: list[Forecaster] = [
        replace(deep, value=unit * weights[0] * deep.value),
        replace(shallow, value=unit * weights[1] * shallow.value),
        Networks([Network([units.weights[0], np.float32(unit * weights[2]) * units.weights[1]], units.biases)]),
        Linear(unit * premia.intercept, unit * premia.slopes),
    ]
    level = design.target_mean + unit * other_premia.intercept
    mix = Mix.of(window.columns, learners, width, Linear(level, unit * other_premia.slopes))
    # Rounded as it is stored.
    return Tuned(Mix.from_bytes(mix.to_bytes()), dict(zip(_PRIOR, weights.round(3).tolist(), strict=True)))


def _lightened(options: MixOptions) -> MixOptions:
    return options.model_copy(update={key: min(getattr(options, key) or most, most) for key, most in _LIGHT.items()})


def _boosters(window: Window, trees: int, random: np.random.Generator) -> list[tuple[Trees, Forecasts]]:
    """Deep trees on every input, for many weak signals; and shallow ones on the screen's best, for a few strong."""
    from premia_models.mix.boosting import Boosting, Growth

    def rate(count: int) -> float:
        return min(_HIGHEST_RATE, _TOTAL_RATE / count)

    promise, best = window.promise, 0.1 * window.promise + np.sqrt(window.scores)
    draws = max(4, round(2 * promise.sum()))
    deep = Growth(depth=6, cuts=6, trees=trees, rate=rate(trees), chances=promise, draws=draws)
    shallow = Growth(depth=3, cuts=4, trees=trees // 2, rate=rate(trees // 2), chances=best, draws=2 * len(best))
    boosting = Boosting(window)
    return [boosting.fit(growth, random) for growth in (deep, shallow)]


MIX = Model(
    name="mix",
    description="Boosted trees, a kernel regression and shrunk linear premia, on the features and on past returns.",
    options=MixOptions,
    fit=lambda training, validation, options, seed: _fit(training, options, seed),
    refit=lambda history, settings, options, seed: _fit(history, options, seed).forecaster,
    load=Mix.from_bytes,
    version=2,
    effort=40,
    reads_past=True,
    level="arbitrary",
    before_refit=_lightened,
)
