"""A fitted factor model: its loadings, the portfolios that are its factors, and its forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from premia_features.design import PanelArrays
from premia_features.design.regressions import least_squares
from premia_features.threads import in_threads
from premia_models.array_file import load_arrays, save_arrays
from premia_models.composite import Sum
from premia_models.linear.forecaster import Linear
from premia_models.linear.moments import RANK_TOLERANCE
from premia_models.networks.forecaster import Network, Networks
from premia_schemas.arrays import Doubles, Floats, Mask

TANGENCY_VOLATILITY = 0.01
BLOCK_ROWS = 4096
# A month's information on its least clear factor, as a share of a good month's.
_LEAST_INFORMATION = 0.02


@dataclass(frozen=True)
class FactorModel(Sum[Linear | Network]):
    """Its members add up to the forecast β(z)'premia, in the forms that have fast explanations."""

    betas: Sequence[Network]
    """From the characteristics to the loadings, which are their sum. IPCA's is a single layer."""
    encoder: Doubles | None
    """From the managed portfolios to the factors. Without it, they are the slopes of returns on the loadings."""
    premia: Doubles
    """The factors' means over the fitted months."""
    covariance: Doubles
    predictors: int

    @classmethod
    def of(
        cls, betas: Sequence[Network], encoder: Doubles | None, premia: Doubles, covariance: Doubles, predictors: int
    ) -> Self:
        return cls(
            [_forecaster(beta, premia, predictors) for beta in betas], betas, encoder, premia, covariance, predictors
        )

    @classmethod
    def from_history(cls, betas: Sequence[Network], encoder: Doubles | None, factors: Doubles, predictors: int) -> Self:
        centred = factors - factors.mean(axis=0)
        return cls.of(betas, encoder, factors.mean(axis=0), centred.T @ centred / max(1, len(factors) - 1), predictors)

    @property
    def gamma(self) -> Doubles | None:
        """IPCA's Γ: a row for each characteristic, and last the constant's."""
        first = self.betas[0]
        return np.vstack([first.weights[0], first.biases[0]], dtype=np.float64) if len(first.weights) == 1 else None

    def loadings(self, panel: PanelArrays) -> Doubles:
        """Rows × factors."""
        return np.asarray(sum(outputs(beta, panel.characteristics) for beta in self.betas), np.float64)

    def portfolios(self, panel: PanelArrays) -> Doubles:
        """Rows × factors: each stock's weight in each factor. It is known when the month begins."""
        loadings = self.loadings(panel) if self.encoder is None else None

        def weights(rows: slice) -> Doubles:
            columns = instruments(panel.characteristics[rows]) if loadings is None else loadings[rows]
            mixes = np.eye(len(self.premia)) if self.encoder is None else self.encoder
            return columns @ least_squares(columns.T @ columns, mixes)[0]

        return np.concatenate([weights(slice(*ends)) for ends in pairwise(panel.starts)])

    def factors(self, panel: PanelArrays) -> Doubles:
        """Months × factors. A stock with no return earns nothing, as in any portfolio."""
        return np.add.reduceat(self.portfolios(panel) * np.nan_to_num(panel.returns)[:, None], panel.starts[:-1])

    def explained(self, panel: PanelArrays) -> Doubles:
        """β'f for each row. It uses the month's own returns, and is no forecast."""
        return common_part(panel, self.loadings(panel), self.factors(panel))

    @property
    def tangency(self) -> Doubles:
        """The mix of the factors with the highest Sharpe ratio in the fitted months, at their 1% volatility."""
        mix = least_squares(self.covariance, self.premia[:, None])[0][:, 0]
        variance = float(mix @ self.covariance @ mix)
        return mix * (TANGENCY_VOLATILITY / variance**0.5 if variance > 0 else 0)

    def to_bytes(self) -> bytes:
        arrays = {"premia": self.premia, "covariance": self.covariance, "predictors": np.array([self.predictors])}
        arrays["betas"] = np.frombuffer(Networks(self.betas).to_bytes(), np.uint8)
        return save_arrays(arrays if self.encoder is None else arrays | {"encoder": self.encoder})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load_arrays(data)
        betas, predictors = Networks.from_bytes(arrays["betas"].tobytes()).members, int(arrays["predictors"][0])
        return cls.of(betas, arrays.get("encoder"), arrays["premia"], arrays["covariance"], predictors)


