"""Forecasting models behind one contract, and the walk-forward that tunes them."""
