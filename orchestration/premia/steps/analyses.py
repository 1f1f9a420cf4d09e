"""Every analysis, in the order of running."""

from premia.steps.analysis import Analysis
from premia.steps.clusters import CLUSTERS
from premia.steps.combinations import COMBINATIONS
from premia.steps.explanations import EXPLANATIONS
from premia.steps.portfolios import PORTFOLIOS

ANALYSES: tuple[Analysis, ...] = (PORTFOLIOS, COMBINATIONS, EXPLANATIONS, CLUSTERS)
YEARLY_ANALYSES = tuple(step for analysis in ANALYSES for step in analysis.yearly)
