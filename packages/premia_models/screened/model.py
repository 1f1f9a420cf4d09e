"""Boosted trees and networks on the few characteristics that pass a screen, plus shrunk linear premia on all.

Returns are so noisy that flexible models spend most of their freedom on predictors that carry nothing, and
on slopes that a few months' common moves produced. So these see few characteristics, and learn from errors
with the common moves filtered out. The linear part, which those moves do blur, is estimated last and on its own.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, islice
from typing import Any, Self

import numpy as np
from pydantic import PositiveInt

from premia_features.design import Design
from premia_features.threads import one_blas_thread
from premia_models.array_file import load_arrays, save_arrays
from premia_models.composite import Average, OnColumns, Sum
from premia_models.contract import Forecaster, Model, Range, Tuned
from premia_models.linear.forecaster import Linear
from premia_models.losses.factor_noise import FactorNoise
from premia_models.networks.forecaster import Network, Networks
from premia_models.screened.screen import screen
from premia_models.trees.xgb import load_boosted
from premia_models.tuning.stopping import Checkpoint, stop_early
from premia_schemas.arrays import Floats, Integers
from premia_schemas.section import Section

_NETWORK: dict[str, Any] = {"widths": (32, 16), "l1": 1e-5, "rate": 3e-3, "batch_size": 10_000}
_MOST_TREES, _MOST_EPOCHS = 400, 40
_PATIENCE_IN_TREES, _PATIENCE_IN_EPOCHS = 30, 8
_LEAST_SHARE_IN_A_LEAF = 0.005
_KEPT_OF_EARLIER_WEIGHTS = 0.7


class ScreenedOptions(Section):
    kept: Range[PositiveInt] = (4, 16)
    """The fewest and the most characteristics that pass the screen."""
    seeds: PositiveInt = 2
    """How many networks are averaged."""


class Screened(Sum[Any]):
    @classmethod
    def of(cls, columns: Integers, trees: Forecaster, networks: Networks, premia: Linear) -> Self:
        return cls([OnColumns(columns, Average([trees, networks])), premia])

    def to_bytes(self) -> bytes:
        flexible, premia = self.members
        parts = dict(zip(("trees", "networks", "premia"), (*flexible.inner.members, premia), strict=True))
        arrays = {name: np.frombuffer(part.to_bytes(), np.uint8) for name, part in parts.items()}
        return save_arrays({"columns": flexible.columns, **arrays})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load_arrays(data)
        trees, networks, premia = (arrays[name].tobytes() for name in ("trees", "networks", "premia"))
        return cls.of(arrays["columns"], load_boosted(trees), Networks.from_bytes(networks), Linear.from_bytes(premia))


class _Window:
    """The stages of a fit, on one window of months."""

    def __init__(self, design: Design, options: ScreenedOptions, seed: int) -> None:
        from premia_models.trees.binned_boosting import plain_boosting

        self._wide, self._seed = FactorNoise.of(design), seed
        self.columns = screen(self._wide, *options.kept)
        self.noise = FactorNoise.of(design.narrowed(self.columns))
        self.boosting = plain_boosting(self.noise.design, seed, self.noise.filtered)
        self.tree_settings = {"depth": 3, "eta": 0.1, "min_child_weight": _LEAST_SHARE_IN_A_LEAF * len(design)}

    def epochs(self, trees: Forecaster, seeds: int) -> Iterator[Networks]:
        """The networks learn the returns less the common moves, as those look once the trees have had their say."""
        from premia_models.networks.training import train_epochs

        design = self.noise.design
        explained = trees.predict(design)
        returns = explained + self.noise.filtered(design.target - explained)
        quiet = replace(design, panel=replace(design.panel, returns=returns), demeaned=False)
        randoms = (np.random.default_rng([self._seed, number]) for number in range(seeds))
        runs = (train_epochs(quiet, **_NETWORK, random=random) for random in randoms)
        return map(Networks, zip(*(accumulate(run, _smoothed) for run in runs), strict=True))

    def finish(self, trees: Forecaster, networks: Networks) -> Screened:
        from premia_models.screened.shrinkage import shrunk_premia

        errors = self.noise.design.target - Average([trees, networks]).predict(self.noise.design)
        return Screened.of(self.columns, trees, networks, shrunk_premia(self._wide, errors))


def _smoothed(earlier: Network, latest: Network) -> Network:
    """A moving average of the weights, which takes out the jitter of the last few steps."""

    def mix(old: list[Floats], new: list[Floats]) -> list[Floats]:
        return [b + _KEPT_OF_EARLIER_WEIGHTS * (a - b) for a, b in zip(old, new, strict=True)]

    return Network(mix(earlier.weights, latest.weights), mix(earlier.biases, latest.biases))


# The networks would turn a last-digit difference in their target into another seed's result.
@one_blas_thread()
def _fit(training: Design, validation: Design, options: ScreenedOptions, seed: int) -> Tuned:
    window = _Window(training, options, seed)
    judge = window.noise.on(validation.narrowed(window.columns))
    rounds = window.boosting.rounds(window.tree_settings, _MOST_TREES, judge.design, judge.loss)
    trees = window.boosting.tuned(stop_early(rounds, _PATIENCE_IN_TREES))
    epochs = enumerate(islice(window.epochs(trees.forecaster, options.seeds), _MOST_EPOCHS), start=1)
    checkpoints = (Checkpoint(judge.loss(state.predict(judge.design)), state, {"epochs": n}) for n, state in epochs)
    networks, names = stop_early(checkpoints, _PATIENCE_IN_EPOCHS), training.panel.names
    kept = [names[j] for j in window.columns if names]
    settings = {"trees": trees.settings["trees"], "rows": len(training), "kept_when_tuned": kept}
    return Tuned(window.finish(trees.forecaster, networks.state), networks.settings | settings)


@one_blas_thread()
def _refit(history: Design, settings: dict[str, Any], options: ScreenedOptions, seed: int) -> Screened:
    window = _Window(history, options, seed)
    # More rows bear more trees. An epoch grows with the rows by itself.
    trees = window.boosting.grown(window.tree_settings, round(settings["trees"] * len(history) / settings["rows"]))
    return window.finish(trees, next(islice(window.epochs(trees, options.seeds), settings["epochs"] - 1, None)))


SCREENED = Model(
    name="screened",
    description="Boosted trees and networks on a few screened characteristics, plus shrunk linear premia on all.",
    options=ScreenedOptions,
    fit=_fit,
    refit=_refit,
    load=Screened.from_bytes,
    version=3,
    effort=40,
    level="arbitrary",
)
