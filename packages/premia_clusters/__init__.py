"""Which rows are alike: k-means, the gap statistic and maps."""
