"""Boosted trees and networks, on the few characteristics that a first pass finds useful.

Returns are so noisy that flexible models spend most of their freedom on predictors that carry nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from safetensors.numpy import load, save

from premia_features.design import Design, Panel
from premia_features.macro import MacroScaler
from premia_models.contract import Forecaster, Model, Tuned
from premia_models.networks.network import NETWORKS, NetworkOptions
from premia_models.stopping import Checkpoint, least_error, stop_early
from premia_models.trees.boosting import load_boosted, refit_boosted
from premia_schemas.section import Section

_NETWORK = NETWORKS[1]
_BOOSTING = {"depth": 2, "eta": 0.1}
_FIRST_PASS_TREES = 100
_MOST_TREES, _PATIENCE = 500, 30


class ScreenedOptions(Section):
    kept: tuple[PositiveInt, ...] = Field((4, 8, 16), min_length=1)
    """Each of these is tried, with and without the macro variables: how many characteristics pass the screen."""
    seeds: PositiveInt = 5
    """How many networks are averaged."""

    @property
    def network(self) -> NetworkOptions:
        return NetworkOptions(search="grid", seeds=self.seeds, l1=(1e-5, 1e-4), rate=(1e-2, 1e-2))


@dataclass(frozen=True)
class Screen:
    columns: NDArray[np.int64]
    macro: bool

    def __call__(self, design: Design) -> Design:
        panel = design.panel
        characteristics, macro = panel.characteristics.take(self.columns, axis=1), panel.macro[:, : None if self.macro else 0]
        narrow = Panel.of(characteristics, panel.returns, np.diff(panel.starts), macro, panel.industry)
        return replace(design, panel=narrow, scaler=design.scaler if self.macro else MacroScaler())


@dataclass(frozen=True)
class Screened:
    screen: Screen
    trees: Forecaster
    networks: Forecaster

    def predict(self, design: Design) -> NDArray[np.float64]:
        narrow = self.screen(design)
        return (self.trees.predict(narrow) + self.networks.predict(narrow)) / 2

    def to_bytes(self) -> bytes:
        parts = {name: np.frombuffer(getattr(self, name).to_bytes(), np.uint8) for name in ("trees", "networks")}
        return save(parts | {"columns": self.screen.columns, "macro": np.array([self.screen.macro])})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        parts = load(data)
        screen = Screen(parts["columns"], bool(parts["macro"][0]))
        return cls(screen, load_boosted(parts["trees"].tobytes()), _NETWORK.load(parts["networks"].tobytes()))


def _by_usefulness(window: Design, macro: bool, seed: int) -> NDArray[np.int64]:
    """The characteristics, by how much of the return a first pass of boosting explains with each."""
    from premia_models.trees.booster import Boosting, gains

    width = window.panel.width
    window = window if macro else Screen(np.arange(width), macro)(window)
    *_, booster = Boosting(window, seed).grow(_BOOSTING, _FIRST_PASS_TREES)
    return np.argsort(-gains(booster)[: window.interactions].reshape(-1, width).sum(axis=0), kind="stable")


def _fit(training: Design, validation: Design, options: ScreenedOptions, seed: int) -> Tuned:
    from premia_models.trees.booster import Boosting

    macro_choices = (False, True)[: training.state.shape[1]]
    ranked = {macro: _by_usefulness(training, macro, seed) for macro in macro_choices}

    def candidates() -> Iterator[Checkpoint[tuple[Screen, Forecaster]]]:
        for macro, kept in product(macro_choices, sorted({min(kept, training.panel.width) for kept in options.kept})):
            screen = Screen(np.sort(ranked[macro][:kept]), macro)
            boosting = Boosting(screen(training), seed)
            best = stop_early(boosting.rounds(_BOOSTING, _MOST_TREES, screen(validation)), _PATIENCE)
            settings = {"kept": kept, "macro": macro, **best.settings}
            yield Checkpoint(best.error, (screen, boosting.tuned(best).forecaster), settings)

    best = least_error(candidates())
    screen, trees = best.state
    networks = _NETWORK.fit(screen(training), screen(validation), options.network, seed)
    return Tuned(Screened(screen, trees, networks.forecaster), best.settings | networks.settings)


def _refit(window: Design, settings: dict[str, Any], options: ScreenedOptions, seed: int) -> Screened:
    screen = Screen(np.sort(_by_usefulness(window, settings["macro"], seed)[: settings["kept"]]), settings["macro"])
    narrow = screen(window)
    trees = refit_boosted(narrow, settings, options, seed)
    return Screened(screen, trees, _NETWORK.refit(narrow, settings, options.network, seed))


SCREENED = Model(
    name="screened",
    description="Boosted trees and networks, averaged, on the few characteristics that a first pass finds useful.",
    options=ScreenedOptions,
    fit=_fit,
    refit=_refit,
    load=Screened.from_bytes,
    file_name="model.safetensors",
    version=1,
    effort=150,
)
