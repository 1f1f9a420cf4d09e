"""The store's format version.

Format 1 is the folders' layout, the manifests' fields, the hashes, and the files and record of each artefact. Adding
a field, a file or a table keeps it. Renaming or removing one makes a new format, whose reader must still open this one.
"""

import json
from pathlib import Path

from premia_schemas.errors import StoreError
from premia_store.atomic import write_atomically

FORMAT_VERSION = 1
_MARKER = "format.json"


def readable_format(root: Path) -> int | None:
    """Refuses a newer one. None when the marker is missing or damaged."""
    try:
        version = int(json.loads((root / _MARKER).read_bytes())["format"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{root} has store format {version}, from a newer premia; this one reads format {FORMAT_VERSION}. "
            "Upgrade premia."
        )
    return version


def mark_format(root: Path) -> None:
    # Read again, since a newer premia may have taken the store over while a UI or a worker held it open.
    if readable_format(root) != FORMAT_VERSION:
        write_atomically(root / _MARKER, json.dumps({"format": FORMAT_VERSION}).encode())
