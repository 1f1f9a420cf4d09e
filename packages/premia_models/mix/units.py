"""Ridge regression on random ReLU units: a kernel regression that is kept as a network with one hidden layer."""

import numpy as np

from premia_features.threads import in_threads
from premia_models.mix.window import Forecasts, Window
from premia_models.networks.forecaster import Network
from premia_schemas.arrays import Doubles, Floats, Integers

_MOST_INPUTS_A_UNIT = 4
# A unit wakes beyond a threshold, which is half-normal with this many standard deviations. Returns bend in the tails.
_THRESHOLD_SCALE = 0.9
_QUIETEST = 0.998
_PENALTY_A_UNIT = 3.0
# Beside an input's score in the screen.
_LEAST_CHANCE = 0.05
_MONTHS_A_TASK = 12


def fit_units(window: Window, count: int, random: np.random.Generator) -> tuple[Network, Forecasts]:
    """With H the units' values, each fold's fit minimises (y − Hb)'V⁻¹(y − Hb) + penalty × ‖b‖², where V is the
    covariance of the window's noise. The folds share one pass over the rows."""
    panel, target, inverses = window.design.panel, window.design.target, window.noise.inverses
    weights, biases = _drawn(window.sample, count, _LEAST_CHANCE * window.promise + window.scores, random)
    roots = np.sqrt(panel.weighted(np.ones(len(target)))).astype(np.float32)

    # A last input of 1 carries the biases, and a last unit makes room for the target.
    layer = np.pad(np.vstack([weights, biases]), ((0, 0), (0, 1)))

    def units(month: int, scales: Floats) -> Floats:
        """Times each row's scale, which is positive and so passes through a ReLU."""
        sums: Floats = np.hstack([window.inputs(month) * scales, scales]) @ layer
        return np.maximum(sums, 0, out=sums)

    def moments(months: Integers) -> Doubles:
        """[H, y]' V⁻¹ [H, y], by Woodbury's identity."""
        total, exposures = np.zeros((len(biases) + 1,) * 2), []
        for month in months:
            rows = window.rows_of(range(month, month + 1))
            block = units(month, root := roots[rows, None])
            block[:, -1] = target[rows] * roots[rows]
            total += block.T @ block
            exposures.append(np.hstack([panel.characteristics[rows] * root, root]).T @ block)
        stacked = np.array(exposures, float)
        common: Doubles = np.concatenate(stacked).T @ np.concatenate(inverses[months] @ stacked)
        return total - common

    tasks = (np.split(np.array(fold), range(_MONTHS_A_TASK, len(fold), _MONTHS_A_TASK)) for fold in window.folds)
    by_fold = np.array([sum(in_threads(moments, months)) for months in tasks])
    sums = by_fold.sum(axis=0) - by_fold if len(by_fold) > 1 else by_fold
    ridge = _PENALTY_A_UNIT * len(biases) * np.eye(len(biases))
    slopes = np.linalg.solve(sums[:, :-1, :-1] + ridge, sums[:, :-1, -1:])[..., 0].astype(np.float32)
    mean, fold_of = slopes.mean(axis=0), np.repeat(np.arange(len(slopes)), [len(fold) for fold in window.folds])

    def forecasts(month: int) -> Floats:
        values = units(month, np.ones((panel.starts[month + 1] - panel.starts[month], 1), np.float32))
        return np.asarray(np.array([slopes[fold_of[month]], mean]) @ values[:, :-1].T)

    both = in_threads(forecasts, range(len(fold_of)))
    first_layer = np.zeros((window.design.predictors, len(biases)), np.float32)
    first_layer[window.predictors] = weights
    network = Network([first_layer, mean[:, None]], [biases, np.zeros(1, np.float32)])
    return network, Forecasts(*np.concatenate(both, axis=1))


def _drawn(sample: Floats, count: int, chances: Doubles, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Weights and biases. A unit mixes one to four inputs, picked by `chances`, and one more for each input passes
    it on unbent."""
    width, spreads = sample.shape[1], sample.std(axis=0)
    picks = random.choice(width, (_MOST_INPUTS_A_UNIT, count), p=chances / chances.sum())
    used = np.arange(_MOST_INPUTS_A_UNIT)[:, None] <= np.arange(count) % _MOST_INPUTS_A_UNIT
    directions = np.zeros((width, count))
    np.add.at(directions, (picks, np.arange(count)), random.normal(size=picks.shape) * used)
    to_standard = 1 / np.where(spreads > 1e-6, spreads, np.inf)
    directions *= to_standard[:, None] / np.linalg.norm(directions, axis=0)
    sums = directions.T.astype(np.float32) @ sample.T
    means, highest = sums.mean(axis=1), np.quantile(sums, _QUIETEST, axis=1)
    thresholds = means + np.minimum(_THRESHOLD_SCALE * np.abs(random.normal(size=count)), 0.85 * (highest - means))
    # A unit that is seldom awake is made larger, so that the penalty does not silence it.
    sizes = 0.25 / (np.maximum(sums - thresholds[:, None].astype(np.float32), 0).std(axis=1) + 0.01)
    linear = 0.5 * to_standard * np.sqrt(chances / chances.mean())
    weights = np.hstack([directions * sizes, np.diag(linear)])
    biases = np.append(-thresholds * sizes, -linear * sample.min(axis=0))
    return weights.astype(np.float32), biases.astype(np.float32)
