"""Gu, Kelly and Xiu's boosting: many shallow trees with no penalties, on XGBoost."""

from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

from pydantic import Field, PositiveInt

from premia_features.design import Design
from premia_models.contract import Forecaster, Model, Range, Tuned
from premia_models.losses.huber import huber_influence
from premia_models.trees.forecaster import Depth
from premia_models.trees.xgb import Share, load_boosted
from premia_models.tuning.stopping import least_error, stop_early
from premia_schemas.section import Section

if TYPE_CHECKING:
    from premia_models.trees.boosting import Boosting


class GbrtOptions(Section):
    trees: PositiveInt = 1000
    """The most trees."""
    patience: PositiveInt = 50
    """Boosting stops after this many trees without a lower validation error."""
    depth: Range[Depth] = (1, 2)
    """Every depth in this range is tried."""
    eta: tuple[Share, ...] = Field((0.01, 0.1), min_length=1)
    """Each of these learning rates is tried."""


def _boosting(huber: bool, window: Design, seed: int) -> "Boosting":
    from premia_models.trees.boosting import Boosting

    return Boosting(window, seed, huber_influence(window) if huber else None)


def _fit(huber: bool, training: Design, validation: Design, options: GbrtOptions, seed: int) -> Tuned:
    boosting = _boosting(huber, training, seed)
    grid = product(range(options.depth[0], options.depth[1] + 1), options.eta)
    # No pruning: a slow learning rate is meant to start behind.
    runs = (boosting.rounds({"depth": depth, "eta": eta}, options.trees, validation) for depth, eta in grid)
    return boosting.tuned(least_error(stop_early(run, options.patience) for run in runs))


def _refit(huber: bool, window: Design, settings: dict[str, Any], options: GbrtOptions, seed: int) -> Forecaster:
    return _boosting(huber, window, seed).grown(settings, settings["trees"])


GBRT = [
    Model(
        name="gbrt" + "_h" * huber,
        description="Boosted trees of depth 1 or 2" + (", with Huber's loss." if huber else "."),
        options=GbrtOptions,
        fit=partial(_fit, huber),
        refit=partial(_refit, huber),
        load=load_boosted,
        file_name="model.ubj",
        version=1,
        effort=80,
        bytes_a_value=2,
    )
    for huber in (False, True)
]
