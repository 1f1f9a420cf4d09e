"""Whether the fit under way is on the CPU or the GPU. What it stores is the same kind of file either way."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import numpy as np

from premia_schemas.compute_settings import Device
from premia_schemas.errors import SettingsError

GPU_ADVICE = "On Linux with an NVIDIA GPU, `uv sync --extra gpu` installs the `gpu` extra. Or use the device `cpu`."
_DEVICE: ContextVar[Device] = ContextVar("device", default="cpu")


def on_gpu() -> bool:
    return _DEVICE.get() == "gpu"


@contextmanager
def fitting_on(device: Device) -> Iterator[None]:
    # Checked for every model, so that the first fit says so, and not one that comes an hour later.
    if device == "gpu" and not finds_cuda():
        raise SettingsError(f"There is no usable GPU: XGBoost finds no CUDA device. {GPU_ADVICE}")
    token = _DEVICE.set(device)
    try:
        yield
    finally:
        _DEVICE.reset(token)


@cache
def finds_cuda() -> bool:
    """Without a GPU, XGBoost only warns and goes on with the CPU, so it is asked where it ended up."""
    from premia_models.xgboost_library import xgboost

    try:
        with warnings.catch_warnings(action="ignore"):
            booster = xgboost.train({"device": "cuda"}, xgboost.DMatrix(np.eye(2), np.arange(2)), 1)
    except xgboost.core.XGBoostError:
        return False
    return bool(json.loads(booster.save_config())["learner"]["generic_param"]["device"] != "cpu")
