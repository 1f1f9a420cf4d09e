"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The study's folder.")]
Models = Annotated[str | None, typer.Option(metavar="A,B", help="Only these models, and mean.")]


def comma_list(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip().lower() for part in text.split(",") if part.strip()]
