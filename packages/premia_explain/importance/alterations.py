"""A panel with every variable altered, from which one variable at a time is taken."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from premia_features.design import NO_INDUSTRY, Panel
from premia_schemas.arrays import Doubles


def neutralised(panel: Panel, fitted_macro: Doubles) -> Panel:
    """A macro variable goes to its mean over the fitted months, since 0 on its scale can be a crash month."""
    macro = np.broadcast_to(fitted_macro.mean(axis=0), panel.macro.shape)
    industry = np.full_like(panel.industry, NO_INDUSTRY)
    return replace(panel, characteristics=np.zeros_like(panel.characteristics), macro=macro, industry=industry)


def shuffled(panel: Panel, fitted_macro: Doubles, random: np.random.Generator) -> Panel:
    """Across each month's stocks. They share one macro state, so that is drawn from the fitted months."""
    # Each variable is altered alone, so one order serves them all.
    order = np.concatenate([start + random.permutation(end - start) for start, end in pairwise(panel.starts)])
    macro = fitted_macro[random.integers(len(fitted_macro), size=len(panel.macro))]
    return replace(panel, characteristics=panel.characteristics[order], macro=macro, industry=panel.industry[order])
