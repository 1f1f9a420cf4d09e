"""Scores out-of-sample forecasts: R², rank correlation and Diebold-Mariano tests."""

from premia_evaluation.comparison import compare
from premia_evaluation.evaluation import evaluate

__all__ = ["compare", "evaluate"]
