"""The blocks that describe one clustering, of a study's stocks or of any table's rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from premia_report.blocks import Block, Column, Figure, Panel, Paragraph, Table
from premia_report.charts.clusters import GROUP_COLOURS, gap_curve, map_of_groups, map_of_values
from premia_report.charts.heat_map import heat_map
from premia_report.columns import names, numbers
from premia_report.wording import counted, decimal, decimals, percent
from premia_schemas.cluster_settings import MAP_TITLES

VARIABLES_CHARTED = 12
LABELS_TABULATED = 100
CLEARLY = 3
TRAITS, NOTABLE_STANDING = 3, 0.3


@dataclass(frozen=True)
class ClusterView:
    tables: Mapping[str, pl.DataFrame]
    """members (name, cluster, label, perhaps forecast), gap, summary, profiles, cross and maps (map, row, x, y)."""
    facts: Mapping[str, Any]
    noun: str
    """What a row is."""
    label: str
    """What the labels are."""
    k_setting: str
    max_k_setting: str
    directions: tuple[str, str] = ("low", "high")
    """The words for a variable that stands below and above the mean."""


def verdict(view: ClusterView) -> str:
    facts, rows = view.facts, counted(view.facts["rows"], view.noun)
    if facts["k"] == 1:
        if facts["chosen_by"] == "user":
            return f"The {rows} are kept as one cluster, as asked."
        return f"The {rows} form one cloud: splitting them in two gains no more than it would in uniform noise. " + (
            _higher_peak(view) or f"To split them anyway, set {view.k_setting}."
        )
    opening = {
        "gap": f"The gap statistic finds {facts['k']} clusters among the {rows}.",
        "user": f"The {rows} are split into {facts['k']} clusters, as asked.",
        "limit": f"The gap statistic still rises at {facts['k']} clusters, the most tried, so the {rows} are split "
        f"into that many. There may be more (see {view.max_k_setting}), or no natural number.",
    }[facts["chosen_by"]]
    return f"{opening} The clusters account for {percent(facts['explained'])} of the variance."


def _higher_peak(view: ClusterView) -> str | None:
    """The rule stops at the first level step, which evenly spaced clusters can make early."""
    gap = view.tables["gap"]
    k, peak, error = gap.select("k", "gap", "s").row(gap["gap"].arg_max() or 0)
    if peak - CLEARLY * error > gap["gap"][0]:
        return f"Yet the gap is clearly higher at {k} clusters, so there may be finer groups: set {view.k_setting}."
    return None


def agreement(view: ClusterView) -> str | None:
    if (index := view.facts["adjusted_rand"]) is None:
        return None
    degree = next(word for least, word in _DEGREES if index >= least)
    return (
        f"The clusters {degree} {view.label}: the adjusted Rand index is {decimal(index)}, "
        "where 1 is the same grouping and 0 is chance."
    )


_DEGREES = ((0.7, "closely follow"), (0.3, "partly follow"), (0.05, "loosely follow"), (-1, "barely follow"))


def cluster_blocks(view: ClusterView) -> Iterator[Block]:
    if view.facts["k"] > 1:
        yield _summary(view)
        yield _profiles(view.tables["profiles"])
    caption = "The choice is the first k whose gap comes within a whisker, one standard error, of the next k's."
    curve = gap_curve(view.tables["gap"], 300 if view.facts["k"] > 1 else 160)
    yield Figure("The gap statistic", [Panel(curve)], caption + _sample_note(view), half_width=view.facts["k"] > 1)
    if view.facts["adjusted_rand"] is not None:
        yield _cross_table(view)


def map_blocks(view: ClusterView) -> Iterator[Block]:
    members, noun = view.tables["members"], view.noun.capitalize()
    for (name,), places in view.tables["maps"].group_by("map", maintain_order=True):
        points, panels = places.select("x", "y").hstack(members[places["row"]]), []
        labels = _commonest(view.tables["cross"])
        if view.facts["k"] > 1 or not labels:
            clusters = [str(number) for number in view.tables["summary"]["cluster"]]
            own = points.select("x", "y", "name", value=pl.col("cluster").cast(pl.String))
            panels.append(Panel(map_of_groups(own, clusters, (noun, "Cluster")), "By cluster"))
        if labels:
            own = points.select("x", "y", "name", value=pl.col("label").cast(pl.String))
            panels.append(Panel(map_of_groups(own, labels, (noun, view.label)), f"By {view.label}"))
        if "forecast" in points and points["forecast"].n_unique() > 1:
            own = points.select("x", "y", "name", value=100 * pl.col("forecast"))
            panels.append(Panel(map_of_values(own, (noun, "Forecast, %")), "By forecast, %"))
        caption = (
            f"The two axes hold {percent(view.facts['pca_share'])} of the variance."
            if name == "pca"
            else "It keeps neighbours together. The sizes of groups and the gaps between them mean little."
        )
        if max(len(labels), view.facts["k"]) > len(GROUP_COLOURS) or (labels and points["label"].has_nulls()):
            caption += f" Grey marks the unlabelled, and any group beyond the {len(GROUP_COLOURS)} largest."
        yield Figure(f"{MAP_TITLES[name]} map", panels, caption + _sample_note(view))
    if view.facts["maps_skipped"]:
        yield Paragraph(f"There are too few {view.noun}s for t-SNE or UMAP.")


def _sample_note(view: ClusterView) -> str:
    sample, rows = view.facts["sample"], view.facts["rows"]
    return f" On a seeded sample of {sample:,} of the {counted(rows, view.noun)}." if sample < rows else ""


def _commonest(cross: pl.DataFrame) -> list[str]:
    totals = cross.group_by("label").agg(pl.col("rows").sum()).sort("rows", "label", descending=[True, False])
    return totals["label"].cast(pl.String).to_list()


def _summary(view: ClusterView) -> Table:
    summary, standing = view.tables["summary"], pl.col("standing")
    notable = view.tables["profiles"].filter(standing.abs() >= NOTABLE_STANDING).sort(-standing.abs(), "variable")
    traits = [
        ", ".join(
            f"{view.directions[value > 0]} {name}"
            for name, value in notable.filter(cluster=number).select("variable", standing).head(TRAITS).rows()
        )
        for number in summary["cluster"]
    ]
    columns = [
        names("Cluster", summary["cluster"]),
        numbers(f"{view.noun.capitalize()}s", summary["rows"], 0),
        Column("Stands out by", [text or "nothing" for text in traits], "text"),
        Column("Nearest its centre", summary["examples"].to_list(), "text"),
    ]
    if view.facts["adjusted_rand"] is not None:
        pairs = summary.select("label", "label_share").rows()
        cells = ["" if label is None else f"{label} ({percent(share)})" for label, share in pairs]
        columns.append(Column(f"Commonest {view.label}", cells, "text"))
    if "forecast" in summary:
        columns.append(numbers("Mean forecast, %", 100 * summary["forecast"]))
    return Table("The clusters", columns)


def _profiles(profiles: pl.DataFrame) -> Figure:
    spread = profiles.group_by("variable").agg(pl.col("standing").abs().mean())
    shown = spread.sort("standing", "variable", descending=[True, False])["variable"][:VARIABLES_CHARTED].to_list()
    cells = profiles.filter(pl.col("variable").is_in(shown)).select(
        row="variable", column=pl.col("cluster").cast(pl.String), value="standing"
    )
    chart = heat_map(
        cells.with_columns(label=pl.Series(decimals(cells["value"], 1))),
        shown,
        cells["column"].unique(maintain_order=True).to_list(),
        titles=("Variable", "Cluster", "Standing"),
        limit=2,
        every_column_named=False,
    )
    caption = "Each cluster's mean less that of all, in standard deviations of a typical variable."
    if len(shown) < len(spread):
        caption += f" These {len(shown)} of the {len(spread)} variables differ most."
    return Figure("Profiles by cluster", [Panel(chart)], caption, half_width=True)


def _cross_table(view: ClusterView) -> Table:
    cross, labels = view.tables["cross"], _commonest(view.tables["cross"])
    counts = {(cluster, str(label)): rows for cluster, label, rows in cross.select("cluster", "label", "rows").rows()}
    shown = labels[:LABELS_TABULATED]
    columns = [
        numbers(str(cluster), pl.Series([counts.get((cluster, label), 0) for label in shown]), 0)
        for cluster in view.tables["summary"]["cluster"]
    ]
    caption = "Each column is a cluster."
    if len(shown) < len(labels):
        caption += f" The rows are the {len(shown)} commonest of {len(labels):,}."
    title = f"{view.noun.capitalize()}s by {view.label} and cluster"
    return Table(title, [Column(view.label, shown, "text"), *columns], caption, for_reference=len(shown) > 10)
