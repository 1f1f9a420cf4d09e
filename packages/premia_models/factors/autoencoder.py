"""The conditional autoencoder (Gu, Kelly and Xiu 2021): a network gives the loadings, and one layer the factors."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, pairwise, product
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from premia_features.design import Design
from premia_features.design.regressions import least_squares
from premia_features.macro_scaling import MacroScaler
from premia_features.threads import one_blas_thread
from premia_models.contract import Model, Range, Tuned
from premia_models.factors.forecaster import FactorModel, common_part, followed_by, outputs, principal_factors
from premia_models.factors.ipca import FactorCount
from premia_models.networks.forecaster import Network
from premia_models.networks.network import decades
from premia_models.tuning.errors import forecast_error
from premia_models.tuning.stopping import Checkpoint, stop_early
from premia_schemas.arrays import Doubles, Floats
from premia_schemas.section import Section


class AutoencoderOptions(Section):
    factors: tuple[FactorCount, ...] = Field((6,), min_length=1)
    """Each of these numbers of factors is tried."""
    widths: tuple[PositiveInt, ...] = Field((32, 16), min_length=1, max_length=5)
    """Of the hidden layers: [32] is the paper's CA1, [32, 16] its CA2, and [32, 16, 8] its CA3."""
    encoder: Literal["portfolios", "loadings"] = "portfolios"
    """With "portfolios", as in the paper, factors are mixes of the slopes of returns on the characteristics. With
    "loadings" they are the slopes on the loadings, as in IPCA, and so can follow a bend or an interaction."""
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

    def factors(self, loadings: Floats | Doubles, encoder: Doubles | None) -> Doubles:
        if encoder is not None:
            return self.portfolios @ encoder
        products = np.empty((len(self.panel.macro), loadings.shape[1], loadings.shape[1] + 1))
        for month, (start, end) in enumerate(pairwise(self.panel.starts)):
            block: Doubles = np.column_stack([loadings[start:end], self.panel.returns[start:end]])
            weighted = block if self.panel.weights is None else block * self.panel.weights[start:end, None]
            products[month] = weighted[:, :-1].T @ block
        return least_squares(products[..., :-1], products[..., -1:])[0][..., 0]

    def unexplained(self, member: _Member) -> float:
        loadings = outputs(member.beta, self.panel.characteristics)
        return self.design.mean_squared_error(common_part(self.panel, loadings, self.factors(loadings, member.encoder)))


def _epochs(window: _Months, settings: dict[str, Any], options: AutoencoderOptions, *seeds: int) -> Iterator[_Member]:
    """Training starts from the first principal components, with every stock's loadings at the average."""
    from premia_models.networks.training import as_network, initial_parameters, run_epochs

    random, panel, count = np.random.default_rng(seeds), window.panel, settings["factors"]
    unit = float(np.sqrt(np.mean(np.square(panel.returns)))) or 1.0
    average, to_inputs = window.components[0], window.components[1] / unit
    if options.encoder == "loadings":
        to_inputs = to_inputs @ np.eye(len(to_inputs), count)
    inputs = (window.portfolios @ to_inputs).astype(np.float32)
    parameters = initial_parameters(panel.width, options.widths, 1, random, count)
    parameters[-1][: len(average)] = average[:count]
    parameters.append(np.eye(inputs.shape[1], count, dtype=np.float32))
    penalties = np.array([settings["l1"] / unit**2 * (array.ndim == 2) for array in parameters], np.float32)
    steps = (penalties, settings["rate"], options.batch_size, random, lambda months: {"portfolios": inputs[months]})
    for (*learnt, encoder), statistics in run_epochs(window.design, panel.returns / unit, parameters, *steps):
        beta = as_network(learnt, statistics, options.widths, 0.0, 1.0)
        if options.encoder == "portfolios":
            yield _Member(beta, unit * to_inputs @ encoder)
        else:
            # The next epoch takes the factors that suit these loadings best, as IPCA's alternation does.
            slopes = window.factors(outputs(beta, panel.characteristics), None) / unit
            inputs[:] = slopes @ np.linalg.pinv(encoder)
            yield _Member(beta, None)


def _joined(window: _Months, members: Sequence[_Member]) -> FactorModel:
    """Each seed finds its own rotation of the factors, so theirs cannot be averaged. Their fitted returns can, and
    that mean is cut back to as many factors as one of them has."""
    each = [outputs(member.beta, window.panel.characteristics) for member in members]
    factors = np.hstack([window.factors(own, member.encoder) for own, member in zip(each, members, strict=True)])
    blocks = (np.hstack([own[start:end] for own in each], dtype=float) for start, end in pairwise(window.panel.starts))
    products = np.sum([block.T @ block for block in blocks], axis=0) / len(window.design)
    for_loadings, for_factors = principal_factors(products, factors / len(members), each[0].shape[1])
    turns = np.split(for_loadings, len(members))
    betas = [followed_by(member.beta, turn) for member, turn in zip(members, turns, strict=True)]
    encoders = [member.encoder for member in members if member.encoder is not None]
    encoder = np.hstack(encoders) @ for_factors / len(members) if encoders else None
    loadings = np.sum([own @ turn.astype(np.float32) for own, turn in zip(each, turns, strict=True)], axis=0)
    return FactorModel.from_history(betas, encoder, window.factors(loadings, encoder), window.predictors)


@one_blas_thread()
def _fit(training: Design, validation: Design, options: AutoencoderOptions, seed: int) -> Tuned:
    from premia_models.tuning.search import search

    fitted, held_out = _Months(training), _Months(validation)

    def checkpoints(settings: dict[str, Any], number: int) -> Iterator[Checkpoint[_Member]]:
        for epoch, member in enumerate(islice(_epochs(fitted, settings, options, seed, number), options.epochs), 1):
            yield Checkpoint(held_out.unexplained(member), member, {**settings, "epochs": epoch})

    def tuned(factors: int) -> Tuned:
        grid = [
            {"factors": factors, "l1": l1, "rate": rate}
            for rate, l1 in product(decades(*options.rate), decades(*options.l1))
        ]
        best = search(lambda trial: checkpoints(grid[trial.number], 0), len(grid), options.patience, 4, seed)
        others = (
            stop_early(checkpoints(best.settings, number), options.patience) for number in range(1, options.seeds)
        )
        members = [best, *others]
        epochs = round(sum(member.settings["epochs"] for member in members) / len(members))
        return Tuned(_joined(fitted, [member.state for member in members]), {**best.settings, "epochs": epochs})

    # More factors always explain more, so their number is chosen on the forecasts.
    fits = map(tuned, sorted(set(options.factors)))
    return min(fits, key=lambda fit: forecast_error(validation, fit.forecaster.predict(validation)))


@one_blas_thread()
def _refit(window: Design, settings: dict[str, Any], options: AutoencoderOptions, seed: int) -> FactorModel:
    fitted = _Months(window)
    runs = (_epochs(fitted, settings, options, seed, number) for number in range(options.seeds))
    return _joined(fitted, [next(islice(run, settings["epochs"] - 1, None)) for run in runs])


AUTOENCODER = Model(
    name="autoencoder",
    description="Latent factors whose loadings are a network of the characteristics.",
    options=AutoencoderOptions,
    fit=_fit,
    refit=_refit,
    load=FactorModel.from_bytes,
    version=1,
    effort=120,
    # With a refit to follow, one seed is enough to choose the settings.
    before_refit=lambda options: options.model_copy(update={"seeds": 1}),
)
