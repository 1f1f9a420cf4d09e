"""Not built yet."""

from premia_schemas.section import Section


class ExplainSettings(Section):
    """Not built yet."""

    enabled: bool = True
    """Whether a run makes them."""
