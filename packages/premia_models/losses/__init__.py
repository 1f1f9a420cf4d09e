"""Alternatives to plain squared error, for returns with fat tails and common moves."""
