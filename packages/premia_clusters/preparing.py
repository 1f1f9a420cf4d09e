"""Turns a user's table into rows to cluster."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from premia_clusters.clustering import FEWEST_ROWS, Rows
from premia_features.scaling import scaled_ranks
from premia_schemas.cluster_settings import TableScale
from premia_schemas.errors import InputError
from premia_sources.any_table import AnyTable, fit_encoding
from premia_sources.any_table.owners import possible_owners
from premia_sources.column_names import bare_name

MOST_VARIABLES = 1000
LARGEST_VALUE = 1e30
# A few far rows would take clusters for themselves, and stretch the gap statistic's box until it saw no others.
TRIM, FURTHEST = 0.01, 4


@dataclass(frozen=True)
class Prepared:
    rows: Rows
    described: pl.Series
    """Whether each row has any value. One without is given the medians, and says nothing of its label."""
    owner: str | None
    """The column that names the rows, if there is one."""
    notes: list[str]


def prepare(table: AnyTable, scale: TableScale, *, use_text: bool, owner: str | None) -> Prepared:
    """Text is best left out: a column of categories splits any table into just those categories."""
    if table.height < FEWEST_ROWS:
        raise InputError(f"{table.name} needs {FEWEST_ROWS} rows or more to be clustered, and has {table.height}.")
    for column in table.numbers:
        if len(beyond := (column.abs() > LARGEST_VALUE).arg_true()):
            raise table.error_at(column.name, beyond[0], f"beyond ±{LARGEST_VALUE:g}. Empty the cell, or rescale it.")
    text = use_text or table.numbers.is_empty()
    encoding = fit_encoding(table, text=text)
    if len(encoding.names) > MOST_VARIABLES:
        raise InputError(
            f"{table.name} gives {len(encoding.names):,} variables, and the limit is {MOST_VARIABLES:,}. "
            "Choose some with --columns."
        )
    unscaled = encoding.matrix(table, standardise=False).astype(np.float64)
    points = unscaled.copy()
    if scale == "standard":
        points[:] = fit_encoding(table, text=text, trim=TRIM).matrix(table).clip(-FURTHEST, FURTHEST)
    elif scale == "rank":
        for place, name in enumerate(encoding.scales):
            # Dense ranks first, since large values can differ by less than float32 can hold.
            order = table.numbers[name].rank("dense").cast(pl.Float32).to_numpy()
            points[:, place] = scaled_ranks(order[None])[0]
    used = [*(table.numbers[name] for name in encoding.scales), *(table.texts[name] for name in encoding.categories)]
    described = pl.select(pl.any_horizontal(column.is_not_null() for column in used)).to_series()
    notes = [*table.notes, *encoding.notes]
    if table.texts.width and not text:
        notes.append("To cluster on a text column too, name it with the others in --columns.")
    if blank := int((~described).sum()):
        notes.append(f"Rows with no value at all ({blank:,}) go to the cluster of the medians, and get no label.")
    owner = _likeliest_owner(table) if owner is None else _spelled(owner, table.ids)
    places = pl.select(pl.lit(f"{table.lines.name} ") + table.lines.cast(pl.String)).to_series()
    names = places if owner is None else table.ids[owner].cast(pl.String).fill_null(places)
    labels = pl.repeat(None, table.height, dtype=pl.String, eager=True) if table.label is None else table.label
    return Prepared(Rows(points, encoding.names, names, labels, unscaled), described, owner, notes)


def _spelled(name: str, ids: pl.DataFrame) -> str:
    return name if name in ids else next(found for found in ids.columns if bare_name(found) == bare_name(name))


def _likeliest_owner(table: AnyTable) -> str | None:
    owners = possible_owners(table)
    return max(owners, key=lambda column: column.n_unique()).name if owners else None
