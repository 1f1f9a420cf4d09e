"""Describes one clustering, of a study's stocks or of any table's rows."""

from premia_report.clusters.description import cluster_blocks
from premia_report.clusters.findings import agreement, verdict
from premia_report.clusters.maps import map_blocks
from premia_report.clusters.page import render_clusters
from premia_report.clusters.view import ClusterView

__all__ = ["ClusterView", "agreement", "cluster_blocks", "map_blocks", "render_clusters", "verdict"]
