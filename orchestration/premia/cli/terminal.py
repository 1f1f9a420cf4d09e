"""What the commands share: arguments, and printing. Nothing is read as markup, since much of it is users' text."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    import polars as pl
    from rich.console import Console

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The study's folder.")]
Models = Annotated[str | None, typer.Option(metavar="A,B", help="Only these models, and mean.")]


def comma_list(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip().lower() for part in text.split(",") if part.strip()]


def shown(folder: Path) -> str:
    """As it is to be typed in the next command. Double quotes suit every shell."""
    text = str(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)
    return f'"{text}"' if " " in text else text


_WIDTH_WHEN_PIPED = 200


def print_table(title: str, table: "pl.DataFrame", simulated: bool = False) -> None:
    from rich import box
    from rich.table import Column, Table

    columns = (
        Column(name, justify="right" if kind.is_numeric() else "left", overflow="fold")
        for name, kind in table.schema.items()
    )
    shown = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in table.iter_rows(named=True):
        shown.add_row(*(_cell(name, value) for name, value in row.items()))
    console = _console()
    console.print(f"{title} (simulated data)" if simulated else title, style="bold")
    console.print(shown)


def print_lines(lines: Mapping[str, str]) -> None:
    for name, text in lines.items():
        _console().print(f"{name}: {text}", soft_wrap=True)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        _console().print(f"Note: {note}", soft_wrap=True)


def _console() -> "Console":
    from rich.console import Console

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
