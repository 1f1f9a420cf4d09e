"""Drives XGBoost: one binned matrix for all trials, and validation on the factored design."""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

# OpenMP reads this as it loads. By default its idle threads spin, and XGBoost then runs many times
# slower as soon as another program wants the same cores.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

import numpy as np
import xgboost
from numpy.typing import NDArray

from premia_features.design import Design
from premia_models.contract import Tuned
from premia_models.huber import huber_threshold
from premia_models.stopping import Checkpoint
from premia_models.trees.bins import sample_predictors
from premia_models.trees.ensemble import Trees
from premia_schemas.errors import FitError

_BINS = 64
_VALUES_A_BLOCK = 4_000_000


@dataclass(frozen=True)
class Boosted:
    booster: xgboost.Booster

    @cached_property
    def base_and_trees(self) -> tuple[float, Trees]:
        return _as_trees(self.booster)

    def predict(self, design: Design) -> NDArray[np.float64]:
        base, trees = self.base_and_trees
        return base + trees.predict(design)

    def to_bytes(self) -> bytes:
        return bytes(self.booster.save_raw("ubj"))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(xgboost.Booster(model_file=bytearray(data)))


class _Blocks(xgboost.DataIter):
    """Feeds XGBoost the dense design a few megabytes at a time."""

    def __init__(self, design: Design) -> None:
        super().__init__(release_data=True)
        self._design, self._start = design, 0

    def reset(self) -> None:
        self._start = 0

    def next(self, input_data: Callable[..., None]) -> bool:
        end = min(self._start + _VALUES_A_BLOCK // self._design.predictors, len(self._design))
        if end == self._start:
            return False
        rows, self._start = np.arange(self._start, end), end
        input_data(data=self._design.dense(rows), label=self._design.target[rows])
        return True


class Boosting:
    """Grows boosters on one training window."""

    def __init__(self, training: Design, seed: int, huber: bool = False) -> None:
        sample = sample_predictors(training, np.random.default_rng(seed))
        self._matrix = xgboost.QuantileDMatrix(
            _Blocks(training), ref=xgboost.QuantileDMatrix(sample, max_bin=_BINS), max_bin=_BINS
        )
        # An interrupt inside XGBoost's callback ends the feed early, and raises nothing.
        if self._matrix.num_row() != len(training):
            raise FitError("it was interrupted while reading the training rows")
        self._target, self._seed = training.target, seed
        self._threshold = huber_threshold(training) if huber else None

    def grow(self, settings: dict[str, Any], trees: int) -> Iterator[xgboost.Booster]:
        """The same booster after each new tree. A setting that is left out imposes nothing."""
        deviation = self._target.std()
        parameters = {
            "max_depth": settings["depth"],
            "eta": settings["eta"],
            "gamma": settings.get("gamma", 0) * deviation**2,
            "alpha": settings.get("alpha", 0) * deviation * len(self._target) ** 0.5,
            "lambda": settings.get("l2", 0),
            "colsample_bytree": settings.get("columns_per_tree", 1),
            "min_child_weight": settings.get("min_child_weight", 1),
            "base_score": self._target.mean(),
            "max_bin": _BINS,
            "seed": self._seed,
            "seed_per_iteration": True,
        }
        booster = xgboost.Booster(parameters, [self._matrix])
        for number in range(trees):
            booster.update(self._matrix, number, None if self._threshold is None else self._huber_gradients)
            yield booster

    def rounds(self, settings: dict[str, Any], most: int, validation: Design) -> Iterator[Checkpoint[xgboost.Booster]]:
        """A checkpoint after each tree. All share one growing booster; `trees` says how much is theirs."""
        forecasts = np.full(len(validation), self._target.mean())
        for number, booster in enumerate(self.grow(settings, most)):
            # Only the new tree is walked, and XGBoost never needs a copy of the validation rows.
            forecasts += _as_trees(booster[number : number + 1])[1].predict(validation)
            yield Checkpoint(validation.mean_squared_error(forecasts), booster, {**settings, "trees": number + 1})

    def tuned(self, best: Checkpoint[xgboost.Booster]) -> Tuned:
        return Tuned(Boosted(best.state[: best.settings["trees"]]), best.settings)

    def _huber_gradients(self, forecasts: np.ndarray, _: xgboost.DMatrix) -> tuple[np.ndarray, np.ndarray]:
        """Huber's own loss; XGBoost has only a smooth likeness of it. Each tree fits the clipped residuals."""
        assert self._threshold is not None
        return (forecasts - self._target).clip(-self._threshold, self._threshold), np.ones_like(forecasts)


def gains(booster: xgboost.Booster) -> NDArray[np.float64]:
    """How much each predictor's splits lowered the training error."""
    scores = booster.get_score(importance_type="total_gain")
    return np.array([scores.get(f"f{predictor}", 0.0) for predictor in range(booster.num_features())])


def _as_trees(booster: xgboost.Booster) -> tuple[float, Trees]:
    """The booster's base score, and its trees as heaps."""
    learner = json.loads(booster.save_raw("json"))["learner"]
    dumps = learner["gradient_booster"]["model"]["trees"]
    placed = [list(_heap_places(dump)) for dump in dumps]
    depth = max(1, *((place + 1).bit_length() - 1 for tree in placed for _, place in tree))
    inner = 2**depth - 1
    feature = np.zeros((len(dumps), inner), np.int64)
    threshold = np.full((len(dumps), inner), np.inf, np.float32)
    value, cover = np.zeros((2, len(dumps), 2 * inner + 1))
    for tree, dump in enumerate(dumps):
        for node, place in placed[tree]:
            # XGBoost keeps a leaf's value where a split keeps its threshold.
            number = dump["split_conditions"][node]
            cover[tree, place] = rows = dump["sum_hessian"][node]
            if dump["left_children"][node] >= 0:
                feature[tree, place], threshold[tree, place] = dump["split_indices"][node], number
                continue
            while place < value.shape[1]:
                value[tree, place], cover[tree, place], place = number, rows, 2 * place + 1
    (base,) = json.loads(learner["learner_model_param"]["base_score"])
    return base, Trees(feature, threshold, value, cover)


def _heap_places(dump: dict[str, Any], node: int = 0, place: int = 0) -> Iterator[tuple[int, int]]:
    yield node, place
    if dump["left_children"][node] >= 0:
        yield from _heap_places(dump, dump["left_children"][node], 2 * place + 1)
        yield from _heap_places(dump, dump["right_children"][node], 2 * place + 2)
