"""Describes the classifiers of a yes/no event."""

from premia_report.classification.page import render_classification

__all__ = ["render_classification"]
