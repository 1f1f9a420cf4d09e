"""Hyperparameter search: Optuna's TPE sampler with Hyperband pruning, and early stopping in each trial."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import optuna

from premia_schemas.errors import FitError

State = TypeVar("State")

# Hyperband deals trials to its brackets by hashing this, so it must never vary.
_STUDY_NAME = "premia"
# TPE learns within a bracket. With a dozen trials, more brackets or more random starts than this would
# leave it nothing but random search.
_RANDOM_STARTS = 3
_BRACKETS = 2
_REDUCTION = 3


@dataclass(frozen=True)
class Checkpoint(Generic[State]):
    """A model after some rounds or epochs."""

    error: float
    state: State
    settings: dict[str, Any]


def search(
    train: Callable[[optuna.Trial], Iterator[Checkpoint[State]]],
    trials: int,
    patience: int,
    first_pruning: int,
    seed: int,
) -> Checkpoint[State]:
    """The checkpoint with the least validation error among all that `train` yields, in any trial.

    A trial ends after `patience` checkpoints without a new best, or when Hyperband prunes it, which it
    does no sooner than checkpoint `first_pruning`. Budgets are counts, never seconds, so the result does
    not depend on the machine's speed.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        study_name=_STUDY_NAME,
        sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_STARTS, seed=seed),
        pruner=optuna.pruners.HyperbandPruner(first_pruning, first_pruning * _REDUCTION ** (_BRACKETS - 1), _REDUCTION),
    )
    bests = (_run_trial(study, train, patience) for _ in range(trials))
    return min(bests, key=lambda checkpoint: checkpoint.error)


def _run_trial(
    study: optuna.Study, train: Callable[[optuna.Trial], Iterator[Checkpoint[State]]], patience: int
) -> Checkpoint[State]:
    trial = study.ask()
    best, best_step = None, 0
    for step, checkpoint in enumerate(train(trial), start=1):
        if not math.isfinite(checkpoint.error):
            raise FitError(f"it diverged with {checkpoint.settings}")
        if best is None or checkpoint.error < best.error:
            best, best_step = checkpoint, step
        trial.report(best.error, step)
        if step - best_step >= patience:
            break
        if trial.should_prune():
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            return best
    assert best is not None
    study.tell(trial, best.error)
    return best
