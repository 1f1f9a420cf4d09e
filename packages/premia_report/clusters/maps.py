"""The rows on a plane, coloured by cluster, label and forecast."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Figure, Paragraph, Subplot
from premia_report.charts.clusters import GROUP_COLOURS, map_of_groups, map_of_values
from premia_report.clusters.view import ClusterView
from premia_report.formatting import percent
from premia_schemas.cluster_settings import MAP_TITLES


def map_blocks(view: ClusterView) -> Iterator[Block]:
    members, noun = view.tables["members"], view.noun.capitalize()
    for (name,), places in view.tables["maps"].group_by("map", maintain_order=True):
        points, panels = places.select("x", "y").hstack(members[places["row"]]), []
        labels = view.commonest_labels
        if view.record.k > 1 or not labels:
            clusters = [str(number) for number in view.tables["summary"]["cluster"]]
            own = points.select("x", "y", "name", value=pl.col("cluster").cast(pl.String))
            panels.append(Subplot(map_of_groups(own, clusters, (noun, "Cluster")), "By cluster"))
        if labels:
            own = points.select("x", "y", "name", value=pl.col("label").cast(pl.String))
            panels.append(Subplot(map_of_groups(own, labels, (noun, view.label)), f"By {view.label}"))
        if "forecast" in points and points["forecast"].n_unique() > 1:
            own = points.select("x", "y", "name", value=100 * pl.col("forecast"))
            panels.append(Subplot(map_of_values(own, (noun, "Forecast, %")), "By forecast, %"))
        caption = (
            f"The two axes hold {percent(view.record.pca_share)} of the variance."
            if name == "pca"
            else "It keeps neighbours together. The sizes of groups and the gaps between them mean little."
        )
        if max(len(labels), view.record.k) > len(GROUP_COLOURS) or (labels and points["label"].has_nulls()):
            caption += f" Grey marks the unlabelled, and any group beyond the {len(GROUP_COLOURS)} largest."
        yield Figure(f"{MAP_TITLES[name]} map", panels, caption + view.sample_note)
    if view.record.maps_skipped:
        yield Paragraph(f"There are too few {view.noun}s for t-SNE or UMAP.")
