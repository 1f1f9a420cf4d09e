"""Makes fits in other processes: on this computer's other cores, or on a dask cluster over a shared folder."""

from premia_schemas.errors import PremiaError


class ClusterError(PremiaError):
    """The scheduler or a worker cannot be used."""
