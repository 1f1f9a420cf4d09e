"""Small designs with a known signal, and their plain dense form."""

import numpy as np

from premia_features.design import NO_INDUSTRY, Design, PanelArrays
from premia_features.macro_scaling import MacroScaler


def make_panel(seed, months=40, stocks=150, width=5, macro=2, noise=0.05, industries=0):
    random = np.random.default_rng(seed)
    counts = random.integers(stocks // 2, stocks * 3 // 2, months)
    c = random.uniform(-1, 1, (counts.sum(), width)).astype(np.float32)
    state = random.normal(size=(months, macro))
    signal = 0.01 + 0.03 * c[:, 0] + 0.03 * c[:, 1] * c[:, 2]
    if macro:
        signal += 0.02 * c[:, 3] * np.repeat(state[:, 0], counts)
    returns = signal + noise * random.standard_t(6, len(c))
    industry = random.choice([NO_INDUSTRY, *range(10, 10 + industries)], len(c)).astype(np.uint8)
    names = ("mvel1", "bm", "mom12m", *(f"c{n}" for n in range(3, width)))
    return PanelArrays.of(c, returns + 0.04 * (industry == 10), counts, state, industry, names)


def make_designs(seed=0, demeaned=False, **shape):
    """Training, validation and test."""
    panels = [make_panel([seed, part], **shape) for part in range(3)]
    # The last industry has no dummy, like one that the training years never saw.
    seen = tuple(range(10, 9 + shape.get("industries", 0)))
    return [Design(panel, MacroScaler.of(panels[0].macro, "minmax"), seen, demeaned) for panel in panels]


def dense(design):
    """Z by its definition, a row at a time."""
    states = np.repeat(design.state, np.diff(design.panel.starts), axis=0)
    z = np.array([np.kron(x, c) for x, c in zip(states, design.panel.columns(slice(None)), strict=True)])
    return np.column_stack([z, *(design.panel.industry == code for code in design.industries)])


def r2(design, forecasts):
    return 100 * (1 - design.mean_squared_error(forecasts) / design.mean_squared_error(0))
