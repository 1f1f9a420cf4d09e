"""Not built yet."""

from premia_schemas.section import Section


class PortfolioSettings(Section):
    """Not built yet."""
