"""Scores out-of-sample forecasts: R², rank correlation and Diebold-Mariano tests."""

from premia_evaluation.comparison import compare
from premia_evaluation.evaluation import evaluate
from premia_evaluation.r2 import pooled_r2
from premia_evaluation.sorting import deciles

__all__ = ["compare", "deciles", "evaluate", "pooled_r2"]
