"""One module a section, each a function from a study to blocks."""

from collections.abc import Callable, Iterator

from premia_report.blocks import Block
from premia_report.content import ReportContent
from premia_report.sections.accuracy import accuracy
from premia_report.sections.clusters import clusters
from premia_report.sections.combinations import combinations
from premia_report.sections.complexity import complexity
from premia_report.sections.data import data
from premia_report.sections.diebold_mariano import diebold_mariano
from premia_report.sections.explanations import explanations
from premia_report.sections.findings import findings
from premia_report.sections.portfolios import portfolios
from premia_report.sections.provenance import provenance
from premia_report.sections.published import published

SECTIONS: dict[str, Callable[[ReportContent], Iterator[Block]]] = {
    "Findings": findings,
    "Data": data,
    "Accuracy": accuracy,
    "Diebold-Mariano": diebold_mariano,
    "Complexity": complexity,
    "Ensembles": combinations,
    "Portfolios": portfolios,
    "Published": published,
    "Explanations": explanations,
    "Clusters": clusters,
    "Provenance": provenance,
}
