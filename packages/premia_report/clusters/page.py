"""The page that `premia cluster` writes."""

from collections.abc import Sequence

from premia_report.blocks import Block, Sentences
from premia_report.clusters.description import cluster_blocks
from premia_report.clusters.maps import map_blocks
from premia_report.clusters.view import ClusterView
from premia_report.page import render_page


def render_clusters(title: str, view: ClusterView, findings: Sequence[str], notes: Sequence[str]) -> str:
    facts = {name.capitalize(): f"{view.facts[name]:,}" for name in ("rows", "variables")}
    sections: dict[str, list[Block]] = {
        "Findings": [Sentences("findings", findings), Sentences("caveats", notes)],
        "Clusters": list(cluster_blocks(view)),
        "Maps": list(map_blocks(view)),
    }
    return render_page(title, facts | {"Clusters": str(view.facts["k"])}, sections, subject="which rows are alike")
