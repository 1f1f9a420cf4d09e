"""Tables and notes for the terminal. Nothing is read as markup, since much of it is users' text."""

from collections.abc import Iterable, Mapping

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Column, Table

_WIDTH_WHEN_PIPED = 200


def print_table(title: str, table: pl.DataFrame, simulated: bool = False) -> None:
    columns = (
        Column(name, justify="right" if kind.is_numeric() else "left", overflow="fold")
        for name, kind in table.schema.items()
    )
    shown = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in table.iter_rows(named=True):
        shown.add_row(*(_cell(name, value) for name, value in row.items()))
    console = _console()
    console.print(title + " (simulated data)" * simulated, style="bold")
    console.print(shown)


def print_facts(facts: Mapping[str, str]) -> None:
    for name, fact in facts.items():
        _console().print(f"{name}: {fact}", soft_wrap=True)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        _console().print(f"Note: {note}", soft_wrap=True)


def _console() -> Console:
    width = None if Console().is_terminal else _WIDTH_WHEN_PIPED
    return Console(markup=False, highlight=False, emoji=False, width=width)


def _cell(column: str, value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int) and not column.endswith("year"):
        return f"{value:,}"
    return "" if value is None else str(value)
