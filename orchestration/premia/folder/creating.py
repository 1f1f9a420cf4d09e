"""Starts a study: looks at the files once, and writes study.toml with the split pinned."""

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import tomlkit

from premia.folder.workspace import SETTINGS_FILE, Workspace, parse_toml, read_settings_text
from premia_schemas.errors import EntryError, InputError, SettingsError
from premia_schemas.presets import overlay
from premia_store.atomic import write_atomically
from premia_study.building import survey
from premia_study.entries import Entries, Entry, as_entry
from premia_study.progress import Observer
from premia_study.settings import new_settings, suited_to_data
from premia_study.settings_text import inputs_text, settings_text
from premia_study.system import absolute


def create_study(
    folder: Path,
    files: Sequence[Any],
    chosen: Mapping[str, Any],
    first_test_year: int | None,
    validation_years: int | None,
    observer: Observer,
) -> list[str]:
    """`chosen` holds settings as study.toml would. Returns what the user should know of the files."""
    path = folder / SETTINGS_FILE
    draft = parse_toml(read_settings_text(folder)) if path.exists() else {}
    if "split" in draft:
        raise SettingsError(f"{path} already exists. Edit it, or choose another folder.")
    written = overlay(draft, chosen)
    earlier = [
        as_entry(entry | {"path": absolute(entry.get("path", ""), folder)}) for entry in written.pop("inputs", ())
    ]
    described = {entry["path"]: entry for entry in earlier}
    listed = [files] if isinstance(files, str | PathLike | Mapping) or hasattr(files, "columns") else files
    given = [described.get(entry.get("path"), {}) | entry for entry in map(as_entry, listed)] or earlier
    entries = [entry for entry in given if "frame" not in entry]
    try:
        with _frames_as_files(folder, [entry for entry in given if "frame" in entry]) as saved:
            found = Entries.drafted([*entries, *saved])
            if found.questions:
                flags = "Give them in the entry, or to `premia init` as in --known-at month_end or --column ret=gain."
                raise EntryError("\n".join([*found.notes, found.unanswered(), flags]))
            workspace = Workspace(folder, observer)
            written |= {"inputs": _relative(found.entries, folder)}
            is_beside = any(entry["path"].startswith("..") for entry in written["inputs"])
            made_in = {"made_in": str(folder)} if is_beside else {}
            workspace.settings = new_settings(written | made_in, first_test_year, validation_years)
            source, settings, notes = survey(workspace.read_inputs(), workspace.settings)
            split = {
                "first_test_year": first_test_year,
                "validation_years": validation_years,
                **written.get("split", {}),
            }
            settings, left_out = suited_to_data(settings, source.sources, source.rows_by_year, split)
            _write(path, settings_text(settings))
    except EntryError as error:
        if len(entries) < len(given):
            raise InputError(f"{error} A frame's entry is the mapping that holds it.") from error
        # The user is asked to edit an entry, so there has to be one. It holds only what they gave.
        others = {name: value for name, value in written.items() if name not in ("inputs", "split")}
        _write(path, f"{tomlkit.dumps(others)}\n{inputs_text(_relative(entries, folder))}\n")
        raise InputError(f"{error} The entries are in {path}; after any change, run `premia init` again.") from error
    return [*found.notes, *notes, *left_out, *source.notes, *source.caveats]


def _relative(entries: Sequence[Entry], folder: Path) -> list[Entry]:
    """With paths relative to the study, so that a copy of a project reads its own data."""

    def relative(path: Path) -> str:
        shares_a_folder = path.parts[:2] == folder.parts[:2]
        return Path(os.path.relpath(path, folder)).as_posix() if shares_a_folder else str(path)

    return [entry | {"path": relative(Path(entry["path"]))} for entry in entries]


@contextmanager
def _frames_as_files(folder: Path, entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    """Saves each frame in inputs/, where the study finds it from then on. They go again if the study is refused."""
    from premia_sources.containers.frames import as_polars
    from premia_sources.containers.table import blaming

    saved: list[Entry] = []
    try:
        for entry in map(dict, entries):
            name = re.sub(r"[^\w-]", "_", str(entry.pop("name")))
            names = (f"{name}_{number}" if number > 1 else name for number in count(1))
            path = next(path for stem in names if not (path := folder / "inputs" / f"{stem}.parquet").exists())
            with blaming(name):
                as_polars(entry.pop("frame")).write_parquet(buffer := io.BytesIO())
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, buffer.getvalue())
            saved.append(entry | {"path": str(path)})
        yield saved
    except BaseException:
        for entry in saved:
            Path(entry["path"]).unlink()
        raise


def _write(path: Path, text: str) -> None:
    (path.parent / "inputs").mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode())
