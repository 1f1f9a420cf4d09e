"""Every model and ensemble, by name."""

from collections.abc import Collection, Iterable
from typing import Any

from premia_models.components import COMPONENTS
from premia_models.contract import Model
from premia_models.ensembles.blend import BLEND
from premia_models.ensembles.contract import Combiner, Ensemble
from premia_models.ensembles.distil import DISTIL
from premia_models.ensembles.ranks import RANK_AVERAGE
from premia_models.ensembles.stack import STACK
from premia_models.ensembles.votes import OVERRULE, VOTE
from premia_models.ensembles.weights import AVERAGE
from premia_models.factors.autoencoder import AUTOENCODER
from premia_models.factors.ipca import IPCA
from premia_models.linear.fama_macbeth import FAMA_MACBETH
from premia_models.linear.mean import MEAN
from premia_models.linear.ols import OLS, OLS3
from premia_models.linear.pcr import PCR
from premia_models.linear.penalised import ENET, GLM, LASSO, RIDGE
from premia_models.linear.pls import PLS
from premia_models.mix import MIX
from premia_models.networks.network import NETWORKS
from premia_models.random_features import RANDOM_FEATURES
from premia_models.screened import SCREENED
from premia_models.trees.forest import RF
from premia_models.trees.gbrt import GBRT
from premia_models.trees.xgb import XGB

_MODELS: list[Model[Any]] = [
    MEAN,
    *OLS,
    *OLS3,
    PLS,
    PCR,
    *RIDGE,
    *LASSO,
    *ENET,
    *GLM,
    RF,
    *GBRT,
    XGB,
    *NETWORKS,
    FAMA_MACBETH,
    IPCA,
    AUTOENCODER,
    RANDOM_FEATURES,
    COMPONENTS,
    SCREENED,
    MIX,
]

_COMBINERS: list[Combiner[Any]] = [AVERAGE, RANK_AVERAGE, VOTE, OVERRULE, BLEND, STACK]

MODELS = {model.name: model for model in _MODELS}
COMBINERS = {combiner.name: combiner for combiner in _COMBINERS}
ENSEMBLES: dict[str, Ensemble[Any]] = {**COMBINERS, DISTIL.name: DISTIL}


def lacking_characteristics(models: Iterable[str], present: Collection[str]) -> dict[str, str]:
    """The models that cannot be fitted on these characteristics, and what each one lacks."""
    wanted = {model: MODELS[model].characteristics for model in models if model in MODELS}
    lacking = {model: ", ".join(name for name in names if name not in present) for model, names in wanted.items()}
    return {model: names for model, names in lacking.items() if names}
