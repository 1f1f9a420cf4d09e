"""What sets each cluster apart, and why there are that many."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Column, Figure, Subplot, Table
from premia_report.charts.clusters import gap_curve
from premia_report.charts.heat_map import heat_map
from premia_report.clusters.view import ClusterView
from premia_report.columns import names, numbers
from premia_report.formatting import decimals, percent

VARIABLES_CHARTED = 12
LABELS_TABULATED = 100
TRAITS, NOTABLE_STANDING = 3, 0.3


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
