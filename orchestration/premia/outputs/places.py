"""Refuses a path that could not be written, before the work of making its content."""

from collections.abc import Sequence
from pathlib import Path

from premia_schemas.errors import SettingsError


def check_file(path: Path, extensions: Sequence[str]) -> None:
    if not path.parent.is_dir():
        raise SettingsError(f"The folder {path.parent} does not exist. Make it, or choose another place.")
    if path.is_dir():
        raise SettingsError(f"{path} is a folder. Name a file.")
    if path.suffix.lower() not in extensions:
        raise SettingsError(f"{path.name} must end in {', '.join(extensions[:-1])} or {extensions[-1]}.")
