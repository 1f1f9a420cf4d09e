"""The simulation behind Table 6 of Gu, Kelly and Xiu's autoencoder paper (2021), and their figures."""

import numpy as np

from premia_features.design import PanelArrays
from premia_simulate.montecarlo import STOCKS, WINDOW_MONTHS, Case, draw_characteristics

FACTORS = 3
# Out-of-sample total and predictive R² in percent, with three factors and 50 characteristics.
_PUBLISHED = {
    "a": {"ipca": (40.7, 3.33), "ca1": (38.1, 3.27), "ca2": (36.8, 3.22)},
    "b": {"ipca": (11.9, 0.81), "ca1": (31.8, 2.70), "ca2": (30.9, 2.73)},
}


def published_factor_r2(case: Case, characteristics: int) -> dict[str, tuple[float, float]]:
    return _PUBLISHED[case] if characteristics == 50 else {}


def draw_factor_panel(case: Case, characteristics: int, seed: int, repetition: int) -> tuple[PanelArrays, np.ndarray]:
    """The panel, and its true loadings. They are linear in the characteristics in case a, and not in case b."""
    random, months = np.random.default_rng([seed, repetition, characteristics, FACTORS]), 3 * WINDOW_MONTHS
    c = draw_characteristics(characteristics, random)
    c1, c2, c3 = c[:, :FACTORS].T.astype(np.float64)
    loadings = np.column_stack([1.2 * c1, c2, 0.8 * c3] if case == "a" else [c1**2, 2 * c1 * c2, 0.6 * np.sign(c3)])
    factors = random.normal(0.03, 0.1, (months, FACTORS)) + random.normal(0, 0.01, (months, FACTORS))
    returns = (loadings * np.repeat(factors, STOCKS, axis=0)).sum(axis=1) + 0.1 * random.standard_t(5, len(c))
    return PanelArrays.of(c, returns, np.full(months, STOCKS), np.empty((months, 0))), loadings
