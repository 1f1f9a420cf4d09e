import subprocess
import sys

import pytest

from premia_models.tuning.races import race
from premia_models.tuning.search import search
from premia_models.tuning.stopping import Checkpoint
from premia_schemas.errors import FitError


def run(error_of, trials, patience=3, steps=30, seed=0, abreast=1):
    seen = []

    def train(trial):
        x = trial.suggest_float("x", 0, 1)
        seen.append([])
        return checkpoints(x, seen[-1])

    def checkpoints(x, made):
        for step in range(1, steps + 1):
            made.append(Checkpoint(error_of(x, step), None, {"x": x, "step": step}))
            yield made[-1]

    return search(train, trials, patience, first_pruning=2, seed=seed, abreast=abreast), seen


def test_a_trial_stops_after_its_patience_and_keeps_its_best_step():
    best, seen = run(lambda x, step: abs(step - 4), trials=1)
    assert (best.settings["step"], len(seen[0])) == (4, 7)


def test_poor_trials_are_pruned_and_the_best_of_all_is_returned():
    best, seen = run(lambda x, step: abs(x - 0.3) + 1 / step, trials=20)
    assert len(seen) == 20
    assert sum(len(trial) < 30 for trial in seen) >= 5
    assert best.error == min(checkpoint.error for trial in seen for checkpoint in trial)
    assert abs(best.settings["x"] - 0.3) < 0.05


def test_the_seed_alone_decides_the_search():
    first, again, other = (run(lambda x, step: x / step, trials=8, seed=seed)[1] for seed in (1, 1, 2))
    assert first == again != other


def raced(curves, patience=3):
    seen = [[] for _ in curves]

    def checkpoints(number):
        for error in curves[number]:
            seen[number].append(error)
            yield Checkpoint(error, number, {})

    best = race(map(checkpoints, range(len(curves))), patience)
    return best.state, best.error, list(map(len, seen))


def test_only_the_best_third_of_a_race_go_on_after_six_steps():
    falling = [[start - step for step in range(11)] for start in (50, 20, 60, 40, 70)]
    overtaking = [29, 28, 27, 26, 25, 24, 3, 2, 4, 4, 4, 1]
    assert raced([*falling, overtaking]) == (5, 2, [6, 11, 6, 6, 6, 11])


def test_a_run_that_ends_within_the_heat_can_still_win():
    assert raced([[1, 5, 5, 5], [4, 3], [11, 10, 9, 8, 7, 6, 0]], patience=1) == (0, 1, [2, 2, 6])


def test_a_trial_that_fails_on_another_thread_fails_the_search():
    with pytest.raises(FitError, match="diverged"):
        run(lambda x, step: float("nan") if step == 2 else x, trials=5, abreast=3)


def test_the_fit_that_first_loads_the_search_still_frees_its_rows():
    script = """
import gc, weakref, numpy

def fit():
    rows = numpy.zeros(1)
    import premia_models.tuning.search
    return weakref.ref(rows)

rows = fit()
gc.collect()
print(rows() is None)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "True"
