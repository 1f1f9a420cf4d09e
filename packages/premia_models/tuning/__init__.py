"""Chooses among a model's settings by their validation error."""
