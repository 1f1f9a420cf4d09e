"""Writes a table to a file, in the format that its extension names."""

import io
from pathlib import Path

import polars as pl

from premia_schemas.errors import SettingsError
from premia_store.atomic import write_atomically

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMULA_START = r"^([=+\-@\t\r])"


def delimited_text(table: pl.DataFrame, separator: str = ",") -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, and so stays text."""
    names = pl.Series(table.columns).str.replace(_FORMULA_START, "'$1")
    safe = table.with_columns(pl.col(pl.String).str.replace(_FORMULA_START, "'$1"))
    buffer = io.BytesIO()
    safe.rename(dict(zip(table.columns, names, strict=True))).write_csv(buffer, separator=separator)
    return buffer.getvalue()


def write_table(table: pl.DataFrame, path: Path) -> None:
    extension = path.suffix.lower()
    if not path.parent.is_dir():
        raise SettingsError(f"The folder {path.parent} does not exist. Make it, or choose another place.")
    if path.is_dir():
        raise SettingsError(f"{path} is a folder. Name a file.")
    if extension in _SEPARATORS:
        write_atomically(path, delimited_text(table, _SEPARATORS[extension]))
    elif extension == ".parquet":
        buffer = io.BytesIO()
        table.write_parquet(buffer)
        write_atomically(path, buffer.getvalue())
    else:
        raise SettingsError(f"{path.name} must end in .csv, .tsv or .parquet.")
