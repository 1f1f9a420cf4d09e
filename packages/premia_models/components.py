"""Another model, fitted on the characteristics' principal or UMAP components in place of the characteristics."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from premia_features.design import Design, PanelArrays
from premia_features.threads import in_threads, one_blas_thread
from premia_models.array_file import load_arrays, save_arrays
from premia_models.contract import Forecaster, Model, Tuned
from premia_models.linear.moments import RANK_TOLERANCE
from premia_models.linear.penalised import LASSO, RIDGE
from premia_models.networks.network import NETWORKS
from premia_models.trees.forest import RF
from premia_models.trees.gbrt import GBRT
from premia_models.trees.xgb import XGB
from premia_schemas.arrays import Doubles, Floats
from premia_schemas.errors import FitError
from premia_schemas.section import Section

_INNER_MODELS: list[Model[Any]] = [RIDGE[0], LASSO[0], RF, GBRT[0], XGB, *NETWORKS]
_MODELS = {model.name: model for model in _INNER_MODELS}
_LANDMARKS, _NEIGHBOURS = 2000, 15
_BLOCK_ROWS = 1024
# The standard deviation of ranks on -1..1, which the models' penalties and ranges are made for.
_SPREAD = 3**-0.5


class ProjectionOptions(Section):
    method: Literal["pca", "umap"] = "pca"
    """Principal components, "pca", or "umap"."""
    components: int = Field(10, ge=1, le=100)
    """How many the model is given."""
    model: Literal["ridge", "lasso", "rf", "gbrt", "xgb", "nn1", "nn2", "nn3", "nn4", "nn5"] = "ridge"
    """The model that learns from them: ridge, lasso, rf, gbrt, xgb, or nn1 to nn5."""
    options: dict[str, Any] = Field(default_factory=dict)
    """That model's options, as in {trees = 50}."""

    @property
    def inner(self) -> Section:
        options: Section = _MODELS[self.model].options(**self.options)
        return options

    @model_validator(mode="after")
    def _suit_the_model(self) -> Self:
        try:
            _ = self.inner
        except ValidationError as error:
            problem = error.errors()[0]
            raise ValueError(f"options.{problem['loc'][0]} does not suit {self.model}: {problem['msg']}") from error
        return self


@dataclass(frozen=True)
class Projection:
    """From characteristics to components, a row at a time."""

    centre: Floats
    axes: Floats
    """For principal components, characteristics × components. For UMAP, the landmarks' places."""
    landmarks: Floats | None = None
    """The training rows that UMAP laid out, less the centre."""

    def __call__(self, design: Design) -> Design:
        panel, values = design.panel, np.empty((len(design), self.axes.shape[1]), np.float32)

        def project(blocks: list[tuple[int, slice]]) -> None:
            for _, rows in blocks:
                values[rows] = self._of(panel.characteristics[rows] - self.centre)

        in_threads(project, design.tasks(_BLOCK_ROWS))
        projected = PanelArrays.of(values, panel.returns, np.diff(panel.starts), panel.macro, panel.industry)
        return replace(design, panel=replace(projected, weights=panel.weights, ranked=False))

    def _of(self, rows: Floats) -> Floats:
        if self.landmarks is None:
            return rows @ self.axes
        # UMAP's own `transform` would need a pickle, and would move each row by the others that came with it.
        squares = np.square(self.landmarks).sum(axis=1) - 2 * rows @ self.landmarks.T
        nearest = squares.argpartition(_NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
        beyond = np.take_along_axis(squares, nearest, axis=1)
        beyond -= beyond.min(axis=1, keepdims=True)
        weights = np.exp(-beyond / (beyond.mean(axis=1, keepdims=True) + 1e-12))
        places: Floats = np.einsum("rn,rnc->rc", weights / weights.sum(axis=1, keepdims=True), self.axes[nearest])
        return places


@one_blas_thread()
def _principal(panel: PanelArrays, count: int) -> Projection:
    products = panel.monthly_moments().sum(axis=0)[:-1, :-1] / len(panel.returns)
    means = products[-1, :-1]
    variances, axes = np.linalg.eigh(products[:-1, :-1] - np.outer(means, means))
    scales = _SPREAD * np.where(variances > RANK_TOLERANCE * products.trace(), variances, np.inf) ** -0.5
    return Projection(means.astype(np.float32), (axes * scales)[:, ::-1][:, :count].astype(np.float32))


def _umap(panel: PanelArrays, count: int, seed: int) -> Projection:
    # First, since in a read-only install it gives UMAP, too, a place for its compiled code.
    import premia_schemas.compiled  # noqa: F401

    # isort: split
    from umap import UMAP

    drawn = np.random.default_rng(seed).choice(len(panel.returns), min(_LANDMARKS, len(panel.returns)), replace=False)
    rows, count = np.unique(panel.characteristics[drawn], axis=0), min(count, panel.width)
    if len(rows) <= max(_NEIGHBOURS, count + 1):
        raise FitError(f'only {len(rows)} of the rows drawn differ, which is too few for UMAP. Use method = "pca"')
    centre = rows.mean(axis=0)
    layout = UMAP(_NEIGHBOURS, count, init="pca", compatibility_layout=True, random_state=seed, n_jobs=1)
    with one_blas_thread():
        places = layout.fit_transform(rows - centre)
    places = _SPREAD * (places - places.mean(axis=0)) / places.std(axis=0)
    return Projection(centre, places.astype(np.float32), rows - centre)


def _projection(window: Design, options: ProjectionOptions, seed: int) -> Projection:
    panel, count = window.panel, options.components
    return _principal(panel, count) if options.method == "pca" else _umap(panel, count, seed)


@dataclass(frozen=True)
class Projected:
    projection: Projection
    model: str
    inner: Forecaster

    def predict(self, design: Design) -> Doubles:
        return self.inner.predict(self.projection(design))

    def to_bytes(self) -> bytes:
        arrays = {name: array for name, array in vars(self.projection).items() if array is not None}
        texts = {"model": self.model.encode(), "inner": self.inner.to_bytes()}
        return save_arrays(arrays | {name: np.frombuffer(text, np.uint8) for name, text in texts.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load_arrays(data)
        model, inner = arrays.pop("model").tobytes().decode(), arrays.pop("inner").tobytes()
        return cls(Projection(**arrays), model, _MODELS[model].load(inner))


def _fit(training: Design, validation: Design, options: ProjectionOptions, seed: int) -> Tuned:
    projection = _projection(training, options, seed)
    tuned = _MODELS[options.model].fit(projection(training), projection(validation), options.inner, seed)
    return Tuned(Projected(projection, options.model, tuned.forecaster), tuned.settings)


def _refit(window: Design, settings: dict[str, Any], options: ProjectionOptions, seed: int) -> Projected:
    projection = _projection(window, options, seed)
    inner = _MODELS[options.model].refit(projection(window), settings, options.inner, seed)
    return Projected(projection, options.model, inner)


COMPONENTS = Model(
    name="components",
    description="Another model, fitted on the characteristics' principal or UMAP components.",
    options=ProjectionOptions,
    fit=_fit,
    refit=_refit,
    load=Projected.from_bytes,
    # It goes stale with any model that it can hold.
    version=1 + sum(model.version for model in _MODELS.values()),
    effort=10,
    bytes_a_value=1,
)
