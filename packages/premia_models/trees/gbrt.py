"""Gu, Kelly and Xiu's boosting: many shallow trees with no penalties."""

from functools import partial
from itertools import takewhile
from threading import Event
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt

from premia_features.design import Design
from premia_features.threads import in_threads
from premia_models.contract import Model, Range, Tuned
from premia_models.device import on_gpu
from premia_models.losses.huber import huber_influence
from premia_models.trees.forecaster import Depth, Trees
from premia_models.trees.rounds import Booster
from premia_models.trees.xgb import Share, load_boosted
from premia_models.tuning.stopping import Checkpoint, least_error, stop_early
from premia_schemas.section import Section


class GbrtOptions(Section):
    trees: PositiveInt = 1000
    """The most trees."""
    patience: PositiveInt = 50
    """Boosting stops after this many trees without a lower validation error."""
    depth: Range[Depth] = (1, 2)
    """Every depth in this range is tried."""
    eta: tuple[Share, ...] = Field((0.01, 0.1), min_length=1)
    """Each of these learning rates is tried."""


def _boosting(huber: bool, window: Design, seed: int) -> Booster[Any]:
    from premia_models.trees.binned_boosting import plain_boosting

    return plain_boosting(window, seed, huber_influence(window) if huber else None)


def _fit(huber: bool, training: Design, validation: Design, options: GbrtOptions, seed: int) -> Tuned:
    boosting, ended = _boosting(huber, training, seed), Event()
    # Each new tree reads a few whole columns.
    by_column = validation.narrowed(np.arange(validation.panel.width), order="F")

    def run(settings: dict[str, Any]) -> Checkpoint[Any]:
        # No pruning: a slow learning rate is meant to start behind.
        rounds = boosting.rounds(settings, options.trees, by_column)
        return stop_early(takewhile(lambda _: not ended.is_set(), rounds), options.patience)

    # The longest runs first, so that the threads end together.
    depths = range(options.depth[1], options.depth[0] - 1, -1)
    grid = [{"depth": depth, "eta": eta} for eta in sorted(options.eta) for depth in depths]
    try:
        best = boosting.tuned(least_error(map(run, grid) if on_gpu() else in_threads(run, grid)))
    finally:
        # After an interrupt, the other threads would go on for minutes.
        ended.set()
    return Tuned(_as_trees(best.forecaster), best.settings)


def _refit(huber: bool, window: Design, settings: dict[str, Any], options: GbrtOptions, seed: int) -> Trees:
    return _as_trees(_boosting(huber, window, seed).grown(settings, settings["trees"]))


def _as_trees(fitted: Any) -> Trees:
    """The same kind of file from a GPU."""
    if isinstance(fitted, Trees):
        return fitted
    base, trees = fitted.base_and_trees
    return Trees.plus(trees, base)


GBRT = [
    Model(
        name="gbrt_h" if huber else "gbrt",
        description="Boosted trees of depth 1 or 2" + (", with Huber's loss." if huber else "."),
        options=GbrtOptions,
        fit=partial(_fit, huber),
        refit=partial(_refit, huber),
        load=load_boosted,
        version=2,
        effort=20,
        bytes_a_value=0.6,
    )
    for huber in (False, True)
]
