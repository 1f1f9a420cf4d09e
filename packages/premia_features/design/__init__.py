"""The factored design.

A row's predictors are z = (1, macro) ⊗ characteristics, and the macro state is the same for every stock in
a month. So we keep the two factors and never hold Z whole. Predictor m·P + j is characteristic j times
element m of the state. Any industry dummies come after those, and are kept as one code a row.
"""

from premia_features.design.panel import NO_INDUSTRY, PanelArrays, slices
from premia_features.design.predictors import Design

__all__ = ["NO_INDUSTRY", "Design", "PanelArrays", "slices"]
