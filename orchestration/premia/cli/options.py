"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The study's folder.")]
Models = Annotated[str | None, typer.Option(metavar="A,B", help="Only these models, and mean.")]


def comma_list(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip().lower() for part in text.split(",") if part.strip()]


def shown(folder: Path) -> str:
    """As it is to be typed in the next command. Double quotes suit every shell."""
    text = str(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)
    return f'"{text}"' if " " in text else text
