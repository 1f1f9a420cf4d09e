"""Arguments as users give them: paths and frames become `[[inputs]]` entries, and a name a list of one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

import polars as pl

from premia_schemas.errors import InputError, SettingsError
from premia_schemas.input_settings import InputFile
from premia_schemas.inputs import Inputs
from premia_schemas.panel_settings import PanelSettings
from premia_study.system import absolute

Entry = dict[str, Any]


def as_list(names: Iterable[str] | str | None) -> list[str]:
    """Lets an argument that takes several names be given one."""
    return [names] if isinstance(names, str) else list(names or ())


def as_entry(given: Any, name: str = "frame") -> Entry:
    """For a path, a frame, or a mapping that holds either. A path becomes absolute."""
    if isinstance(given, Mapping) and "frame" in given:
        return {"name": name, **given}
    if isinstance(given, str | PathLike) or (isinstance(given, Mapping) and "path" in given):
        entry = dict(given) if isinstance(given, Mapping) else {"path": given}
        if not isinstance(entry["path"], str | PathLike):
            return as_entry({"frame": entry.pop("path"), **entry}, name)
        if not (path := absolute(entry["path"])).exists():
            raise InputError(f"{path} does not exist. Correct its path. With no data, `premia simulate .` writes some.")
        return entry | {"path": str(path)}
    if isinstance(given, pl.LazyFrame) or hasattr(given, "columns"):
        return {"name": name, "frame": given}
    kind = "a mapping without path or frame" if isinstance(given, Mapping) else type(given).__name__
    raise InputError(f"An input must be a path, a pandas or polars frame, or a mapping that holds one, not {kind}.")


def is_recognised(entry: Entry) -> bool:
    """Whether its columns say what it holds, as a vendor's do."""
    from premia_sources.drafting import draft_entry

    settings = {key: value for key, value in entry.items() if key not in ("name", "frame")}
    try:
        return draft_entry({"path": entry.get("name"), **settings}, entry.get("frame")).is_known
    except InputError:
        return False


@dataclass
class Entries:
    """A study's inputs, each completed as far as its data shows."""

    entries: list[Entry] = field(default_factory=list)
    frames: dict[str, Any] = field(default_factory=dict)
    """By the name that stands for each one's path."""
    notes: list[str] = field(default_factory=list)
    questions: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each input's name, the settings that only the user can give."""

    @classmethod
    def drafted(cls, given: Iterable[Entry]) -> Self:
        from premia_sources.drafting import draft_entries

        found, entries = cls(), [dict(entry) for entry in given]
        for entry in entries:
            if "frame" in entry:
                name = str(entry.pop("name"))
                entry["path"] = f"{name}_{len(found.frames) + 1}" if name in found.frames else name
                found.frames[entry["path"]] = entry.pop("frame")
            if unknown := entry.keys() - InputFile.model_fields.keys():
                raise SettingsError(
                    f"An input has no setting {min(unknown)}. Choose from {', '.join(InputFile.model_fields)}."
                )
        for draft in draft_entries([(entry, found.frames.get(entry["path"])) for entry in entries]):
            found.entries.append(draft.entry)
            found.notes += draft.notes
            if draft.remaining:
                found.questions[Path(draft.entry["path"]).name] = draft.remaining
        return found

    def unanswered(self, spell: Callable[[str], str] = str) -> str:
        """`spell` writes a setting's name as the user is to give it."""
        return "\n".join(
            f"{name} is not in a vendor's layout, so some things must be stated."
            + "".join(f"\n  {spell(setting)}: {question}" for setting, question in questions.items())
            for name, questions in self.questions.items()
        )


def read_files(
    files: Sequence[InputFile],
    settings: PanelSettings,
    on_file: Callable[[str], None] | None = None,
    frames: Mapping[str, Any] | None = None,
) -> Inputs:
    from premia_sources.reading import read_inputs

    wanted = settings.features.characteristics
    return read_inputs(files, settings.reading, None if wanted == "all" else wanted, on_file, frames or {})
