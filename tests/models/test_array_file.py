import numpy as np

from premia_models.linear.forecaster import Linear


def test_slopes_that_are_a_column_of_a_matrix_are_stored_as_they_are():
    slopes = np.arange(6.0).reshape(3, 2)[:, 0]
    assert Linear.from_bytes(Linear(0.0, slopes).to_bytes()).slopes.tolist() == [0, 2, 4]
