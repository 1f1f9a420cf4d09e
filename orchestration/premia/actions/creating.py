"""Starts a study: looks at the files once, and writes study.toml with the split pinned."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import tomlkit

from premia.folder.settings_file import SETTINGS_FILE, STAND_IN_SPLIT, parse_toml, read_settings_text, resolve_settings
from premia.folder.settings_template import inputs_text, settings_text
from premia.folder.workspace import Workspace, absolute
from premia.process.progress import Observer
from premia_features.rows.stock_months import StockMonths, stock_months
from premia_models.registry import lacking_characteristics
from premia_models.splits import default_split, walk_forward
from premia_schemas.errors import EntryError, InputError, SettingsError
from premia_schemas.presets import overlay
from premia_schemas.settings import Settings
from premia_store.atomic import write_atomically

InputLike = str | PathLike[str] | Mapping[str, Any]


def create_study(
    folder: Path,
    files: Sequence[InputLike],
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
    if files:
        drafted = resolve_settings(draft | {"split": STAND_IN_SPLIT}).inputs
        described = {entry.path: entry.model_dump(exclude_defaults=True) for entry in drafted}
        written["inputs"] = [described.get(entry["path"], {}) | entry for entry in _entries(folder, files)]
    given = {"first_test_year": first_test_year, "validation_years": validation_years}
    stand_in = STAND_IN_SPLIT | {name: value for name, value in given.items() if value is not None}
    workspace = Workspace(folder, observer)
    settings = workspace.settings = resolve_settings(overlay({"split": stand_in}, written))
    try:
        source, notes = _survey(workspace)
    except EntryError as error:
        # The user is asked to edit an entry, so there has to be one.
        others = {name: value for name, value in written.items() if name not in ("inputs", "split")}
        _write(path, f"{tomlkit.dumps(others)}\n{inputs_text(settings.inputs)}\n")
        raise InputError(f"{error} The entries are in {path}; after any change, run `premia init` again.") from error

    if unfit := lacking_characteristics(settings.models, source.sources):
        notes += [f"Left out the model {model}, which needs {needed}." for model, needed in unfit.items()]
        models = tuple(model for model in settings.models if model not in unfit)
        options = {model: settings.model[model] for model in models}
        workspace.settings = workspace.settings.model_copy(update={"models": models, "model": options})
    if "split" not in written:
        split = default_split(source.rows_by_year, first_test_year, validation_years)
        workspace.settings = workspace.settings.model_copy(update={"split": split})
    walk_forward(source.rows_by_year, workspace.settings.split)
    _write(path, settings_text(workspace.settings))
    return [*notes, *source.notes, *source.caveats]


def _entries(folder: Path, files: Sequence[InputLike]) -> Iterator[dict[str, Any]]:
    for file in [files] if isinstance(files, str | PathLike) else files:
        entry = dict(file) if isinstance(file, Mapping) else {"path": file}
        path = absolute(entry.get("path", ""))
        if not path.exists():
            raise InputError(f"{path} does not exist. Correct its path. With no data, `premia simulate .` writes some.")
        # Relative inside the study and absolute outside it: either way the folder can then be moved.
        yield entry | {"path": path.relative_to(folder).as_posix() if path.is_relative_to(folder) else str(path)}


def _survey(workspace: Workspace) -> tuple[StockMonths, list[str]]:
    """Builds the rows, and narrows the workspace's list of characteristics to those the files have."""
    settings, inputs = workspace.settings, workspace.read_inputs()
    wanted = settings.features.characteristics
    source = stock_months(inputs, _with_characteristics(settings, "all"))
    absent = [] if wanted == "all" else [name for name in wanted if name not in source.sources]
    if not absent:
        return source, []
    present = tuple(name for name in wanted if name in source.sources)
    if not present and not inputs.signals:
        raise SettingsError(
            f"The inputs have none of these characteristics: {', '.join(wanted)}. Choose another preset."
        )
    workspace.settings = _with_characteristics(settings, present)
    return source, [f"Left out, since the inputs do not have them: {', '.join(absent)}."]


def _with_characteristics(settings: Settings, characteristics: str | tuple[str, ...]) -> Settings:
    features = settings.features.model_copy(update={"characteristics": characteristics})
    return settings.model_copy(update={"features": features})


def _write(path: Path, text: str) -> None:
    (path.parent / "inputs").mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode())
