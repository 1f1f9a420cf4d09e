"""A column of stock returns: its unit, its codes for missing, and what it cannot hold."""

from collections.abc import Sequence

import polars as pl

from premia_schemas.errors import EntryError
from premia_sources.containers.table import LINE
from premia_sources.fields import Number
from premia_sources.messages import IN_ENTRY
from premia_sources.source import Source

_CRSP_MISSING_CODES = (-44.0, -55.0, -66.0, -77.0, -88.0, -99.0)
# Stocks move by over 1% in most months, and by over 100% in fewer than one in a hundred.
_SHARE_OF_LARGE_MOVES = 0.3
_FEWEST_LARGE_MOVES = 3
_FEWEST_SMALL_MOVES = 30


def return_field(source: Source, column: str, from_crsp: bool) -> Number:
    in_percent = source.entry.return_unit == "percent"
    return Number(source.place(column), letters_are_missing=from_crsp, in_percent=in_percent)


def without_crsp_codes(name: str) -> pl.Expr:
    return pl.when(pl.col(name) >= -1).then(pl.col(name))


def positive(value: pl.Expr) -> pl.Expr:
    """Vendors write zero for a price or size that they do not have."""
    return pl.when(value > 0).then(value)


def check_unit(source: Source, column: str | None, blocks: Sequence[pl.DataFrame]) -> None:
    """Refuses a `ret` that is a hundred times too large or too small."""
    ret = pl.col("ret")
    returns = pl.concat([block["ret"] for block in blocks]).to_frame()
    is_move = (ret != 0) & ~ret.is_in(_CRSP_MISSING_CODES)
    moves, large, noticeable = returns.select(
        moves=is_move.sum(), large=(is_move & (ret.abs() > 1)).sum(), noticeable=(ret.abs() > 0.01).sum()
    ).row(0)
    where = f"{source.table.name}, column {source.table.header[source.place(column)]}" if column else source.table.name
    if large >= _FEWEST_LARGE_MOVES and large > _SHARE_OF_LARGE_MOVES * moves:
        raise EntryError(
            f"{where}: {large / moves:.0%} of the returns are beyond ±100%, so they look like percent. "
            f'If they are, set return_unit = "percent" {IN_ENTRY}; if they are gross returns, subtract 1.'
        )
    if source.entry.return_unit == "percent" and moves >= _FEWEST_SMALL_MOVES and noticeable < 0.02 * moves:
        raise EntryError(
            f"{where}: read as percent, hardly any return is beyond ±1%, so they look like fractions. "
            f"Remove return_unit {IN_ENTRY}."
        )


def check_losses(source: Source, column: str, blocks: Sequence[pl.DataFrame], lowest: float) -> None:
    for block in blocks:
        for line in block[LINE].filter(block["ret"] < lowest):
            raise source.error_at(
                column,
                line,
                "a loss of over 100%. Empty the cell if it is a code for missing; "
                f'convert log returns to simple ones; for percent, set return_unit = "percent" {IN_ENTRY}.',
                EntryError,
            )
