"""Ways of combining models. The functions work on plain arrays: forecasts of returns, or classifiers' scores."""

from premia_models.ensembles.blend import blend_weights
from premia_models.ensembles.logit_stack import stack_classifiers
from premia_models.ensembles.ranks import rank_average
from premia_models.ensembles.votes import majority, overrule
from premia_models.ensembles.weights import average_weights, combine

__all__ = ["average_weights", "blend_weights", "combine", "majority", "overrule", "rank_average", "stack_classifiers"]
