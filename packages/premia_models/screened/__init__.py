"""Flexible models on the few characteristics that pass a screen."""

from premia_models.screened.model import SCREENED

__all__ = ["SCREENED"]
