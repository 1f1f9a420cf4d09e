"""Networks with one to five hidden layers: the thesis's, of tuned width, and Gu, Kelly and Xiu's."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice, product
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from premia_features.design import Design
from premia_features.threads import one_blas_thread
from premia_models.contract import Model, Range, Tuned
from premia_models.networks.forecaster import Network, Networks
from premia_models.tuning.races import race, with_other_seeds
from premia_models.tuning.stopping import Checkpoint
from premia_models.tuning.turns import last_of_each
from premia_schemas.section import Section

if TYPE_CHECKING:
    from optuna import Trial

_PYRAMID = (32, 16, 8, 4, 2)
# Enough to keep two cores busy with unequal widths. Any more, and the sampler would have few results to learn from.
_SAMPLED_ABREAST = 3
_SEARCH = (
    'With "tpe", `trials` settings are sampled from the ranges below. With "grid", the widths are 32, 16, 8, 4 and 2, '
    "and l1 and rate take every power of ten in their ranges."
)


class NetworkOptions(Section):
    search: Literal["tpe", "grid"] = Field("tpe", description=_SEARCH)
    trials: PositiveInt = 12
    """Settings tried by the search."""
    seeds: PositiveInt = 1
    """The forecast is the mean of this many networks with the chosen settings."""
    epochs: PositiveInt = 50
    """The most passes over the training rows."""
    patience: PositiveInt = 5
    """Training stops after this many epochs without a lower validation error."""
    validation_rows: PositiveInt = 150_000
    """About the most rows that score an epoch. Above this, every month is thinned evenly."""
    batch_size: int = Field(10_000, ge=4, le=1_000_000)
    """Rows in a gradient step. It shrinks by itself on a small panel."""
    units: Range[PositiveInt] = (5, 150)
    """Width of each hidden layer."""
    l1: Range[PositiveFloat] = (1e-5, 1e-3)
    """L1 penalty on the weights."""
    rate: Range[PositiveFloat] = (1e-5, 1e-2)
    """Adam's learning rate."""
    normalise_inputs: bool = False
    """Whether the predictors are normalised too, as each hidden layer is."""


class DeepNetworkOptions(NetworkOptions):
    search: Literal["tpe", "grid"] = Field("grid", description=_SEARCH)
    rate: Range[PositiveFloat] = (1e-3, 1e-2)
    """Adam's learning rate."""


def suggest_network(trial: "Trial", layers: int, options: NetworkOptions) -> dict[str, Any]:
    return {
        "widths": [trial.suggest_int(f"units_{layer}", *options.units) for layer in range(layers)],
        "l1": trial.suggest_float("l1", *options.l1, log=True),
        "rate": trial.suggest_float("rate", *options.rate, log=True),
    }


def _epochs(window: Design, settings: dict[str, Any], options: NetworkOptions, *seeds: int) -> Iterator[Network]:
    from premia_models.networks.training import train_epochs

    shape = (settings["widths"], settings["l1"], settings["rate"], options.batch_size)
    return train_epochs(window, *shape, np.random.default_rng(seeds), options.normalise_inputs)


@one_blas_thread()
def _fit(layers: int, training: Design, validation: Design, options: NetworkOptions, seed: int) -> Tuned:
    # A month's stocks share its shocks, so more of them would tell two epochs apart hardly any better.
    scored = validation.thinned(options.validation_rows)

    def checkpoints(settings: dict[str, Any], *seeds: int) -> Iterator[Checkpoint[Network]]:
        return (
            Checkpoint(scored.mean_squared_error(network.predict(scored)), network, {**settings, "epochs": epoch})
            for epoch, network in enumerate(islice(_epochs(training, settings, options, *seeds), options.epochs), 1)
        )

    if options.search == "grid":
        grid = [{"widths": list(_PYRAMID[:layers]), **each} for each in rates_and_penalties(options.rate, options.l1)]
        best = race((checkpoints(settings, seed, number) for number, settings in enumerate(grid)), options.patience)
    else:
        from premia_models.tuning.search import search

        best = search(
            lambda trial: checkpoints(suggest_network(trial, layers, options), seed, trial.number),
            trials=options.trials,
            patience=options.patience,
            first_pruning=2,
            seed=seed,
            abreast=_SAMPLED_ABREAST,
        )
    others = (checkpoints(best.settings, seed, 0, number) for number in range(1, options.seeds))
    members, settings = with_other_seeds(best, others, options.patience)
    return Tuned(Networks(members), settings)


@one_blas_thread()
def _refit(window: Design, settings: dict[str, Any], options: NetworkOptions, seed: int) -> Networks:
    runs = (_epochs(window, settings, options, seed, 1, number + 1) for number in range(options.seeds))
    return Networks(last_of_each([islice(run, settings["epochs"]) for run in runs]))


def rates_and_penalties(rate: tuple[float, float], l1: tuple[float, float]) -> list[dict[str, float]]:
    """The grid of every power of ten in both ranges."""
    return [{"l1": penalty, "rate": step} for step, penalty in product(_decades(*rate), _decades(*l1))]


def _decades(low: float, high: float) -> list[float]:
    """From high to low, a factor of ten apart or as near to that as fits."""
    return [float(value) for value in np.geomspace(high, low, round(math.log10(high / low)) + 1)]


NETWORKS: list[Model[NetworkOptions]] = [
    Model(
        name=f"nn{layers}",
        description=f"A ReLU network with batch normalisation and {layers} hidden layer{'s' * (layers > 1)}.",
        options=NetworkOptions if layers < 3 else DeepNetworkOptions,
        fit=partial(_fit, layers),
        refit=_refit,
        load=Networks.from_bytes,
        version=2,
        effort=40 + 40 * min(layers, 2),
    )
    for layers in range(1, len(_PYRAMID) + 1)
]
