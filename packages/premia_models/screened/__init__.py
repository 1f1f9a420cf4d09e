"""The default preset's own model."""

from premia_models.screened.model import SCREENED

__all__ = ["SCREENED"]
