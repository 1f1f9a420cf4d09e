"""The noise that a month's stocks share.

Stocks with like characteristics move together: a month's errors are [C, 1] f + ε, with a return f for each
characteristic and for the market. More stocks do not average f away, so a linear slope is far less certain
than its row count suggests, while a bend or an interaction can be very certain. Generalised least squares
weighs each for what it is worth.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from premia_features.design import Design, slices
from premia_features.threads import in_threads
from premia_schemas.arrays import Doubles, Floats

_UPDATES = 8
_TINY = 1e-30
_MONTHS_A_TASK, _ROWS_A_TASK = 24, 50_000


@dataclass(frozen=True)
class FactorNoise:
    design: Design
    variances: Doubles
    """Of each characteristic's monthly return, and last of the market's."""
    residual_variance: float
    """Of ε, in a row of weight 1."""

    @classmethod
    def of(cls, design: Design) -> Self:
        """The variances that make the target most likely, by MacKay's fixed-point updates."""
        errors = design.target - design.target_mean
        sums, squares = exposures(design, errors), float(errors @ design.panel.weighted(errors)) + _TINY
        noise = cls(design, np.full(sums.shape[1], squares / len(design) ** 2 * len(sums)), squares / len(design))
        for _ in range(_UPDATES):
            returns = noise.factor_returns(sums)
            known = 1 - noise.residual_variance * np.einsum("tjj->tj", noise.inverses) / noise.variances
            residual_variance = (squares - float(np.vdot(returns, sums))) / len(design)
            variances = np.square(returns).sum(axis=0) / known.sum(axis=0).clip(min=1e-6)
            noise = cls(design, variances.clip(min=1e-9 * residual_variance), residual_variance)
        return noise

    def on(self, design: Design) -> "FactorNoise":
        """The same variances in other months."""
        return FactorNoise(design, self.variances, self.residual_variance)

    @property
    def grams(self) -> Doubles:
        return self.design.panel.monthly_moments()[:, :-1, :-1]

    @property
    def strengths(self) -> Doubles:
        """Each characteristic's variance, over the sampling variance of its monthly slope. Stocks that are alike in
        a characteristic of strength near zero do not move together."""
        squares = np.einsum("tjj->j", self.grams)[:-1] / len(self.grams)
        return np.asarray(self.variances[:-1] * squares / self.residual_variance)

    @cached_property
    def inverses(self) -> Doubles:
        grams, ridge = self.grams, np.diag(self.residual_variance / self.variances)
        inverses = np.empty(grams.shape)
        in_threads(lambda some: np.copyto(inverses[some], np.linalg.inv(grams[some] + ridge)), _tasks(self.design))
        return inverses

    def factor_returns(self, sums: Doubles) -> Doubles:
        """Each month's likeliest f, from its `exposures`."""
        returns: Doubles = (self.inverses @ sums[..., None])[..., 0]
        return returns

    def filtered(self, errors: Doubles) -> Doubles:
        """Less their likeliest common part. Times the rows' weights, it is in proportion to `loss`'s gradient."""
        returns = self.factor_returns(exposures(self.design, errors)).astype(np.float32)
        panel, own = self.design.panel, np.empty(len(errors))

        def subtract(months: slice) -> None:
            for rows, common in zip(_rows(self.design, months), returns[months], strict=True):
                own[rows] = errors[rows] - (panel.characteristics[rows] @ common[:-1] + common[-1])

        in_threads(subtract, _tasks(self.design))
        return own

    def loss(self, forecasts: Doubles) -> float:
        """The generalised mean squared error."""
        errors = self.design.target - forecasts
        sums = exposures(self.design, errors)
        common = np.vdot(self.factor_returns(sums), sums)
        return float(errors @ self.design.panel.weighted(errors) - common) / len(errors)


def exposures(design: Design, errors: Doubles) -> Doubles:
    """[C, 1]' W errors, one row a month, with W the rows' weights."""
    characteristics, errors = design.panel.characteristics, design.panel.weighted(errors)

    def by_month(months: slice) -> list[Floats]:
        return [errors[rows].astype(np.float32) @ characteristics[rows] for rows in _rows(design, months)]

    sums = np.concatenate(in_threads(by_month, _tasks(design)))
    return np.column_stack([sums, np.add.reduceat(errors, design.panel.starts[:-1])])


def _tasks(design: Design) -> list[slice]:
    return slices(len(design.state), max(_MONTHS_A_TASK, _ROWS_A_TASK * len(design.state) // len(design)))


def _rows(design: Design, months: slice) -> list[slice]:
    return [slice(*bounds) for bounds in pairwise(design.panel.starts[months.start : months.stop + 1].tolist())]
