"""A column of stock returns: its unit, its codes for missing, and what it cannot hold."""

import re
from collections.abc import Sequence

import polars as pl

from premia_schemas.errors import EntryError, InputError
from premia_sources.column_names import bare_name
from premia_sources.containers.table import LINE
from premia_sources.fields import Number
from premia_sources.messages import IN_ENTRY
from premia_sources.source import Source

_CRSP_MISSING_CODES = (-44.0, -55.0, -66.0, -77.0, -88.0, -99.0)
# Stocks move by over 1% in most months, and by over 100% in fewer than one in a hundred.
_SHARE_OF_LARGE_MOVES = 0.3
_FEWEST_LARGE_MOVES = 3
_FEWEST_SMALL_MOVES = 30
_LOG_RETURN = re.compile(r"(log|ln)(exc(ess)?|tot(al)?)?ret|ret(urns?)?(log|ln)$")


def return_field(source: Source, column: str, from_crsp: bool) -> Number:
    in_percent = source.entry.return_unit == "percent"
    is_log = _LOG_RETURN.search(bare_name(column)) is not None
    if is_log:
        source.accounting.note(f"In {source.name}, {column} was read as log returns, and made simple ones.")
    return Number(source.place(column), letters_are_missing=from_crsp, in_percent=in_percent, is_log_return=is_log)


def without_crsp_codes(name: str) -> pl.Expr:
    return pl.when(pl.col(name) >= -1).then(pl.col(name))


def positive(value: pl.Expr) -> pl.Expr:
    """Vendors write zero for a price or size that they do not have."""
    return pl.when(value > 0).then(value)


def check_unit(source: Source, column: str | None, blocks: Sequence[pl.DataFrame]) -> None:
    """Refuses a `ret` that is a hundred times too large or too small, or that is a gross return."""
    ret = pl.col("ret")
    returns = pl.concat([block["ret"] for block in blocks]).to_frame()
    is_move = (ret != 0) & ~ret.is_in(_CRSP_MISSING_CODES)
    moves, large, noticeable = returns.select(
        moves=is_move.sum(), large=(is_move & (ret.abs() > 1)).sum(), noticeable=(ret.abs() > 0.01).sum()
    ).row(0)
    where = f"{source.table.name}, column {source.table.header[source.place(column)]}" if column else source.table.name
    typical, losses = returns.select(typical=ret.median(), losses=(is_move & (ret < 0)).sum()).row(0)
    one = 0.01 if source.entry.return_unit == "percent" else 1
    if moves >= _FEWEST_SMALL_MOVES and not losses and any(0.8 < typical / gross < 1.25 for gross in (1, one)):
        raise InputError(f"{where}: no return is a loss, so they look like gross returns, 1.05 for 5%. Subtract 1.")
    if large >= _FEWEST_LARGE_MOVES and large > _SHARE_OF_LARGE_MOVES * moves:
        raise EntryError(
            f"{where}: {large / moves:.0%} of the returns are beyond ±100%, so they look like percent. "
            f'If they are, set return_unit = "percent" {IN_ENTRY}.'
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
