"""Each model's tuned fit on the CPU and on the GPU, side by side, on a simulated panel of 920 predictors."""

import argparse
import time

import numpy as np

from premia_features.design import PanelArrays
from premia_models.device import fitting_on
from premia_models.fitting import Windows, fit_year
from premia_models.registry import MODELS
from premia_schemas.fitting_settings import FittingSettings

MONTHS, TRAINING_MONTHS, TEST_MONTHS = 372, 216, 12


def simulated_panel(stocks, months=MONTHS, seed=0):
    """94 characteristics, 8 macro variables and 74 industries, with a linear, a bent and a conditional premium."""
    random = np.random.default_rng(seed)
    c = random.random((months * stocks, 94), np.float32) * 2 - 1
    macro = random.uniform(-1, 1, (months, 8))
    expected = 0.01 * (c[:, 0] + c[:, 1] ** 2 + c[:, 2] * np.repeat(macro[:, 0], stocks))
    returns = expected + 0.1 * random.standard_t(5, len(c))
    return PanelArrays.of(c, returns, np.full(months, stocks), macro, random.integers(74, size=len(c), dtype=np.uint8))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default="rf,gbrt_h,xgb,nn3")
    parser.add_argument("--stocks", type=int, default=4000)
    arguments = parser.parse_args()
    panel, settings = simulated_panel(arguments.stocks), FittingSettings(industry_dummies=True)
    windows = Windows.split(panel.window(0, MONTHS - TEST_MONTHS), TRAINING_MONTHS)
    test, small = panel.window(MONTHS - TEST_MONTHS, MONTHS), Windows.split(panel.window(0, 2), 1)
    print(f"{len(windows.training.returns):,} training rows\n")
    print("| model | device | seconds | test R², % |\n|---|---|---|---|")
    for model in map(MODELS.get, arguments.models.split(",")):
        for device in ("gpu", "cpu"):
            with fitting_on(device):
                fit_year(model, model.options(), small, settings, 0, 1987)  # Pays for imports and compiling.
                started = time.perf_counter()
                fit = fit_year(model, model.options(), windows, settings, 0, 1987)
            seconds, errors = time.perf_counter() - started, test.returns - fit.final.predict(test)
            r2 = 100 * (1 - errors @ errors / (test.returns @ test.returns))
            print(f"| {model.name} | {device} | {seconds:.1f} | {r2:.2f} |", flush=True)


if __name__ == "__main__":
    main()
