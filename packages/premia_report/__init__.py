"""HTML pages that open offline.

`study`, `signal`, `sweep`, `classification` and `clusters` say what is on each page. The modules beside them lay out
any page, and `paper` writes the same blocks as LaTeX.
"""

from typing import Any


def __getattr__(name: str) -> Any:
    # Imported on first use, since the charts take a second to load and writing a table needs none.
    if name == "render_page":
        from premia_report.page import render_page

        return render_page
    raise AttributeError(f"module 'premia_report' has no attribute {name!r}")
