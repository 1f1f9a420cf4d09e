"""A simulated stock market with known expected returns, written in the data vendors' layouts."""

from premia_simulate.files import simulate_market
from premia_simulate.planted import PLANTED_PREMIA, UNPRICED_CHARACTERISTIC, Premium
from premia_simulate.shape import SIZES, MarketShape

__all__ = ["PLANTED_PREMIA", "SIZES", "UNPRICED_CHARACTERISTIC", "MarketShape", "Premium", "simulate_market"]
