"""Writes that leave either the old file or the new one, whenever they are interrupted."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """What is written to the file takes the place of `path` when the block ends well."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            yield file
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def is_premia_page(path: Path) -> bool:
    """Whether premia wrote this HTML file, and so may replace it. Every page's title ends with premia's name."""
    with path.open("rb") as file:
        return " · premia</title>".encode() in file.read(4096)
