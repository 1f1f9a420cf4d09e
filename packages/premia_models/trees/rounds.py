"""Boosting a tree at a time, whichever library grows the trees."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Generic

import numpy as np

from premia_features.design import Design
from premia_models.contract import Forecaster, Influence, Tuned
from premia_models.trees.forecaster import Trees
from premia_models.tuning.stopping import Checkpoint, State
from premia_schemas.arrays import Doubles


class Booster(ABC, Generic[State]):
    """Grows any number of sums of trees on one training window."""

    def __init__(self, training: Design, influence: Influence | None) -> None:
        self._target, self._mean, self._influence = training.target, training.target_mean, influence

    @abstractmethod
    def grow(self, settings: dict[str, Any], trees: int) -> Iterator[State]:
        """The same growing object, after each new tree."""

    @abstractmethod
    def _tree(self, grown: State, number: int) -> Trees: ...

    @abstractmethod
    def _first(self, grown: State, trees: int) -> Forecaster:
        """The mean, plus this many trees."""

    def grown(self, settings: dict[str, Any], trees: int) -> Forecaster:
        *_, last = self.grow(settings, trees)
        return self._first(last, trees)

    def rounds(
        self, settings: dict[str, Any], most: int, validation: Design, loss: Callable[[Doubles], float] | None = None
    ) -> Iterator[Checkpoint[State]]:
        """A checkpoint after each tree. All share what `grow` gives; `trees` says how much of it is theirs."""
        forecasts = np.full((1, len(validation)), self._mean)
        for number, grown in enumerate(self.grow(settings, most)):
            self._tree(grown, number).add_to(forecasts, validation)
            error = (loss or validation.mean_squared_error)(forecasts[0])
            yield Checkpoint(error, grown, {**settings, "trees": number + 1})

    def tuned(self, best: Checkpoint[State]) -> Tuned:
        return Tuned(self._first(best.state, best.settings["trees"]), best.settings)
