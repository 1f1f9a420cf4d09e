"""A table's label as 1, 0 or missing."""

from dataclasses import dataclass

import polars as pl

from premia_models.classifiers.folds import FEWEST_EVENTS
from premia_schemas.arrays import Doubles
from premia_schemas.errors import InputError
from premia_sources.any_table import AnyTable
from premia_sources.cells.codes import FLAGS, plain_code
from premia_sources.messages import listing

_FLAGS = FLAGS | {"-1": False, "+1": True}


@dataclass(frozen=True)
class Event:
    labels: Doubles
    name: str
    """The label's value that counts as yes."""
    notes: list[str]


def find_event(table: AnyTable, positive: object | None) -> Event:
    """`positive` against all other values. Without it the label must be yes or no, or have two values."""
    assert table.label is not None
    column, words, notes = table.label.name, table.label.str.to_lowercase(), []
    counts = words.drop_nulls().alias("word").value_counts().sort("count", "word", descending=[True, False])
    values = counts["word"].to_list()
    if not values:
        raise InputError(f"{table.name}, column {column}: no row has a label. Fill some in.")
    if positive is not None:
        events = [plain_code(str(positive)).lower()]
        if events[0] not in values:
            raise InputError(f"{table.name}, column {column}: no row is {positive}. Choose from {listing(values)}.")
    elif set(values) <= set(_FLAGS) and not {"0", "-1", "1"} <= set(values):
        events = [value for value in values if _FLAGS[value]]
    elif len(values) <= 2:
        events = values[-1:]
        notes.append(f"The event is {column} = {values[-1]}, the rarer value. --positive chooses the other.")
    else:
        raise table.error_at(
            column,
            words.index_of(values[-1]) or 0,
            f'"{values[-1][:60]}" is one of {len(values):,} values ({listing(values, 5)}), and a label has two. '
            "Correct it, or name the value that is the event with --positive.",
        )
    labels = words.is_in(events).cast(pl.Float64).to_numpy()
    yes, no = int((labels == 1).sum()), int((labels == 0).sum())
    if not (yes and no):
        raise InputError(
            f"{table.name}, column {column}: every label is {listing(values)}, so there is nothing to tell apart. "
            "Label rows of the other class too. An empty cell means unknown, not no."
        )
    if min(yes, no) < FEWEST_EVENTS:
        raise InputError(
            f"{table.name}, column {column}: {yes:,} rows are events and {no:,} are not. "
            f"At least {FEWEST_EVENTS} of each are needed. Add labelled rows."
        )
    return Event(labels, " or ".join(events), notes)
