"""Serving the Dagster UI."""
