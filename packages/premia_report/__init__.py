"""HTML pages that open offline.

`study`, `classification` and `clusters` say what is on each page. The modules beside them lay out any page, and
`paper` writes the same blocks as LaTeX.
"""

from premia_report.page import render_page
from premia_report.study.content import ReportContent
from premia_report.study.page import render_report

__all__ = ["ReportContent", "render_page", "render_report"]
