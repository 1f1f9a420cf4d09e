"""Clusters any table, maps it and fills its missing labels, without a study."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import polars as pl
from pydantic import ValidationError

from premia_clusters import find_clusters
from premia_clusters.labelling import FilledLabels, fill_labels
from premia_clusters.preparing import prepare
from premia_features.industry_fill.neighbours import NeighbourVote
from premia_report.clusters import ClusterView, agreement, render_clusters, verdict
from premia_report.formatting import counted, percent
from premia_schemas.cluster_settings import TableClusterSettings
from premia_schemas.errors import SettingsError
from premia_sources.any_table import AnyTable, TableLike, read_any_table
from premia_store.atomic import write_atomically
from premia_study.entries import as_list
from premia_study.progress import watch
from premia_study.system import absolute, explaining_os_errors

_LOPSIDED = 0.01


@dataclass(frozen=True, repr=False)
class Clusters:
    rows: pl.DataFrame
    """One for each of the table's, in order: its identifiers, cluster, distance, label and place on each map."""
    summary: pl.DataFrame
    profiles: pl.DataFrame
    cross_table: pl.DataFrame
    gap: pl.DataFrame
    k: int
    adjusted_rand: float | None
    fill_accuracy: float | None
    """The share of held-out rows whose label the vote got right."""
    findings: list[str]
    notes: list[str]
    name: str
    _view: ClusterView = field(repr=False)

    def __repr__(self) -> str:
        return "\n".join([*self.findings, *self.notes])

    def write_page(self, path: str | PathLike[str]) -> None:
        """One HTML file that opens offline."""
        with explaining_os_errors():
            write_atomically(absolute(path), render_clusters(self.name, self._view, self.findings, self.notes).encode())


def cluster(
    table: TableLike,
    label: str | None = None,
    *,
    id: str | None = None,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    progress: bool = True,
    **options: Any,
) -> Clusters:
    """Groups a table's rows by k-means and maps them. The gap statistic (Tibshirani, Walther and Hastie) chooses k.

    Args:
        table: A path, or a pandas or polars frame.
        label: A column to compare the clusters with. Its missing values are filled from each row's neighbours.
        id: The column that names each row's firm.
        columns: Only these variables.
        ignore: Columns to leave out.
        **options: `k`, `max_k`, `k_limit`, `sample`, `maps`, `scale`, `neighbours`, `votes` and `seed`.

    Example:
        >>> premia.cluster("topics.csv", "sic", id="cik")
    """
    settings = _settings(options)
    columns, ignore = None if columns is None else as_list(columns), as_list(ignore)
    with explaining_os_errors(), watch(progress) as observer:
        with observer.task("Reading the table"):
            ids = [] if id is None else [id]
            read = read_any_table(
                table, label=label, ids=ids, columns=columns, ignore=ignore, sheet=sheet, encoding=encoding
            )
            prepared = prepare(read, settings.scale, use_text=columns is not None, owner=id)
        rows, filled = prepared.rows, None
        found = find_clusters(rows, settings, settings.seed, observer.task)
        if read.label is not None:
            with observer.task("Filling labels"):
                voting = NeighbourVote(settings.neighbours, settings.votes)
                filled = fill_labels(rows.points, read.label, prepared.described, rows.names, voting, settings.seed)
    view = ClusterView(found.tables, found.record, "row", rows.labels.name, "--k", "--k-limit")
    findings, notes = [verdict(view), agreement(view)], prepared.notes
    if filled and filled.obstacle:
        notes.append(filled.obstacle)
    elif filled:
        findings.append(_fill_finding(filled, prepared.owner))
    if settings.scale == "none" and (found.tables["summary"]["share"] < _LOPSIDED).any():
        notes.append("A cluster holds under 1% of the rows. If those are just outliers, try another --scale.")
    trial = filled.trial if filled else None
    return Clusters(
        _output_rows(read, found.tables, filled),
        summary=found.tables["summary"],
        profiles=found.tables["profiles"],
        cross_table=found.tables["cross"],
        gap=found.tables["gap"],
        k=found.record.k,
        adjusted_rand=found.record.adjusted_rand,
        fill_accuracy=trial.right / trial.held_out if trial and trial.held_out else None,
        findings=list(filter(None, findings)),
        notes=notes,
        name=read.name,
        _view=view,
    )


def _settings(options: dict[str, Any]) -> TableClusterSettings:
    try:
        return TableClusterSettings(**options)
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["type"] == "extra_forbidden":
            known = ", ".join(TableClusterSettings.model_fields)
            raise SettingsError(f"There is no option {problem['loc'][0]}. Choose from {known}.") from error
        raise SettingsError(
            f"{problem['loc'][0]} cannot be {problem['input']!r}. {problem['msg'].replace('tuple', 'list')}."
        ) from error


def _fill_finding(filled: FilledLabels, owner: str | None) -> str:
    name, trial, count = filled.labels.name, filled.trial, int(filled.filled.sum())
    done = (
        f"A vote of the nearest rows filled {name} in {counted(count, 'row')}." if count else f"No {name} was filled."
    )
    if not trial.held_out:
        return f"{done} Its accuracy is unknown, since every labelled row has the same {owner}."
    together = f", each {owner}'s rows together," if owner else ","
    return (
        f"{done} On {counted(trial.held_out, 'labelled row')} held out{together} the vote was right for "
        f"{percent(trial.right / trial.held_out)}, against {percent(trial.right_by_commonest / trial.held_out)} "
        "for always answering with the commonest label."
    )


def _output_rows(read: AnyTable, tables: dict[str, pl.DataFrame], filled: FilledLabels | None) -> pl.DataFrame:
    given = [*read.ids, *([filled.labels] if filled else [])]
    made = [tables["members"]["cluster"], tables["members"]["distance"]]
    if filled:
        made += [filled.filled.alias(f"{filled.labels.name}_filled"), filled.vote_share.alias("vote_share")]
    for (name,), places in tables["maps"].group_by("map", maintain_order=True):
        for axis in "xy":
            empty = pl.repeat(None, read.height, dtype=pl.Float64, eager=True)
            made.append(empty.scatter(places["row"], places[axis]).alias(f"{name}_{axis}"))
    taken = {column.name.lower() for column in given}
    # The user's columns keep their names, even one called cluster.
    lines, *made = (
        column.alias(f"premia_{column.name}" if column.name.lower() in taken else column.name)
        for column in (read.lines, *made)
    )
    return pl.DataFrame([lines, *given, *made])
