"""Rows that share a key, in one file or several: copies collapse, and contradictions are refused."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import InputError
from premia_sources.containers.table import LINE

REPEATED = "repeats another row"
# Copies may have passed through single precision, or through CRSP's six decimals.
_RELATIVE_TOLERANCE = 1e-6
_RETURN_TOLERANCE = 1e-6
_HASH_BITS = 23
_POSITION = "POSITION"


def collapse_repeats(
    blocks: list[pl.DataFrame], keys: Sequence[str], accounting: RowAccounting, compared: Sequence[str] | None = None
) -> None:
    """Leaves one row a key in `blocks`, and accounts for the others."""
    for name, rows in drop_repeats(blocks, keys, compared).items():
        accounting.drop(name, REPEATED, rows)


def stacked(blocks: Sequence[pl.DataFrame], first: Sequence[str]) -> pl.DataFrame:
    """One table over the blocks' own memory, its columns in an order that no file's layout affects."""
    rows = pl.concat(blocks, how="diagonal", rechunk=False)
    return pl.DataFrame([rows[name] for name in (*first, *sorted(set(rows.columns) - {LINE, *first}))])


def drop_repeats(
    blocks: list[pl.DataFrame], keys: Sequence[str], compared: Sequence[str] | None = None
) -> Counter[str]:
    """Works in place, a block at a time, so the table is never copied whole. Returns each input's loss.

    Copies must agree on `compared`: by default, on every column that all blocks have.
    """
    positions = _positions_sharing_a_hash(blocks, keys)
    if not len(positions):
        return Counter()
    if compared is None:
        compared = sorted(set.intersection(*(set(block.columns) for block in blocks)) - {LINE, "input", *keys})
    starts = np.cumsum([0, *(block.height for block in blocks)])
    suspects = pl.concat(
        [block[local] for block, local in zip(blocks, _by_block(positions, starts), strict=True)],
        how="diagonal",
    ).with_columns(pl.Series(_POSITION, positions))
    # The fullest copy stays. Ties are broken by content, so the order of rows and files has no say.
    undecided = sorted(set(suspects.columns) - {LINE, _POSITION, "input", *keys, *compared})
    emptiness = pl.sum_horizontal(pl.all().is_null())
    suspects = suspects.sort(*keys, emptiness, "input", *undecided, *compared, LINE)
    is_copy = suspects.select(~pl.struct(keys).is_first_distinct()).to_series()
    _check_agreement(suspects, is_copy, keys, compared)
    copies = suspects.select(_POSITION, "input").filter(is_copy)
    for place, local in enumerate(_by_block(np.sort(copies[_POSITION].to_numpy()), starts)):
        if len(local):
            blocks[place] = _without(blocks[place], local)
    return Counter(dict(copies["input"].value_counts().rows()))


def _positions_sharing_a_hash(blocks: Sequence[pl.DataFrame], keys: Sequence[str]) -> np.ndarray:
    """Sorting eight bytes a row is several times lighter than grouping by the keys themselves."""

    def hashes(block: pl.DataFrame) -> np.ndarray:
        return pl.DataFrame([block[key] for key in keys]).hash_rows().to_numpy()

    ordered, start = np.empty(sum(block.height for block in blocks), np.uint64), 0
    for block in blocks:
        ordered[start : start + block.height] = hashes(block)
        start += block.height
    ordered.sort()
    shared = ordered[1:][ordered[1:] == ordered[:-1]]
    del ordered
    if not len(shared):
        return np.empty(0, np.int64)
    # Comparing only the hashes' first bits lets in a few innocent rows, which the keys clear later.
    is_shared = np.zeros(2**_HASH_BITS, np.bool_)
    is_shared[shared >> (64 - _HASH_BITS)] = True
    return np.flatnonzero(np.concatenate([is_shared[hashes(block) >> (64 - _HASH_BITS)] for block in blocks]))


def _by_block(positions: np.ndarray, starts: np.ndarray) -> list[np.ndarray]:
    parts = np.split(positions, np.searchsorted(positions, starts[1:-1]))
    return [part - start for part, start in zip(parts, starts, strict=False)]


def _without(block: pl.DataFrame, positions: np.ndarray) -> pl.DataFrame:
    # A block has one input, whose column it shares with the file's other blocks; a slice keeps it shared.
    kept = block.drop("input")[np.delete(np.arange(block.height), positions)]
    return kept.hstack([block["input"].head(kept.height)]).select(block.columns)


def _check_agreement(rows: pl.DataFrame, is_copy: pl.Series, keys: Sequence[str], compared: Sequence[str]) -> None:
    for column in compared:
        value, above = pl.col(column), pl.col(column).shift()
        agrees = value.eq_missing(above)
        if rows.schema[column].is_float():
            slack = _RETURN_TOLERANCE if column == "ret" else 0.0
            agrees |= value.is_close(above, rel_tol=_RELATIVE_TOLERANCE, abs_tol=slack).fill_null(False)
        if len(clashes := (is_copy & ~rows.select(agrees).to_series()).arg_true()):
            pair = rows.slice(clashes[0] - 1, 2).sort("input", LINE).rows(named=True)
            raise _disagreement(pair, keys, column)


def _disagreement(pair: Sequence[dict[str, Any]], keys: Sequence[str], column: str) -> InputError:
    first, second = pair
    subject = ", ".join(f"{key} {first[key]:%Y-%m}" if key == "month" else f"{key} {first[key]}" for key in keys)
    values = " and ".join("missing" if row[column] is None else _short(row[column]) for row in pair)
    in_one_monthly_file = first["input"] == second["input"] and "month" in keys
    return InputError(
        f"{first['input']} (row {first[LINE]}) and {second['input']} (row {second[LINE]}) disagree about "
        f"{subject}: {column} is {values}. Remove one of the rows"
        + (", or if this is a daily file, use the monthly one." if in_one_monthly_file else ".")
    )


def _short(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, float) else str(value)
