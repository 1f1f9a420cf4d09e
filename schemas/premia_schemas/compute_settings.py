"""Where fits run."""

from typing import Literal

from premia_schemas.section import Section

Device = Literal["cpu", "gpu"]


class ComputeSettings(Section):
    """Where models are fitted. Changing it refits nothing."""

    cluster: str = ""
    """A dask scheduler's address, such as "tcp://head:8786", on a trusted network. Empty fits on this computer."""
    device: Device = "cpu"
    """With "gpu", forests, boosting and networks are fitted on an NVIDIA GPU."""
