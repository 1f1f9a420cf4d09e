"""How often each 5% test rejects with no effect, and with a planted one, on simulated markets."""

import argparse

import numpy as np
import polars as pl

import premia
from benchmarks.printing import markdown
from premia_evaluation.inference import LEVEL
from premia_study.settings import model_spec
from premia_study.signals import Signal
from tests.evaluation.frames import month_ends
from tests.evaluation.null_draws import MODELS, STOCKS, market, rejection_rates

# Months, and the horizon.
CASES = ((60, 1), (240, 1), (120, 3), (120, 12), (240, 12))
REFIT_CASES = ((60, 1), (120, 12))
EFFECT = 0.015
REFIT = "gain to a refitted model"


def refit_rate(draws, months, horizon, effect):
    """It needs a whole study, so with no effect each market serves all its signals."""
    random, rejected = np.random.default_rng([1, months, horizon]), []
    while len(rejected) < draws:
        signals, returns = market(random, months, 1, effect)
        keys = {
            "stock": np.tile(np.arange(STOCKS), months),
            "month": month_ends(months).gather(np.arange(months).repeat(STOCKS)),
        }
        frame = pl.DataFrame(
            keys | {"ret": returns.ravel().clip(-1)} | {f"x{n}": signals[n].ravel() for n in range(MODELS)}
        )
        features = {"horizon": horizon, "leak_threshold": 1}
        panel = premia.Panel.from_frame(frame, known_at="month_start", return_month="same", features=features)
        study = premia.walk_forward(panel, ["mean"], progress=False)
        for name in panel.features[:1] if effect else panel.features:
            ((*_, p),), _ = Signal(study, name).model_gain(model_spec("ols", {}), placebos=3)
            rejected.append(p < LEVEL)
    return np.mean(rejected)


def table(draws, effect):
    rates = [rejection_rates(draws, *case, effect) for case in CASES]
    for case in REFIT_CASES:
        rates[CASES.index(case)][REFIT] = refit_rate(draws, *case, effect)
    header = [f"% of {draws:,} draws", *(f"{months} months, horizon {horizon}" for months, horizon in CASES)]
    markdown(
        header, ([test, *(f"{100 * case[test]:.1f}" if test in case else "" for case in rates)] for test in rates[0])
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    draws = parser.parse_args().draws
    print("With no effect\n")
    table(draws, 0.0)
    print(f"With {EFFECT:.1%} a month for each standard deviation of the signal\n")
    table(max(1, draws // 10), EFFECT)
