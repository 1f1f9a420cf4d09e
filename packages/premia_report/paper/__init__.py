"""Tables as LaTeX and figures as files, for a paper."""

from premia_report.paper.figures import figure_svg
from premia_report.paper.files import paper_files
from premia_report.paper.frames import as_in_a_paper, frame_as_latex

__all__ = ["as_in_a_paper", "figure_svg", "frame_as_latex", "paper_files"]
