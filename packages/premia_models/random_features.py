"""Ridge regression on random sines and cosines of the characteristics (Didisheim, Ke, Kelly and Malamud)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field, PositiveFloat

from premia_features.design import Design, slices
from premia_features.threads import in_threads, one_blas_thread
from premia_models.array_file import load_arrays, save_arrays
from premia_models.contract import Model, Range, Tuned
from premia_models.tuning.errors import forecast_error
from premia_schemas.arrays import Doubles, Floats, Integers
from premia_schemas.section import Section

# In units of a row's squared features, which always sum to half their number.
PENALTIES = np.geomspace(100, 1e-5, 22)
# Each block in hand holds a whole Gram matrix, so their number is fixed, however many cores there are.
_BLOCK_ROWS, _BLOCKS_IN_HAND = 4096, 4
_FORECAST_ROWS = 512


class RandomFeatureOptions(Section):
    features: int = Field(1000, ge=2, le=10_000, multiple_of=2)
    """Half are sines and half are cosines. A fit's time grows with the square of this."""
    scale: Range[PositiveFloat] = (0.5, 1.0)
    """Each pair's frequency is drawn from this range. Lower ones give smoother shapes."""


@dataclass(frozen=True)
class Waves:
    """intercept + Σ amplitude × sin(characteristics · direction + phase). A sine and its cosine make one wave."""

    directions: Floats
    phases: Floats
    amplitudes: Floats
    intercept: float

    def predict(self, design: Design) -> Doubles:
        forecasts = np.empty(len(design))

        def forecast(blocks: list[tuple[int, slice]]) -> None:
            for _, rows in blocks:
                angles = design.panel.characteristics[rows] @ self.directions
                angles += self.phases
                forecasts[rows] = np.sin(angles, out=angles) @ self.amplitudes

        in_threads(forecast, design.tasks(_FORECAST_ROWS))
        return forecasts + self.intercept

    def to_bytes(self) -> bytes:
        waves = {"directions": self.directions, "phases": self.phases, "amplitudes": self.amplitudes}
        return save_arrays({**waves, "intercept": np.array([self.intercept])})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load_arrays(data)
        return cls(arrays["directions"], arrays["phases"], arrays["amplitudes"], float(arrays["intercept"][0]))


def draw_directions(width: int, options: RandomFeatureOptions, seed: int) -> Floats:
    random, pairs = np.random.default_rng(seed), options.features // 2
    # The paper's ranks reach ±0.5, and ours ±1.
    return (random.normal(size=(width, pairs)) * random.uniform(*options.scale, pairs) / 2).astype(np.float32)


def _features(characteristics: Floats, directions: Floats) -> Floats:
    angles = characteristics @ directions
    return np.hstack([np.sin(angles), np.cos(angles)])


def _moments(window: Design, directions: Floats) -> tuple[Doubles, Doubles]:
    """The means and covariances of [features, target]. With a demeaned target, the covariances are within months."""
    panel, size = window.panel, 2 * directions.shape[1] + 1
    weights, target = panel.weighted(np.ones(len(window))), window.target.astype(np.float32)

    def block(rows: slice) -> tuple[Floats, Integers, Doubles]:
        values = np.hstack([_features(panel.characteristics[rows], directions), target[rows, None]])
        roots = np.sqrt(weights[rows, None], dtype=np.float32)
        values *= roots
        months, firsts = np.unique(panel.months_of(np.arange(rows.start, rows.stop)), return_index=True)
        parts = zip(np.split(values, firsts[1:]), np.split(roots, firsts[1:]), strict=True)
        return values.T @ values, months, np.array([(part * root).sum(axis=0, dtype=float) for part, root in parts])

    products, sums = np.zeros((size, size)), np.zeros((len(panel.macro), size))
    blocks = slices(len(window), _BLOCK_ROWS)
    for in_hand in slices(len(blocks), _BLOCKS_IN_HAND):
        for gram, months, by_month in in_threads(block, blocks[in_hand]):
            products += gram
            sums[months] += by_month
    total = sums.sum(axis=0, keepdims=True)
    counts = np.add.reduceat(weights, panel.starts[:-1])[:, None]
    scaled = sums / np.sqrt(counts) if window.demeaned else total / np.sqrt(len(window))
    products -= scaled.T @ scaled
    products /= len(window)
    return total[0] / len(window), products


@one_blas_thread()
def _ridge_path(window: Design, directions: Floats, penalties: Doubles) -> tuple[Doubles, Doubles]:
    """An intercept and a column of slopes for each penalty."""
    means, covariances = _moments(window, directions)
    variances, axes = np.linalg.eigh(covariances[:-1, :-1])
    shrunk = (covariances[-1, :-1] @ axes)[:, None] / (variances.clip(min=0)[:, None] + penalties * len(axes) / 2)
    slopes = axes @ shrunk
    return means[-1] - means[:-1] @ slopes, slopes


def _as_waves(directions: Floats, intercept: float, slopes: Doubles) -> Waves:
    sines, cosines = np.split(slopes.astype(np.float32), 2)
    return Waves(directions, np.arctan2(cosines, sines), np.hypot(sines, cosines), float(intercept))


def _fit(training: Design, validation: Design, options: RandomFeatureOptions, seed: int) -> Tuned:
    directions = draw_directions(training.panel.width, options, seed)
    intercepts, slopes = _ridge_path(training, directions, PENALTIES)
    forecasts, by_penalty = np.empty((len(PENALTIES), len(validation)), np.float32), slopes.T.astype(np.float32)

    def forecast(blocks: list[tuple[int, slice]]) -> None:
        for _, rows in blocks:
            forecasts[:, rows] = by_penalty @ _features(validation.panel.characteristics[rows], directions).T

    in_threads(forecast, validation.tasks(_FORECAST_ROWS))
    errors = [
        forecast_error(validation, intercept + each) for intercept, each in zip(intercepts, forecasts, strict=True)
    ]
    best = int(np.argmin(errors))
    return Tuned(_as_waves(directions, intercepts[best], slopes[:, best]), {"penalty": float(PENALTIES[best])})


def _refit(window: Design, settings: dict[str, Any], options: RandomFeatureOptions, seed: int) -> Waves:
    directions = draw_directions(window.panel.width, options, seed)
    intercepts, slopes = _ridge_path(window, directions, np.array([settings["penalty"]]))
    return _as_waves(directions, intercepts[0], slopes[:, 0])


RANDOM_FEATURES = Model(
    name="random_features",
    description="Ridge regression on random sines and cosines of the characteristics.",
    options=RandomFeatureOptions,
    fit=_fit,
    refit=_refit,
    load=Waves.from_bytes,
    version=1,
    effort=40,
)
