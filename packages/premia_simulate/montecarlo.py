"""The simulation behind Gu, Kelly and Xiu's Table A.1, and the figures that they published."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

import numpy as np

from premia_features.design import PanelArrays
from premia_features.past import Past
from premia_features.scaling import scaled_ranks
from premia_schemas.arrays import Doubles, Floats

Case = Literal["a", "b"]
STOCKS = 200
WINDOW_MONTHS = 60
"""Of each of the training, validation and test windows."""
_MONTHS = 3 * WINDOW_MONTHS

# Out-of-sample R² in percent, for: a with 50 characteristics, a with 100, b with 50, b with 100.
_PUBLISHED = {
    "ols": (1.14, -1.35, -4.72, -7.75),
    "ols_h": (1.25, -1.15, -4.60, -7.54),
    "pcr": (0.90, 0.43, 0.02, -0.01),
    "pls": (3.48, 2.82, -0.08, -0.17),
    "lasso": (4.26, 4.25, 0.58, 0.61),
    "ridge": (3.89, 3.39, 0.34, 0.23),
    "enet": (4.26, 4.25, 0.58, 0.61),
    "enet_h": (4.26, 4.25, 0.59, 0.61),
    "glm": (4.11, 4.08, 1.22, 1.17),
    "glm_h": (4.12, 4.09, 1.24, 1.20),
    "rf": (3.35, 3.30, 3.07, 3.02),
    "gbrt": (3.35, 3.33, 2.76, 2.84),
    "gbrt_h": (3.45, 3.37, 3.12, 3.22),
    "nn1": (4.37, 4.28, 2.78, 2.59),
    "nn2": (4.42, 4.26, 3.13, 2.91),
    "nn3": (4.34, 4.27, 2.96, 2.68),
    "nn4": (4.31, 4.24, 2.81, 2.51),
    "nn5": (4.27, 4.14, 2.72, 2.20),
    "oracle": (5.52, 5.52, 5.40, 5.40),
}
_COLUMNS = [("a", 50), ("a", 100), ("b", 50), ("b", 100)]


def published_r2(case: Case, characteristics: int) -> dict[str, float]:
    if (case, characteristics) not in _COLUMNS:
        return {}
    return {model: row[_COLUMNS.index((case, characteristics))] for model, row in _PUBLISHED.items()}


@dataclass(frozen=True)
class Draw:
    panel: PanelArrays
    true_terms: Doubles
    """The three that expected returns are made of. Only the oracle may see them."""

    def oracle(self, fitted_months: int) -> Doubles:
        """Least squares on the true terms over the first months: its forecasts for the test months."""
        terms, fitted = np.column_stack([np.ones(len(self.true_terms)), self.true_terms]), fitted_months * STOCKS
        slopes = np.linalg.lstsq(terms[:fitted], self.panel.returns[:fitted])[0]
        forecasts: Doubles = terms[-WINDOW_MONTHS * STOCKS :] @ slopes
        return forecasts

    def r2(self, forecasts: Doubles) -> float:
        """In percent, over the test months, against the training months' mean."""
        training, _, test = self.panel.returns.reshape(3, -1)
        return float(100 * (1 - np.sum((test - forecasts) ** 2) / np.sum((test - training.mean()) ** 2)))


def draw(case: Case, characteristics: int, seed: int, repetition: int) -> Draw:
    """Case a is linear in the predictors and case b is not. They share everything else."""
    random = np.random.default_rng([seed, repetition, characteristics])
    c = draw_characteristics(characteristics, random)
    macro = _autoregression(np.array(0.95), (1,), random)
    x, (c1, c2, c3) = np.repeat(macro[:, 0], STOCKS), c[:, :3].T.astype(np.float64)
    terms = np.column_stack([c1, c2, c3 * x] if case == "a" else [c1**2, c1 * c2, np.sign(c3 * x)])
    expected = terms @ np.array([0.02, 0.02, 0.02] if case == "a" else [0.04, 0.03, 0.012])
    factors = np.repeat(random.normal(0, 0.05, (_MONTHS, 3)), STOCKS, axis=0)
    returns = expected + (c[:, :3] * factors).sum(axis=1) + 0.05 * random.standard_t(5, len(c))
    panel = PanelArrays.of(c, returns, np.full(_MONTHS, STOCKS), macro)
    return Draw(replace(panel, read_past=cache(partial(_past, panel))), terms)


def draw_characteristics(count: int, random: np.random.Generator) -> Floats:
    """Rows × characteristics: the monthly ranks of persistent series."""
    latent = _autoregression(random.uniform(0.9, 1, (count, 1)), (count, STOCKS), random)
    return np.ascontiguousarray(np.concatenate([scaled_ranks(month.astype(np.float32)).T for month in latent]))


def _past(panel: PanelArrays) -> Floats:
    months, stocks = np.divmod(np.arange(len(panel.returns)), STOCKS)
    last_returns = np.append(np.full(STOCKS, np.nan), panel.returns[:-STOCKS])
    return Past(STOCKS, panel.width).walk(months, stocks, panel.characteristics, last_returns, np.full_like(stocks, -1))


def _autoregression(persistence: Doubles, shape: tuple[int, ...], random: np.random.Generator) -> Doubles:
    """AR(1) with unit variance throughout, one row a month."""
    series = random.standard_normal((_MONTHS, *shape))
    for month in range(1, _MONTHS):
        series[month] = persistence * series[month - 1] + np.sqrt(1 - persistence**2) * series[month]
    return series
