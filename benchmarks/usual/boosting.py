"""LightGBM at its fastest, taking premia's settings."""

import lightgbm
import numpy as np

from benchmarks.usual.data import Rows
from premia_models.tuning.stopping import Checkpoint

_BINNING = {"max_bin": 63, "bin_construct_sample_cnt": 20_000, "feature_pre_filter": False, "verbose": -1}
HISTOGRAMS = {
    "by column": {"force_col_wise": True},
    "by row": {"force_row_wise": True},
    "by column, quantised": {"force_col_wise": True, "use_quantized_grad": True},
    "by row, quantised": {"force_row_wise": True, "use_quantized_grad": True},
}


class LightBoosting:
    """Both windows are binned once, for all trials. LightGBM scores each new tree on the validation rows itself."""

    def __init__(self, training: Rows, validation: Rows, seed: int):
        self._shared = _BINNING | {"seed": seed, "metric": "l2", "objective": "l2"}
        self._training = lightgbm.Dataset(*training, params=self._shared).construct()
        self._validation = self._training.create_valid(*validation, params=self._shared).construct()
        self._deviation, self._rows = float(np.std(training.y, dtype=np.float64)), len(training.y)

    def rounds(self, settings, most: int, histograms: str):
        parameters = {
            "max_depth": settings["depth"],
            "num_leaves": 2 ** settings["depth"],
            "learning_rate": settings["eta"],
            "min_gain_to_split": settings.get("gamma", 0) * self._deviation**2,
            "lambda_l1": settings.get("alpha", 0) * self._deviation * self._rows**0.5,
            "lambda_l2": settings.get("l2", 0),
            "feature_fraction": settings.get("columns_per_tree", 1),
            "min_sum_hessian_in_leaf": settings.get("min_child_weight", 1),
            "min_data_in_leaf": 1,
        }
        booster = lightgbm.Booster(self._shared | HISTOGRAMS[histograms] | parameters, self._training)
        booster.add_valid(self._validation, "validation")
        for number in range(most):
            booster.update()
            yield Checkpoint(booster.eval_valid()[0][2], booster, {"trees": number + 1})
