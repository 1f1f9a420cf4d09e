"""Whether the fit under way is on the CPU or the GPU. What it stores is the same kind of file either way."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from premia_schemas.compute_settings import Device
from premia_schemas.errors import SettingsError

GPU_ADVICE = "Install premia with its `gpu` extra on Linux with an NVIDIA GPU, or use the device `cpu`."
_DEVICE: ContextVar[Device] = ContextVar("device", default="cpu")


def on_gpu() -> bool:
    return _DEVICE.get() == "gpu"


@contextmanager
def fitting_on(device: Device) -> Iterator[None]:
    # Checked for every model, so that the first fit says so, and not one that comes an hour later.
    if device == "gpu" and not _cuda_works():
        raise SettingsError(f"There is no usable GPU: XGBoost finds no CUDA device. {GPU_ADVICE}")
    token = _DEVICE.set(device)
    try:
        yield
    finally:
        _DEVICE.reset(token)


@cache
def _cuda_works() -> bool:
    from premia_models.trees.booster import finds_cuda

    return finds_cuda()
