"""Boosted trees and networks, on the few characteristics that a first pass finds useful.

Returns are so noisy that flexible models spend most of their freedom on predictors that carry nothing. For
the same reason validation is a poor judge between settings, so this model averages over them instead, and
uses held-out months only to decide when to stop.
"""

from collections.abc import Iterator
from itertools import cycle, islice
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from safetensors.numpy import load, save

from premia_features.design import Design
from premia_models.composite import Average, OnColumns
from premia_models.contract import Forecaster, Model, Tuned
from premia_models.networks.forecaster import Network, Networks
from premia_models.stopping import Checkpoint, State, stop_early
from premia_models.trees.boosting import load_boosted
from premia_schemas.section import Section

_BOOSTING = {"depth": 2, "eta": 0.1}
_NETWORK: dict[str, Any] = {"widths": (32, 16), "l1": 1e-4, "rate": 1e-3, "batch_size": 10_000}
_FIRST_PASS_TREES, _MOST_TREES, _MOST_EPOCHS = 100, 500, 50
_PATIENCE_IN_TREES, _PATIENCE_IN_EPOCHS = 50, 12


class ScreenedOptions(Section):
    kept: tuple[PositiveInt, ...] = Field((4, 8, 16), min_length=1)
    """How many characteristics pass the screen. Each count gives one booster and one network."""
    folds: int = Field(6, ge=2)
    """A refit averages this many pairs, each without a different part of the years, taking the counts in turn."""


class Screened(Average[OnColumns[Average[Forecaster]]]):
    """Each member is the mean of a booster and a network."""

    def to_bytes(self) -> bytes:
        arrays: dict[str, NDArray[Any]] = {}
        for n, member in enumerate(self.members):
            arrays[f"columns_{n}"] = member.columns
            for kind, part in zip(("trees", "network"), member.inner.members, strict=True):
                arrays[f"{kind}_{n}"] = np.frombuffer(part.to_bytes(), np.uint8)
        return save(arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load(data)

        def member(n: int) -> OnColumns[Average[Forecaster]]:
            trees, network = arrays[f"trees_{n}"].tobytes(), arrays[f"network_{n}"].tobytes()
            return OnColumns(arrays[f"columns_{n}"], Average([load_boosted(trees), Networks.from_bytes(network)]))

        return cls([member(n) for n in range(len(arrays) // 3)])


class _Fold(NamedTuple):
    columns: NDArray[np.int64]
    training: Design
    held_out: Design


def _by_usefulness(window: Design, seed: int) -> NDArray[np.int64]:
    """The characteristics, by how much of the return a first pass of boosting explains with each."""
    from premia_models.trees.booster import Boosting, gains

    *_, booster = Boosting(window, seed).grow(_BOOSTING, _FIRST_PASS_TREES)
    return np.argsort(-gains(booster)[: window.interactions].reshape(-1, window.panel.width).sum(axis=0), kind="stable")


def _grow_together(folds: list[_Fold], seed: int) -> tuple[Screened, dict[str, Any]]:
    """One member a fold. All stop at the same point, on their mean error: one fold's alone is too noisy."""
    from premia_models.networks.training import train_epochs
    from premia_models.trees.booster import Boosted, Boosting

    def epochs(fold: _Fold, number: int) -> Iterator[Checkpoint[Network]]:
        networks = train_epochs(fold.training, **_NETWORK, random=np.random.default_rng([seed, number]), padded=False)
        for epoch, network in enumerate(islice(networks, _MOST_EPOCHS), start=1):
            yield Checkpoint(
                fold.held_out.mean_squared_error(network.predict(fold.held_out)), network, {"epochs": epoch}
            )

    rounds = [Boosting(fold.training, seed).rounds(_BOOSTING, _MOST_TREES, fold.held_out) for fold in folds]
    boosters = stop_early(_in_step(rounds), _PATIENCE_IN_TREES)
    networks = stop_early(_in_step([epochs(fold, number) for number, fold in enumerate(folds)]), _PATIENCE_IN_EPOCHS)
    trees = boosters.settings["trees"]
    members = [
        OnColumns(fold.columns, Average[Forecaster]([Boosted(booster[:trees]), Networks([network])]))
        for fold, booster, network in zip(folds, boosters.state, networks.state, strict=True)
    ]
    return Screened(members), {"trees": trees, **networks.settings}


def _in_step(runs: list[Iterator[Checkpoint[State]]]) -> Iterator[Checkpoint[list[State]]]:
    for step in zip(*runs, strict=True):
        yield Checkpoint(sum(one.error for one in step) / len(step), [one.state for one in step], step[0].settings)


def _fit(training: Design, validation: Design, options: ScreenedOptions, seed: int) -> Tuned:
    ranked = _by_usefulness(training, seed)
    screens = (ranked[:kept].copy() for kept in options.kept)
    folds = [_Fold(columns, training.narrowed(columns), validation.narrowed(columns)) for columns in screens]
    screened, settings = _grow_together(folds, seed)
    names = training.panel.names
    return Tuned(screened, settings | {"characteristics": [names[j] for j in ranked[: max(options.kept)] if names]})


def _refit(window: Design, settings: dict[str, Any], options: ScreenedOptions, seed: int) -> Screened:
    """The stopping point is found again, by cross-validation: the window has more months to judge it on."""
    ranked, months = _by_usefulness(window, seed), len(window.state)
    # Runs of months, not scattered ones, since the macro state barely changes from one month to the next.
    blocks, folds = np.arange(months) * min(options.folds, months) // months, []
    for block, kept in zip(np.unique(blocks), cycle(options.kept), strict=False):
        columns = ranked[:kept].copy()
        folds.append(
            _Fold(columns, window.narrowed(columns, blocks != block), window.narrowed(columns, blocks == block))
        )
    return _grow_together(folds, seed)[0]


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
