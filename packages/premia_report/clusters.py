"""Describes one clustering, of a study's stocks or of any table's rows, in sentences, tables and maps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from premia_report.blocks import Block, Column, Figure, KeyFigure, Paragraph, Sentences, Subplot, Table, Verdict
from premia_report.charts.clusters import GROUP_COLOURS, gap_curve, map_of_groups, map_of_values
from premia_report.charts.heat_map import HeatMap
from premia_report.columns import names, numbers
from premia_report.formatting import counted, decimal, percent
from premia_report.page import render_page
from premia_schemas.cluster_settings import MAP_TITLES
from premia_schemas.records import ClusteringRecord

CLEARLY = 3
_DEGREES = ((0.7, "closely follow"), (0.3, "partly follow"), (0.05, "loosely follow"), (-1, "barely follow"))
VARIABLES_CHARTED = 12
LABELS_TABULATED = 100
TRAITS, NOTABLE_STANDING = 3, 0.3


@dataclass(frozen=True)
class ClusterView:
    tables: Mapping[str, pl.DataFrame]
    """members (name, cluster, label, perhaps forecast), gap, summary, profiles, cross and maps (map, row, x, y)."""
    record: ClusteringRecord
    noun: str
    """What a row is."""
    label: str
    """What the labels are."""
    k_setting: str
    max_k_setting: str
    directions: tuple[str, str] = ("low", "high")
    """The words for a variable that stands below and above the mean."""

    @property
    def commonest_labels(self) -> list[str]:
        """Every label, the commonest first."""
        totals = self.tables["cross"].group_by("label").agg(pl.col("rows").sum())
        return totals.sort("rows", "label", descending=[True, False])["label"].cast(pl.String).to_list()

    @property
    def sample_note(self) -> str:
        sample, rows = self.record.sample, self.record.rows
        return f" On a seeded sample of {sample:,} of the {counted(rows, self.noun)}." if sample < rows else ""


def render_clusters(title: str, view: ClusterView, findings: Sequence[str], notes: Sequence[str]) -> str:
    record, maps = view.record, list(map_blocks(view))
    figures = [
        KeyFigure("Clusters", str(record.k), "as asked" if record.chosen_by == "user" else "by the gap statistic")
    ]
    if record.k > 1:
        figures.append(KeyFigure("Variance explained", percent(record.explained), "by the clusters"))
    if record.adjusted_rand is not None:
        figures.append(
            KeyFigure("Adjusted Rand index", decimal(record.adjusted_rand), f"against {view.label}; 0 is chance")
        )
    opening, _, grounds = findings[0].partition(". ")
    sections: dict[str, list[Block]] = {
        "Findings": [
            Verdict(f"{opening.removesuffix('.')}.", grounds, figures),
            *maps[:1],
            Sentences("findings", findings[1:]),
            Sentences("caveats", notes),
        ],
        "Clusters": list(cluster_blocks(view)),
        "More maps": maps[1:],
    }
    summary = {"Rows": f"{record.rows:,}", "Variables": f"{record.variables:,}"}
    return render_page(title, summary, sections, subject="which rows are alike")


def verdict(view: ClusterView) -> str:
    record, rows = view.record, counted(view.record.rows, view.noun)
    if record.k == 1:
        if record.chosen_by == "user":
            return f"The {rows} are kept as one cluster, as asked."
        advice = _higher_peak(view) or f"To split them anyway, set {view.k_setting}."
        return (
            f"The {rows} form one cloud. Splitting them in two gains no more than it would in uniform noise. {advice}"
        )
    opening = {
        "gap": f"The gap statistic finds {record.k} clusters among the {rows}.",
        "user": f"The {rows} are split into {record.k} clusters, as asked.",
        "limit": f"The gap statistic still rises at {record.k} clusters, the most tried, so the {rows} are split "
        f"into that many. There may be more (see {view.max_k_setting}), or no natural number.",
    }[record.chosen_by]
    return f"{opening} The clusters account for {percent(record.explained)} of the variance."


def _higher_peak(view: ClusterView) -> str | None:
    """The rule stops at the first level step, which evenly spaced clusters can make early."""
    gap = view.tables["gap"]
    k, peak, error = gap.select("k", "gap", "s").row(gap["gap"].arg_max() or 0)
    if peak - CLEARLY * error > gap["gap"][0]:
        return f"Yet the gap is clearly higher at {k} clusters, so there may be finer groups: set {view.k_setting}."
    return None


def agreement(view: ClusterView) -> str | None:
    if (index := view.record.adjusted_rand) is None:
        return None
    degree = next(word for least, word in _DEGREES if index >= least)
    return (
        f"The clusters {degree} {view.label}: the adjusted Rand index is {decimal(index)}, "
        "where 1 is the same grouping and 0 is chance."
    )


def cluster_blocks(view: ClusterView) -> Iterator[Block]:
    if view.record.k > 1:
        yield _summary(view)
        yield _profiles(view.tables["profiles"])
    caption = "The choice is the first k whose gap comes within a whisker, one standard error, of the next k's."
    curve = gap_curve(view.tables["gap"], 300 if view.record.k > 1 else 160)
    yield Figure("The gap statistic", [Subplot(curve)], caption + view.sample_note, half_width=view.record.k > 1)
    if view.record.adjusted_rand is not None:
        yield _cross_table(view)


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
    if view.record.adjusted_rand is not None:
        pairs = summary.select("label", "label_share").rows()
        cells = ["" if label is None else f"{label} ({percent(share)})" for label, share in pairs]
        columns.append(Column(f"Commonest {view.label}", cells, "text"))
    if "forecast" in summary:
        columns.append(numbers("Mean forecast, %", 100 * summary["forecast"]))
    return Table("The clusters", columns)


def _profiles(profiles: pl.DataFrame) -> Figure:
    spread = profiles.group_by("variable").agg(pl.col("standing").abs().mean())
    shown = spread.sort("standing", "variable", descending=[True, False])["variable"][:VARIABLES_CHARTED].to_list()
    cells = profiles.select(row="variable", column="cluster", value="standing")
    chart = HeatMap(cells, shown, "Variable", limit=2, places=1)
    caption = "Each cluster's mean less that of all, in standard deviations of a typical variable."
    if len(shown) < len(spread):
        caption += f" These {len(shown)} of the {len(spread)} variables differ most."
    return Figure("Profiles by cluster", [Subplot(chart)], caption, half_width=True)


def _cross_table(view: ClusterView) -> Table:
    cross, labels = view.tables["cross"], view.commonest_labels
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


def map_blocks(view: ClusterView) -> Iterator[Block]:
    members, noun = view.tables["members"], view.noun.capitalize()
    for (name,), places in view.tables["maps"].group_by("map", maintain_order=True):
        points, panels = places.select("x", "y").hstack(members[places["row"]]), []
        labels = view.commonest_labels
        if view.record.k > 1 or not labels:
            clusters = [str(number) for number in view.tables["summary"]["cluster"]]
            coloured = points.select("x", "y", "name", value=pl.col("cluster").cast(pl.String))
            panels.append(Subplot(map_of_groups(coloured, clusters, (noun, "Cluster")), "By cluster"))
        if labels:
            coloured = points.select("x", "y", "name", value=pl.col("label").cast(pl.String))
            panels.append(Subplot(map_of_groups(coloured, labels, (noun, view.label)), f"By {view.label}"))
        if "forecast" in points and points["forecast"].n_unique() > 1:
            coloured = points.select("x", "y", "name", value=100 * pl.col("forecast"))
            panels.append(Subplot(map_of_values(coloured, (noun, "Forecast, %")), "By forecast, %"))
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
