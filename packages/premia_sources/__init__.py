"""Reads users' files into tidy tables, and accounts for every row."""

from premia_sources.reading import read_inputs

__all__ = ["read_inputs"]
