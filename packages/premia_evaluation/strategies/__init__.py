"""Portfolios that could be traded: a risk model, costs, an optimiser, and what four strategies earn with them."""
