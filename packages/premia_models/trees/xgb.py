"""The thesis's XGBoost."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, NonNegativeFloat, PositiveInt

from premia_features.design import Design
from premia_models.contract import Forecaster, Model, Range, Tuned
from premia_models.trees.forecaster import Depth, Trees
from premia_models.tuning.stopping import Checkpoint, State
from premia_schemas.section import Section

if TYPE_CHECKING:
    from optuna import Trial

# A column that could still be split escapes this many draws of all the columns once in three million times.
_IDLE_DRAWS = 15

Share = Annotated[float, Field(gt=0, le=1)]


class BoostingOptions(Section):
    trials: PositiveInt = 20
    """Settings tried by the search, from the ranges below."""
    trees: PositiveInt = 10_000
    """The most trees in a trial."""
    least_trees: PositiveInt = 1
    """No trial stops before this many trees, unless its penalties have left nothing to split."""
    patience: PositiveInt = 10
    """A trial stops after this many trees without a lower validation error."""
    depth: Range[Depth] = (1, 6)
    """Depth of each tree."""
    eta: Range[Share] = (0.1, 0.3)
    """Learning rate."""
    gamma: Range[NonNegativeFloat] = (0.0, 311.0)
    """Least gain for a split, in units of the training returns' variance."""
    alpha: Range[NonNegativeFloat] = (0.0, 0.86)
    """L1 penalty on leaves, in units of the returns' standard deviation times the root of the row count."""
    l2: Range[NonNegativeFloat] = (0.0, 1.0)
    """L2 penalty on leaves: XGBoost's lambda."""
    columns_per_tree: Range[Share] = (0.5, 1.0)
    """Share of the predictors that a tree may use."""
    min_child_weight: Range[NonNegativeFloat] = (0.0, 10.0)
    """Fewest rows in a leaf."""


def suggest_boosting(trial: "Trial", options: BoostingOptions) -> dict[str, Any]:
    def penalty(name: str, low: float, high: float) -> float:
        # Even in the square root: most of a penalty's range forbids every split on a small panel.
        return trial.suggest_float(name, math.sqrt(low), math.sqrt(high)) ** 2

    return {
        "depth": trial.suggest_int("depth", *options.depth),
        "eta": trial.suggest_float("eta", *options.eta),
        "gamma": penalty("gamma", *options.gamma),
        "alpha": penalty("alpha", *options.alpha),
        "l2": trial.suggest_float("l2", *options.l2),
        "columns_per_tree": trial.suggest_float("columns_per_tree", *options.columns_per_tree),
        "min_child_weight": trial.suggest_float("min_child_weight", *options.min_child_weight),
    }


def _from_the_floor(rounds: Iterator[Checkpoint[State]], floor: int) -> Iterator[Checkpoint[State]]:
    """The rounds from number `floor` on. After a long run of empty trees the rest would be empty too, so the last of
    that run stands for them."""
    error, idle = math.nan, 0
    for number, checkpoint in enumerate(rounds, start=1):
        error, idle = checkpoint.error, idle + 1 if checkpoint.error == error else 0
        if number >= floor:
            yield checkpoint
        elif idle * checkpoint.settings["columns_per_tree"] >= _IDLE_DRAWS:
            yield checkpoint
            return


def _fit(training: Design, validation: Design, options: BoostingOptions, seed: int) -> Tuned:
    from premia_models.trees.boosting import XGBoosting
    from premia_models.tuning.search import search

    boosting, floor = XGBoosting(training, seed), min(options.least_trees, options.trees)
    best = search(
        lambda trial: _from_the_floor(
            boosting.rounds(suggest_boosting(trial, options), options.trees, validation), floor
        ),
        trials=options.trials,
        patience=options.patience,
        first_pruning=5,
        seed=seed,
    )
    return boosting.tuned(best)


def _refit(window: Design, settings: dict[str, Any], options: BoostingOptions, seed: int) -> Forecaster:
    from premia_models.trees.boosting import XGBoosting

    return XGBoosting(window, seed).grown(settings, settings["trees"])


def load_boosted(data: bytes) -> Forecaster:
    """XGBoost's own format, or `Trees`, whose first byte is a multiple of eight."""
    if not data.startswith(b"{"):
        return Trees.from_bytes(data)
    from premia_models.trees.boosted import Boosted

    return Boosted.from_bytes(data)


XGB = Model(
    name="xgb",
    description="Gradient-boosted trees from XGBoost, stopped early.",
    options=BoostingOptions,
    fit=_fit,
    refit=_refit,
    load=load_boosted,
    file_name="model.ubj",
    version=1,
    effort=60,
    bytes_a_value=2,
)