def _forecaster(beta: Network, premia: Doubles, predictors: int) -> Linear | Network:
    """β(z)'premia, as a model of all the predictors. The characteristics come first among them."""
    folded = followed_by(beta, premia[:, None])
    first = np.pad(folded.weights[0], ((0, predictors - len(folded.weights[0])), (0, 0)))
    if len(folded.weights) == 1:
        return Linear(float(folded.biases[0][0]), first[:, 0].astype(np.float64))
    return Network([first, *folded.weights[1:]], folded.biases)


def instruments(characteristics: Floats) -> Doubles:
    return np.column_stack([characteristics, np.ones(len(characteristics))])


def followed_by(network: Network, matrix: Doubles) -> Network:
    """The network whose outputs are this one's times the matrix."""
    weights, bias = ((part[-1] @ matrix).astype(part[-1].dtype) for part in (network.weights, network.biases))
    return Network([*network.weights[:-1], weights], [*network.biases[:-1], bias])


def block_outputs(network: Network, characteristics: Floats) -> Floats:
    layer, shifts = characteristics @ network.weights[0], network.carried_biases(network.biases[0])
    for shift, weights in zip(shifts, network.weights[1:], strict=False):
        layer = np.maximum(layer, -shift, out=layer) @ weights
    return layer + shifts[-1]


def outputs(network: Network, characteristics: Floats) -> Floats:
    blocks = np.split(characteristics, range(BLOCK_ROWS, len(characteristics), BLOCK_ROWS))
    return np.concatenate(in_threads(partial(block_outputs, network), blocks))


def common_part(panel: PanelArrays, loadings: Doubles | Floats, factors: Doubles) -> Doubles:
    return np.concatenate(
        [loadings[start:end] @ f for (start, end), f in zip(pairwise(panel.starts), factors, strict=True)]
    )


def telling_months(loading_products: Doubles) -> Mask:
    """Those that pin every factor down, from each month's β'β.

    With a handful of stocks, or before a characteristic begins, some mix of the loadings hardly varies. Its factor is
    then noise of any size, and one such month would swamp the mean that makes the forecast.
    """
    sizes, axes = np.linalg.eigh(loading_products.mean(axis=0))
    real = sizes > RANK_TOLERANCE * max(sizes[-1], 0)
    whitening = axes[:, real] / np.sqrt(sizes[real])
    least = np.linalg.eigvalsh(whitening.T @ loading_products @ whitening).min(axis=1, initial=1).clip(min=0)
    return np.asarray(least >= _LEAST_INFORMATION * np.quantile(least, 0.9))


def principal_factors(loading_products: Doubles, factors: Doubles, count: int) -> tuple[Doubles, Doubles]:
    """Matrices to multiply the loadings and the factors by, which keep the `count` factors that explain most.

    `loading_products` then becomes the identity, the factors' products are diagonal and descending, and no factor's
    mean is negative. A factor model is the same under any rotation, and this picks one.
    """
    sizes, axes = np.linalg.eigh(loading_products)
    real = sizes > RANK_TOLERANCE * max(sizes[-1], 0)
    root, inverse_root = axes * np.sqrt(sizes.clip(min=0) * real), axes * np.where(real, sizes, np.inf) ** -0.5
    scaled = factors @ root
    turn = np.linalg.eigh(scaled.T @ scaled)[1][:, ::-1][:, :count]
    turn = turn * np.where(scaled.mean(axis=0) @ turn < 0, -1, 1)
    return inverse_root @ turn, root @ turn
