"""Ridge regression on random ReLU units: a kernel regression that is kept as a network with one hidden layer."""

from collections.abc import Iterator

import numpy as np

from premia_features.design import slices
from premia_features.threads import in_threads
from premia_models.mix.window import Forecasts, Window
from premia_models.networks.forecaster import Network
from premia_schemas.arrays import Doubles, Floats

_MOST_INPUTS_A_UNIT = 4
# A unit wakes beyond a threshold, which is half-normal with this many standard deviations. Returns bend in the tails.
_THRESHOLD_SCALE = 0.9
_QUIETEST = 0.998
_PENALTY_A_UNIT = 3.0
# Beside an input's score in the screen.
_LEAST_CHANCE = 0.05
_MONTHS_A_TASK, _BLOCK_ROWS = 12, 2048


def fit_units(window: Window, count: int, random: np.random.Generator) -> tuple[Network, Forecasts]:
    """With H the units' values, each fold's fit minimises (y − Hb)'V⁻¹(y − Hb) + penalty × ‖b‖², where V is the
    covariance of the window's noise. The folds share one pass over the rows."""
    weights, biases = _drawn(window.sample, count, _LEAST_CHANCE * window.promise + window.scores, random)
    units, size = _Units(window, weights, biases), len(biases)
    fold_of = np.repeat(np.arange(len(window.folds)), [len(fold) for fold in window.folds])
    tasks = [fold[part] for fold in window.folds for part in slices(len(fold), _MONTHS_A_TASK)]
    by_fold = np.zeros((len(window.folds), size + 2, size + 2))
    for months, moments in zip(tasks, in_threads(units.moments, tasks), strict=True):
        by_fold[fold_of[months[0]]] += moments
    sums = by_fold.sum(axis=0) - by_fold if len(by_fold) > 1 else by_fold
    ridge = _PENALTY_A_UNIT * size * np.eye(size)
    slopes = np.linalg.solve(sums[:, :size, :size] + ridge, sums[:, :size, -1:])[..., 0].astype(np.float32)
    mean, ones = slopes.mean(axis=0), np.ones(len(window.design), np.float32)

    def forecasts(month: int) -> Floats:
        both = np.array([slopes[fold_of[month]], mean])
        return np.hstack([both @ block[:size] for _, block in units.blocks(month, ones)])

    first_layer = np.zeros((window.design.predictors, size), np.float32)
    first_layer[window.predictors] = weights
    network = Network([first_layer, mean[:, None]], [biases, np.zeros(1, np.float32)])
    return network, Forecasts(*np.hstack(in_threads(forecasts, range(len(fold_of)))))


class _Units:
    """The units' values on a window's rows. Two more lines follow them: a constant, and room for the target."""

    def __init__(self, window: Window, weights: Floats, biases: Floats) -> None:
        from scipy.sparse import csr_array

        self._window, self._panel, self._inverses = window, window.design.panel, window.noise.inverses
        self._roots = np.sqrt(self._panel.weighted(np.ones(len(window.design)))).astype(np.float32)
        # A last input of 1 carries the biases.
        inputs, width = len(weights), self._panel.width
        self._layer = csr_array(np.vstack([np.column_stack([weights.T, biases]), np.eye(2, inputs + 1, inputs, "f")]))

        # [C, 1] is `_recovery` of the units that pass them on, in all but the few rows beyond these bounds.
        columns, passing = np.arange(width), len(biases) - inputs + np.arange(width)
        slopes = weights[columns, passing]
        self._recovery, undo = np.zeros((width + 1, len(biases) + 2)), 1 / np.where(slopes > 0, slopes, np.inf)
        self._recovery[columns, passing], self._recovery[:, -2] = undo, np.append(-undo * biases[passing], 1)
        self._low = np.where(slopes > 0, window.sample.min(axis=0)[:width], np.float32(0))
        self._high = np.where(slopes > 0, np.float32(np.inf), np.float32(0))

    def blocks(self, month: int, scales: Floats) -> Iterator[tuple[slice, Floats]]:
        """Rows, and units × those rows. Each row is times its scale, which is positive and so passes through a ReLU."""
        for rows in slices(self._panel.starts[month + 1], _BLOCK_ROWS, self._panel.starts[month]):
            sums = self._layer @ np.vstack([self._window.inputs(month, rows) * scales[rows], scales[rows]])
            yield rows, np.maximum(sums, 0, out=sums)

    def moments(self, months: range) -> Doubles:
        """[H, 1, y]' V⁻¹ [H, 1, y], by Woodbury's identity."""
        grams, exposures = np.zeros(self._layer.shape[:1] * 2), np.zeros((len(months), *self._recovery.shape))
        for month, exposure in zip(months, exposures, strict=True):
            gram = np.zeros_like(grams)
            for rows, block in self.blocks(month, self._roots):
                values, roots = self._panel.characteristics[rows], self._roots[rows]
                block[-1] = self._window.design.target[rows] * roots
                gram += block @ block.T
                beyond = np.flatnonzero(((values < self._low) | (values > self._high)).any(axis=1))
                few = block[:, beyond]
                exposure[:-1] += (values[beyond].T * roots[beyond] - self._recovery[:-1] @ few) @ few.T
            exposure += self._recovery @ gram
            grams += gram
        common: Doubles = np.concatenate(exposures).T @ np.concatenate(self._inverses[months] @ exposures)
        return grams - common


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
