from premia_models.tuning.search import search
from premia_models.tuning.stopping import Checkpoint


def run(error_of, trials, patience=3, steps=30, seed=0):
    seen = []

    def train(trial):
        x = trial.suggest_float("x", 0, 1)
        seen.append([])
        for step in range(1, steps + 1):
            seen[-1].append(Checkpoint(error_of(x, step), None, {"x": x, "step": step}))
            yield seen[-1][-1]

    return search(train, trials, patience, first_pruning=2, seed=seed), seen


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
