"""The conditional autoencoder (Gu, Kelly and Xiu 2021): a network gives the loadings, and one layer the factors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, count, islice
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from premia_features.design import Design
from premia_features.design.regressions import least_squares
from premia_features.macro_scaling import MacroScaler
from premia_features.threads import in_threads, one_blas_thread
from premia_models.contract import Model, Range, Tuned
from premia_models.factors.forecaster import (
    BLOCK_ROWS,
    FactorModel,
    block_outputs,
    followed_by,
    principal_factors,
    telling_months,
)
from premia_models.factors.ipca import FactorCount
from premia_models.networks.forecaster import Network
from premia_models.networks.network import rates_and_penalties
from premia_models.tuning.errors import forecast_error
from premia_models.tuning.races import race, with_other_seeds
from premia_models.tuning.stopping import Checkpoint
from premia_models.tuning.turns import last_of_each
from premia_schemas.arrays import Doubles, Floats
from premia_schemas.section import Section

# As a share of the validation error, which would otherwise creep down for dozens of epochs.
_PRICE_OF_AN_EPOCH = 2e-4


class AutoencoderOptions(Section):
    factors: tuple[FactorCount, ...] = Field((6,), min_length=1)
    """Each of these numbers of factors is tried."""
    widths: tuple[PositiveInt, ...] = Field((32, 16), min_length=1, max_length=5)
    """Of the hidden layers: [32] is the paper's CA1, [32, 16] its CA2, and [32, 16, 8] its CA3."""
    encoder: Literal["loadings", "portfolios"] = "loadings"
    """With "loadings", factors are the slopes of returns on the loadings, as in IPCA, and so can follow a bend or an
    interaction. With "portfolios", as in the paper, they are mixes of the slopes on the characteristics."""
    seeds: PositiveInt = 3
    """This many autoencoders with the chosen settings are averaged."""
    epochs: PositiveInt = 50
    """The most passes over the training rows."""
    patience: PositiveInt = 5
    """Training stops after this many epochs without explaining more of the validation months' returns."""
    batch_size: int = Field(10_000, ge=4, le=1_000_000)
    """Rows in a gradient step. It shrinks by itself on a small panel."""
    l1: Range[PositiveFloat] = (1e-6, 1e-4)
    """L1 penalty on the weights. Every power of ten in the range is tried."""
    rate: Range[PositiveFloat] = (1e-2, 1e-2)
    """Adam's learning rate. Every power of ten in the range is tried."""


class _Member(NamedTuple):
    beta: Network
    encoder: Doubles | None


class _Months:
    """A window's returns, whole: the market's move is a factor like any other. It has no macro state and no dummies."""

    def __init__(self, window: Design) -> None:
        self.panel, self.predictors = window.panel, window.predictors
        self.design = Design(replace(self.panel, macro=self.panel.macro[:, :0]), MacroScaler())

    @cached_property
    def portfolios(self) -> Doubles:
        """(Z'Z)⁻¹Z'r for each month, where Z ends with a constant."""
        moments = self.panel.monthly_moments()
        return least_squares(moments[:, :-1, :-1], moments[:, :-1, -1:])[0][..., 0]

    @cached_property
    def components(self) -> tuple[Doubles, Doubles]:
        """The average stock's loadings on the portfolios' principal components, and the matrix that makes those."""
        gram = self.panel.monthly_moments()[:, :-1, :-1].sum(axis=0) / len(self.design)
        for_loadings, for_factors = principal_factors(gram, self.portfolios, len(gram))
        return gram[-1] @ for_loadings, for_factors

    def products(self, loadings: Callable[[Floats], Floats]) -> Doubles:
        """Each month's A'A, where A = [loadings, return]. `loadings` is given a block of characteristics."""

        def summed(blocks: list[tuple[int, slice]]) -> list[tuple[int, Doubles]]:
            found = []
            for month, rows in blocks:
                block = np.column_stack([loadings(self.panel.characteristics[rows]), self.panel.returns[rows]])
                weighted = block if self.panel.weights is None else block * self.panel.weights[rows, None]
                found.append((month, weighted.T @ block))
            return found

        months, parts = zip(*chain(*in_threads(summed, self.design.tasks(BLOCK_ROWS))), strict=True)
        return np.add.reduceat(parts, np.unique(months, return_index=True)[1])

    def factors(self, products: Doubles, encoder: Doubles | None) -> Doubles:
        if encoder is not None:
            return self.portfolios @ encoder
        return least_squares(products[:, :-1, :-1], products[:, :-1, -1:])[0][..., 0]

    def unexplained(self, member: _Member) -> float:
        products = self.products(partial(block_outputs, member.beta))
        # A month's errors are A times (f, -1).
        mixes = np.pad(self.factors(products, member.encoder), ((0, 0), (0, 1)), constant_values=-1)
        return float(np.einsum("ta,tab,tb->", mixes, products, mixes)) / len(self.design)


