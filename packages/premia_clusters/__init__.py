"""Which rows are alike: k-means with the gap statistic, profiles and maps. It describes, and never forecasts."""

from premia_clusters.clustering import Clustered, Rows, find_clusters, sample_rows

__all__ = ["Clustered", "Rows", "find_clusters", "sample_rows"]
