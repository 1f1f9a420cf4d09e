"""Reads users' files into tidy tables, and accounts for every row."""