def _epochs(window: _Months, settings: dict[str, Any], options: AutoencoderOptions, *seeds: int) -> Iterator[_Member]:
    """Training starts from the first principal components, with every stock's loadings at the average."""
    from premia_models.networks.steps import Adam
    from premia_models.networks.training import as_network, epoch_of_batches, initial_parameters

    random, panel, factors = np.random.default_rng(seeds), window.panel, settings["factors"]
    unit = float(np.sqrt(np.mean(np.square(panel.returns)))) or 1.0
    average, to_inputs = window.components[0], window.components[1] / unit
    if options.encoder == "loadings":
        to_inputs = to_inputs @ np.eye(len(to_inputs), factors)
    inputs, target = (window.portfolios @ to_inputs).astype(np.float32), (panel.returns / unit).astype(np.float32)
    parameters = initial_parameters(panel.width, options.widths, random, factors)
    parameters[-1][: len(average)] = average[:factors]
    parameters.append(np.eye(inputs.shape[1], factors, dtype=np.float32))
    adam = Adam(
        parameters, [settings["l1"] / unit**2 * (array.ndim == 2) for array in parameters], settings["rate"], {}
    )

    def epoch(_: int) -> _Member:
        adam.take_steps(epoch_of_batches(window.design, target, options.batch_size, random, portfolios=inputs))
        (*learnt, encoder), statistics = adam.learnt()
        beta = as_network(learnt, statistics)
        if options.encoder == "portfolios":
            return _Member(beta, unit * to_inputs @ encoder)
        # The next epoch takes the factors that suit these loadings best, as IPCA's alternation does.
        inputs[:] = window.factors(window.products(partial(block_outputs, beta)), None) / unit @ np.linalg.pinv(encoder)
        return _Member(beta, None)

    return map(epoch, count())


def _joined(window: _Months, members: Sequence[_Member]) -> FactorModel:
    """Each seed finds its own rotation of the factors, so theirs cannot be averaged. Their fitted returns can, and
    that mean is cut back to as many factors as one of them has."""
    products = window.products(lambda rows: np.hstack([block_outputs(member.beta, rows) for member in members]))
    places = np.arange(products.shape[1] - 1).reshape(len(members), -1)
    each = [products[:, [*own, -1]][:, :, [*own, -1]] for own in places]
    factors = np.hstack([window.factors(own, member.encoder) for own, member in zip(each, members, strict=True)])
    telling = np.column_stack([telling_months(own[:, :-1, :-1]) for own in each])
    factors = np.where(telling.repeat(places.shape[1], axis=1), factors, 0)
    gram = products[:, :-1, :-1].sum(axis=0) / len(window.design)
    for_loadings, for_factors = principal_factors(gram, factors / len(members), places.shape[1])
    betas = [followed_by(member.beta, for_loadings[own]) for member, own in zip(members, places, strict=True)]
    encoders = [member.encoder for member in members if member.encoder is not None]
    encoder = np.hstack(encoders) @ for_factors / len(members) if encoders else None
    turn = np.pad(for_loadings, ((0, 1), (0, 1)))
    turn[-1, -1] = 1
    products = turn.T @ products @ turn
    history = window.factors(products, encoder)[telling_months(products[:, :-1, :-1])]
    return FactorModel.from_history(betas, encoder, history, window.predictors)


@one_blas_thread()
def _fit(training: Design, validation: Design, options: AutoencoderOptions, seed: int) -> Tuned:
    fitted, held_out = _Months(training), _Months(validation)

    def checkpoints(settings: dict[str, Any], number: int) -> Iterator[Checkpoint[_Member]]:
        return (
            Checkpoint(
                held_out.unexplained(member) * (1 + _PRICE_OF_AN_EPOCH * epoch), member, {**settings, "epochs": epoch}
            )
            for epoch, member in enumerate(islice(_epochs(fitted, settings, options, seed, number), options.epochs), 1)
        )

    def tuned(factors: int) -> Tuned:
        grid = [{"factors": factors, **each} for each in rates_and_penalties(options.rate, options.l1)]
        best = race((checkpoints(settings, 0) for settings in grid), options.patience)
        others = (checkpoints(best.settings, number) for number in range(1, options.seeds))
        members, settings = with_other_seeds(best, others, options.patience)
        return Tuned(_joined(fitted, members), settings)

    # More factors always explain more, so their number is chosen on the forecasts.
    fits = map(tuned, sorted(set(options.factors)))
    return min(fits, key=lambda fit: forecast_error(validation, fit.forecaster.predict(validation)))


@one_blas_thread()
def _refit(window: Design, settings: dict[str, Any], options: AutoencoderOptions, seed: int) -> FactorModel:
    fitted = _Months(window)
    runs = (_epochs(fitted, settings, options, seed, number) for number in range(options.seeds))
    return _joined(fitted, last_of_each([islice(run, settings["epochs"]) for run in runs]))


AUTOENCODER = Model(
    name="autoencoder",
    description="Latent factors whose loadings are a network of the characteristics.",
    options=AutoencoderOptions,
    fit=_fit,
    refit=_refit,
    load=FactorModel.from_bytes,
    version=3,
    effort=120,
    # With a refit to follow, one seed is enough to choose the settings.
    before_refit=lambda options: options.model_copy(update={"seeds": 1}),
)
