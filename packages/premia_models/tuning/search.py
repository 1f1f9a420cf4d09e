"""Hyperparameter search: Optuna's TPE sampler with Hyperband pruning, and early stopping in each trial."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import optuna

from premia_models.tuning.stopping import Checkpoint, State, least_error, stop_early

# Hyperband deals trials to its brackets by hashing this, so it must never vary.
_STUDY_NAME = "premia"
# TPE learns within a bracket. With a dozen trials, more brackets or more random starts than this would
# leave it nothing but random search.
_RANDOM_STARTS = 3
_BRACKETS = 2
_REDUCTION = 3


def search(
    train: Callable[[optuna.Trial], Iterator[Checkpoint[State]]],
    trials: int | Sequence[Mapping[str, float]],
    patience: int,
    first_pruning: int,
    seed: int,
) -> Checkpoint[State]:
    """The checkpoint with the least validation error among all that `train` yields, in any trial.

    `trials` is how many settings to sample, or the very settings to try. A trial ends after `patience`
    checkpoints without a new best, or when Hyperband prunes it, which it does no sooner than checkpoint
    `first_pruning`. Budgets are counts, never seconds, so the result does not depend on the machine's speed.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        study_name=_STUDY_NAME,
        sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_STARTS, seed=seed),
        pruner=optuna.pruners.HyperbandPruner(first_pruning, first_pruning * _REDUCTION ** (_BRACKETS - 1), _REDUCTION),
    )
    for settings in () if isinstance(trials, int) else trials:
        study.enqueue_trial(dict(settings))
    count = trials if isinstance(trials, int) else len(trials)
    return least_error(_run_trial(study, train, patience) for _ in range(count))


def _run_trial(
    study: optuna.Study, train: Callable[[optuna.Trial], Iterator[Checkpoint[State]]], patience: int
) -> Checkpoint[State]:
    trial, pruned = study.ask(), False

    def prune(step: int, error: float) -> bool:
        nonlocal pruned
        trial.report(error, step)
        pruned = trial.should_prune()
        return pruned

    best = stop_early(train(trial), patience, prune)
    if pruned:
        study.tell(trial, state=optuna.trial.TrialState.PRUNED)
    else:
        study.tell(trial, best.error)
    return best
