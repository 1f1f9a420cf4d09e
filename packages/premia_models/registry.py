"""Every model, by name."""

from typing import Any

from premia_models.contract import Model
from premia_models.linear.mean import MEAN
from premia_models.linear.pcr import PCR
from premia_models.linear.pls import PLS
from premia_models.networks.network import NN1, NN2
from premia_models.trees.boosting import XGB
from premia_models.trees.forest import RF

MODELS: dict[str, Model[Any]] = {model.name: model for model in (MEAN, PLS, PCR, RF, XGB, NN1, NN2)}
