"""Not built yet."""

from premia_schemas.section import Section


class ComputeSettings(Section):
    """Not built yet."""
