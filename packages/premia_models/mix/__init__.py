"""The default preset's model."""

from premia_models.mix.model import MIX

__all__ = ["MIX"]
