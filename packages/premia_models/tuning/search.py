"""Hyperparameter search: Optuna's TPE sampler with Hyperband pruning, and early stopping in each trial."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from premia_models.tuning.stopping import Checkpoint, State, best_so_far, least_error
from premia_models.tuning.turns import in_turns

# Optuna keeps the traceback of an optional import that fails, and with it the first fit's frames and all their rows.
# A new thread has no such frames.
with ThreadPoolExecutor(1) as _importer:
    _importer.submit(import_module, "optuna").result()
    import optuna

# Hyperband deals trials to its brackets by hashing this, so it must never vary.
_STUDY_NAME = "premia"
# TPE learns within a bracket. With a dozen trials, more brackets or more random starts than this would
# leave it nothing but random search.
_RANDOM_STARTS = 3
_BRACKETS = 2
_REDUCTION = 3


def search(
    train: Callable[[optuna.Trial], Iterator[Checkpoint[State]]],
    trials: int,
    patience: int,
    first_pruning: int,
    seed: int,
    abreast: int = 1,
) -> Checkpoint[State]:
    """The checkpoint with the least validation error among all that `train` yields, in any trial.

    A trial ends after `patience` checkpoints without a new best, or when Hyperband prunes it, which it does no sooner
    than checkpoint `first_pruning`. Budgets are counts, never seconds, so the result does not depend on the machine's
    speed.

    `abreast` trials run at once. If that is more than one, `train` must draw its settings before it returns.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        study_name=_STUDY_NAME,
        sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_STARTS, seed=seed),
        pruner=optuna.pruners.HyperbandPruner(first_pruning, first_pruning * _REDUCTION ** (_BRACKETS - 1), _REDUCTION),
    )
    started: list[tuple[optuna.Trial, Generator[Checkpoint[State]]]] = []

    def start() -> Iterator[Checkpoint[State]]:
        trial = study.ask()
        started.append((trial, best_so_far(train(trial), patience)))
        return started[-1][1]

    def results() -> Iterator[Checkpoint[State]]:
        steps, pruned, latest = Counter[int](), set(), {}
        for number, best in in_turns((start() for _ in range(trials)), abreast):
            trial, run = started[number]
            if best is not None:
                latest[number] = best
                steps[number] += 1
                trial.report(best.error, steps[number])
                if trial.should_prune():
                    pruned.add(number)
                    run.close()
                continue
            if number in pruned:
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            else:
                study.tell(trial, latest[number].error)
            yield latest.pop(number)

    return least_error(results())
