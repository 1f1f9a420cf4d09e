"""Every analysis, in the order of running."""

from premia.steps.analyses.analysis import Analysis
from premia.steps.analyses.clusters import CLUSTERS
from premia.steps.analyses.ensembles import ENSEMBLE_TABLES
from premia.steps.analyses.explanations import EXPLANATIONS
from premia.steps.analyses.portfolios import PORTFOLIOS

ANALYSES: tuple[Analysis, ...] = (PORTFOLIOS, ENSEMBLE_TABLES, EXPLANATIONS, CLUSTERS)
YEARLY_ANALYSES = tuple(step for analysis in ANALYSES for step in analysis.yearly)
