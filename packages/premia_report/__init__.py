"""A study's results as one HTML page that opens offline."""

from premia_report.content import ReportContent
from premia_report.page import render_page, render_report

__all__ = ["ReportContent", "render_page", "render_report"]
