"""Where fits run."""

from typing import Literal

from pydantic import Field

from premia_schemas.section import Section

Device = Literal["cpu", "gpu"]


class ComputeSettings(Section):
    """Where models are fitted. Changing it refits nothing."""

    cluster: str = ""
    """A dask scheduler's address, such as "tcp://head:8786", on a trusted network. Empty fits on this computer."""
    processes: int = Field(0, ge=0)
    """The most fits to make at once on this computer. With 0, one for every two cores. Free memory limits it too."""
    device: Device = "cpu"
    """With "gpu", forests, boosting and networks are fitted on an NVIDIA GPU."""
