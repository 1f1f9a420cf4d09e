"""One module a section, each a function from a study to blocks."""

from collections.abc import Callable, Iterator

from premia_report.blocks import Block
from premia_report.study.content import ReportContent
from premia_report.study.sections.accuracy import accuracy
from premia_report.study.sections.clusters import clusters
from premia_report.study.sections.complexity import complexity
from premia_report.study.sections.data import data
from premia_report.study.sections.diebold_mariano import diebold_mariano
from premia_report.study.sections.ensembles import ensembles
from premia_report.study.sections.explanations import explanations
from premia_report.study.sections.findings import findings
from premia_report.study.sections.models import models
from premia_report.study.sections.portfolios import portfolios
from premia_report.study.sections.provenance import provenance
from premia_report.study.sections.published import published

SECTIONS: dict[str, Callable[[ReportContent], Iterator[Block]]] = {
    "Findings": findings,
    "Models": models,
    "Data": data,
    "Accuracy": accuracy,
    "Diebold-Mariano": diebold_mariano,
    "Complexity": complexity,
    "Ensembles": ensembles,
    "Portfolios": portfolios,
    "Published": published,
    "Explanations": explanations,
    "Clusters": clusters,
    "Provenance": provenance,
}
