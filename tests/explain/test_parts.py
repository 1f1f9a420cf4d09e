import numpy as np

from premia_explain.parts import can_be_explained
from premia_models.composite import Average
from premia_models.linear.forecaster import Linear


class Neighbours:
    def predict(self, design):
        return np.zeros(len(design))


def test_one_member_of_another_kind_leaves_a_forecaster_unexplained():
    linear = Linear(0.0, np.zeros(3))
    assert can_be_explained(Average([linear, linear]))
    assert not can_be_explained(Average([linear, Neighbours()]))
