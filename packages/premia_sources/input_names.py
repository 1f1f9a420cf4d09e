"""The name by which messages and the accounting know each input."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from premia_schemas.errors import InputError
from premia_schemas.input_settings import InputFile


def name_inputs(files: Sequence[InputFile]) -> dict[str, InputFile]:
    """The file's name, with as many folders as tell it from the others. A repeated entry counts once."""
    entries: dict[tuple[Path, str | None], InputFile] = {}
    for entry in files:
        if entries.setdefault((Path(entry.path), entry.sheet), entry) != entry:
            raise InputError(f"{entry.path} is among the inputs twice, with different settings. Remove one entry.")
    sheets = Counter(path for path, _ in entries)
    endings = Counter(ending for path in sheets for ending in _endings(path))
    named = {}
    for (path, sheet), entry in entries.items():
        name = next((ending for ending in _endings(path) if endings[ending] == 1), str(path))
        named[f"{name}[{sheet or ''}]" if sheets[path] > 1 else name] = entry
    return dict(sorted(named.items()))


def _endings(path: Path) -> list[str]:
    return [Path(*path.parts[-count:]).as_posix() for count in range(1, len(path.parts) + 1)]
