"""Decile and long-short portfolios: what is held each month, what it earns, and how that is summed up."""

from premia_evaluation.portfolios.backtest import Backtest, backtest
from premia_evaluation.portfolios.comparison import compare_portfolios
from premia_evaluation.portfolios.formation import leg_weights

__all__ = ["Backtest", "backtest", "compare_portfolios", "leg_weights"]
