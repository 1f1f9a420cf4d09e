"""Caches the study. A step is a key, a call into `premia_study`, and a save."""
