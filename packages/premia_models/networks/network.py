"""The thesis's networks, with one or two hidden layers of tuned width."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from premia_features.design import Design
from premia_models.contract import Model, Range, Tuned
from premia_models.networks.forecaster import Network
from premia_schemas.section import Section

if TYPE_CHECKING:
    from optuna import Trial


class NetworkOptions(Section):
    trials: PositiveInt = 12
    """Settings tried by the search, from the ranges below."""
    epochs: PositiveInt = 50
    """The most passes over the training rows in a trial."""
    patience: PositiveInt = 5
    """A trial stops after this many epochs without a lower validation error."""
    batch_size: int = Field(10_000, ge=4, le=1_000_000)
    """Rows in a gradient step. It shrinks by itself on a small panel."""
    units: Range[PositiveInt] = (5, 150)
    """Width of each hidden layer."""
    l1: Range[PositiveFloat] = (1e-5, 1e-3)
    """L1 penalty on the weights."""
    rate: Range[PositiveFloat] = (1e-5, 1e-2)
    """Adam's learning rate."""


def suggest_network(trial: "Trial", layers: int, options: NetworkOptions) -> dict[str, Any]:
    return {
        "widths": [trial.suggest_int(f"units_{layer}", *options.units) for layer in range(layers)],
        "l1": trial.suggest_float("l1", *options.l1, log=True),
        "rate": trial.suggest_float("rate", *options.rate, log=True),
    }


def _fit(layers: int, training: Design, validation: Design, options: NetworkOptions, seed: int) -> Tuned:
    from premia_models.networks.training import train_epochs
    from premia_models.search import Checkpoint, search

    def train(trial: "Trial") -> Iterator[Checkpoint[Network]]:
        settings = suggest_network(trial, layers, options)
        random = np.random.default_rng([seed, trial.number])
        networks = train_epochs(training, **settings, batch_size=options.batch_size, random=random)
        for epoch, network in zip(range(1, options.epochs + 1), networks, strict=False):
            error = validation.mean_squared_error(network.predict(validation))
            yield Checkpoint(error, network, {**settings, "epochs": epoch})

    best = search(train, trials=options.trials, patience=options.patience, first_pruning=2, seed=seed)
    return Tuned(best.state, best.settings)


def _network(layers: int) -> Model[NetworkOptions]:
    return Model(
        name=f"nn{layers}",
        description=f"A ReLU network with batch normalisation and {layers} hidden layer{'s' * (layers > 1)}.",
        options=NetworkOptions,
        fit=partial(_fit, layers),
        load=Network.from_bytes,
        file_name="model.safetensors",
        version=1,
        effort=40 + 40 * layers,
    )


NN1, NN2 = _network(1), _network(2)
