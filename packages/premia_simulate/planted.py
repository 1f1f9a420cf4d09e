"""The true expected returns: what a model fitted to the simulated market should find."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from premia_schemas.arrays import Doubles

EQUITY_PREMIUM = 0.006


@dataclass(frozen=True)
class Premium:
    """A monthly excess return of `slope` times a function of the characteristic's rank c in (−1, 1).

    linear: c. quadratic: c² − 1/3. macro: c times the standardised term spread. small_stocks: c in the
    smaller half of stocks, and 0 in the larger.
    """

    characteristic: str
    kind: Literal["linear", "quadratic", "macro", "small_stocks"]
    slope: float
    interacts_with: str | None = None


PLANTED_PREMIA = (
    Premium("mom1m", "linear", -0.014),
    Premium("nincr", "linear", 0.009),
    Premium("ep", "linear", 0.011),
    Premium("chcsho", "quadratic", -0.023),
    Premium("operprof", "macro", 0.012, interacts_with="tms"),
    Premium("agr", "small_stocks", -0.018, interacts_with="mvel1"),
)

UNPRICED_CHARACTERISTIC = "lev"
"""Earns no premium, and is independent of every characteristic that does."""


def priced_ranks(characteristics: Mapping[str, Doubles]) -> dict[str, Doubles]:
    """Ranks of the values as printed, missing ones at 0: a study sees all that sets the truth."""
    names = {"mvel1", *(premium.characteristic for premium in PLANTED_PREMIA)}
    return {name: _rank(characteristics[name]) for name in names}


def expected_excess_returns(ranks: Mapping[str, Doubles], term_spread: float, premium_scale: float) -> Doubles:
    expected = np.full(len(ranks["mvel1"]), EQUITY_PREMIUM)
    for premium in PLANTED_PREMIA:
        rank = ranks[premium.characteristic]
        match premium.kind:
            case "linear":
                exposure = rank
            case "quadratic":
                exposure = rank**2 - 1 / 3
            case "macro":
                exposure = rank * term_spread
            case "small_stocks":
                exposure = rank * (ranks["mvel1"] < 0)
        expected += premium_scale * premium.slope * exposure
    return expected


def _rank(values: Doubles) -> Doubles:
    known = pl.Series(values, nan_to_null=True)
    return (2 * known.rank() / (known.count() + 1) - 1).fill_null(0).to_numpy()
