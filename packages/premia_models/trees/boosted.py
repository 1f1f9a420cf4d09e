"""A fitted booster. It is stored in XGBoost's own format, and forecasts through our heaps."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from premia_features.design import Design
from premia_models.trees.forecaster import Trees
from premia_models.trees.heaps import Nodes, as_heaps
from premia_models.xgboost_library import xgboost
from premia_schemas.arrays import Doubles


@dataclass(frozen=True)
class Boosted:
    booster: xgboost.Booster

    @cached_property
    def base_and_trees(self) -> tuple[float, Trees]:
        return as_trees(self.booster)

    def predict(self, design: Design) -> Doubles:
        base, trees = self.base_and_trees
        return base + trees.predict(design)

    def to_bytes(self) -> bytes:
        return bytes(self.booster.save_raw("ubj"))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(xgboost.Booster(model_file=bytearray(data)))


def as_trees(booster: xgboost.Booster) -> tuple[float, Trees]:
    """The booster's base score, and its trees as heaps."""
    learner = json.loads(booster.save_raw("json"))["learner"]
    # XGBoost keeps a leaf's value where a split keeps its threshold.
    fields = ("left_children", "right_children", "split_indices", "split_conditions", "split_conditions", "sum_hessian")
    trees = [Nodes(*(dump[field] for field in fields)) for dump in learner["gradient_booster"]["model"]["trees"]]
    (base,) = json.loads(learner["learner_model_param"]["base_score"])
    return base, as_heaps(trees)
