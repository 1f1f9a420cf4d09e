"""The page that `premia cluster` writes."""

from collections.abc import Sequence

from premia_report.blocks import Block, Sentences
from premia_report.clusters.description import cluster_blocks
from premia_report.clusters.maps import map_blocks
from premia_report.clusters.view import ClusterView
from premia_report.page import render_page


def render_clusters(title: str, view: ClusterView, findings: Sequence[str], notes: Sequence[str]) -> str:
    summary = {
        "Rows": f"{view.record.rows:,}",
        "Variables": f"{view.record.variables:,}",
        "Clusters": str(view.record.k),
    }
    sections: dict[str, list[Block]] = {
        "Findings": [Sentences("findings", findings), Sentences("caveats", notes)],
        "Clusters": list(cluster_blocks(view)),
        "Maps": list(map_blocks(view)),
    }
    return render_page(title, summary, sections, subject="which rows are alike")
