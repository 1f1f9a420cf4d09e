"""Drives XGBoost: one binned matrix for all trials, and validation on the factored design."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from premia_features.design import Design
from premia_models.contract import Influence
from premia_models.device import on_gpu
from premia_models.trees.bins import sample_rows
from premia_models.trees.boosted import Boosted, as_trees
from premia_models.trees.forecaster import Trees
from premia_models.trees.rounds import Booster
from premia_models.xgboost_library import xgboost
from premia_schemas.errors import FitError

_BINS = 64
_VALUES_A_BLOCK = 4_000_000


class _Blocks(xgboost.DataIter):
    """Feeds XGBoost the dense design a block at a time."""

    def __init__(self, design: Design) -> None:
        super().__init__(release_data=True)
        self._design, self._start = design, 0
        self._rows = _VALUES_A_BLOCK * (32 if on_gpu() else 1) // design.predictors

    def reset(self) -> None:
        self._start = 0

    def next(self, input_data: Callable[..., None]) -> bool:
        start, end = self._start, min(self._start + self._rows, len(self._design))
        if start < end:
            weights = self._design.panel.weights
            input_data(
                data=_block(self._design, start, end),
                label=self._design.target[start:end],
                weight=None if weights is None else weights[start:end],
            )
        self._start = end
        return start < end


def _block(design: Design, start: int, end: int) -> Any:
    if not on_gpu():
        return design.dense(np.arange(start, end))
    from premia_models.trees.gpu_design import dense_on_gpu

    return dense_on_gpu(design, start, end)


class XGBoosting(Booster[xgboost.Booster]):
    def __init__(self, training: Design, seed: int, influence: Influence | None = None) -> None:
        sample = training.dense(sample_rows(training, np.random.default_rng(seed)))
        self._matrix = xgboost.QuantileDMatrix(
            _Blocks(training), ref=xgboost.QuantileDMatrix(sample, max_bin=_BINS), max_bin=_BINS
        )
        # An interrupt inside XGBoost's callback ends the feed early, and raises nothing.
        if self._matrix.num_row() != len(training):
            raise FitError("it was interrupted while reading the training rows")
        super().__init__(training, influence)
        self._seed, self._weighted = seed, training.panel.weighted

    def grow(self, settings: dict[str, Any], trees: int) -> Iterator[xgboost.Booster]:
        """A setting that is left out imposes nothing."""
        deviation = self._target.std()
        parameters = {
            "max_depth": settings["depth"],
            "eta": settings["eta"],
            "gamma": settings.get("gamma", 0) * deviation**2,
            "alpha": settings.get("alpha", 0) * deviation * len(self._target) ** 0.5,
            "lambda": settings.get("l2", 0),
            "colsample_bytree": settings.get("columns_per_tree", 1),
            "min_child_weight": settings.get("min_child_weight", 1),
            "base_score": np.float64(self._mean),
            "max_bin": _BINS,
            "device": "cuda" if on_gpu() else "cpu",
            "seed": self._seed,
            "seed_per_iteration": True,
        }
        booster = xgboost.Booster(parameters, [self._matrix])
        for number in range(trees):
            booster.update(self._matrix, number, None if self._influence is None else self._gradients)
            yield booster

    def _tree(self, grown: xgboost.Booster, number: int) -> Trees:
        return as_trees(grown[number : number + 1])[1]

    def _first(self, grown: xgboost.Booster, trees: int) -> Boosted:
        return Boosted(grown[:trees])

    def _gradients(self, forecasts: np.ndarray, _: xgboost.DMatrix) -> tuple[np.ndarray, np.ndarray]:
        assert self._influence is not None
        return self._weighted(self._influence(forecasts - self._target)), self._weighted(np.ones_like(forecasts))
