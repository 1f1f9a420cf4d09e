"""What is left of a signal's slope once the other features are held fixed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from premia_evaluation.fama_macbeth import slopes_together
from premia_evaluation.inference import mean_test
from premia_features.design import PanelArrays
from premia_features.design.regressions import least_squares, within_month
from premia_features.threads import in_threads
from premia_schemas.arrays import Doubles, Integers
from premia_schemas.result_tables import Records

CLOSEST = 5
_BINS, _FINE = 50, 2000
# A sample of this many rows pins a curve down as well as millions do.
_CURVE_ROWS = 500_000


@dataclass(frozen=True)
class Regressions:
    rows: PanelArrays
    signal: int
    horizon: int

    @cached_property
    def centred(self) -> Doubles:
        return within_month(self.rows.monthly_moments())

    @cached_property
    def _pooled(self) -> Doubles:
        """The features' products, over the months in which the signal varies."""
        pooled: Doubles = self.centred[self.centred[:, self.signal, self.signal] > 0, :-1, :-1].sum(axis=0)
        return pooled

    @cached_property
    def others(self) -> list[int]:
        return [feature for feature in range(self.rows.width) if feature != self.signal]

    @cached_property
    def closest(self) -> dict[int, float]:
        """The features that are most correlated with the signal, and those correlations. Returns play no part."""
        sizes = np.sqrt(self._pooled.diagonal() * self._pooled[self.signal, self.signal])
        found = {other: self._pooled[self.signal, other] / sizes[other] for other in self.others if sizes[other]}
        order = sorted(found, key=lambda other: -abs(found[other]))
        return {other: float(np.clip(found[other], -1, 1)) for other in order[:CLOSEST]}

    @cached_property
    def explained(self) -> float:
        """The share of the signal's variance within the month that the other features give."""
        covariances = self._pooled[self.others, self.signal]
        slopes, _ = least_squares(self._pooled[np.ix_(self.others, self.others)], covariances[:, None])
        return float(np.clip((covariances * slopes[:, 0]).sum() / self._pooled[self.signal, self.signal], 0, 1))

    def slopes(self) -> Records:
        """The controls, the signal's mean slope, its t and p, and the months that have a slope."""
        curves = list(range(self.rows.width, self.rows.width + len(self.closest)))
        by_controls = {
            "none": [],
            "closest_and_curves": [*self.closest, *curves],
            "all": self.others,
            "all_and_curves": [*self.others, *curves],
        }
        for controls, columns in by_controls.items():
            yield controls, *self.beside(*columns)

    def beside(self, *controls: int) -> tuple[float | None, float | None, float | None, int]:
        columns = np.array([self.signal, *controls, -1])
        slopes = slopes_together(self._with_curves[:, columns[:, None], columns])[:, 0]
        return *mean_test(slopes, self.horizon), int(np.isfinite(slopes).sum())

    @cached_property
    def _with_curves(self) -> Doubles:
        """The centred moments of [features, curves, return]. A curve is the signal's mean along a close feature.

        The ranks of a noisy copy bend away from the original's at both ends. With straight controls, the copy would
        get the credit for any bend in the original's returns.
        """
        rows, width, count = self.rows, self.rows.width, len(self.closest)
        curves = {feature: self._curve(feature) for feature in self.closest}
        size, old, new = width + count + 2, np.append(np.arange(width), [-2, -1]), slice(width, width + count)
        moments = np.zeros((len(rows.macro), size, size))
        moments[:, old[:, None], old] = rows.monthly_moments()

        def add(month: int) -> None:
            span = slice(rows.starts[month], rows.starts[month + 1])
            columns = np.ones((span.stop - span.start, size))
            columns[:, :width], columns[:, -1] = rows.characteristics[span], rows.returns[span]
            for place, (feature, curve) in enumerate(curves.items(), start=width):
                columns[:, place] = curve.take(_fine_places(columns[:, feature]))
            moments[month, new] = columns[:, new].T @ columns
            moments[month, :, new] = moments[month, new].T

        in_threads(add, range(len(moments)))
        return within_month(moments)

    def _curve(self, feature: int) -> Doubles:
        """At each of `_fine_places`, joining the means of equal bins."""
        sample = self.rows.characteristics[:: 1 + len(self.rows.returns) // _CURVE_ROWS]
        along, signal = sample[:, feature], sample[:, self.signal]
        bins = ((along + 1) * (_BINS / 2)).astype(np.intp).clip(0, _BINS - 1)
        counts = np.bincount(bins)
        centres, means = (np.bincount(bins, values)[counts > 0] / counts[counts > 0] for values in (along, signal))
        return np.interp(np.linspace(-1, 1, 2 * _FINE + 1), centres, means)


def _fine_places(values: Doubles) -> Integers:
    """A table look-up is several times as fast as interpolating each row."""
    return np.asarray(np.rint((values.clip(-1, 1) + 1) * _FINE), np.int64)
