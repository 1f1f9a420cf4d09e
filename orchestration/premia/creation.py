"""Starts a study: looks at the files once, and writes study.toml with the split pinned."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import tomlkit

from premia.progress import Observer
from premia.settings_file import SETTINGS_FILE, parse_toml, read_settings_text, resolve_settings
from premia.settings_template import section_text, settings_text
from premia.workspace import Workspace
from premia_features.stock_months import StockMonths, stock_months
from premia_models.splits import default_split, walk_forward
from premia_schemas.errors import SettingsError, UndescribedInputError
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
    draft = read_settings_text(folder) if path.exists() else None
    if draft is None:
        written = overlay(chosen, {"inputs": [_entry(folder, file) for file in files]})
    else:
        written = parse_toml(draft)
        if "split" in written or files or chosen:
            raise SettingsError(f"{path} already exists. Edit it, or choose another folder.")
    # The real split needs the data. This stand-in lets every other setting be checked first.
    given = {"first_test_year": first_test_year, "validation_years": validation_years}
    stand_in = {"first_test_year": 2000, "validation_years": 1} | {
        k: v for k, v in given.items() if v is not None
    }
    workspace = Workspace(folder, observer)
    settings = workspace.settings = resolve_settings(overlay(written, {"split": stand_in}))
    try:
        source, notes = _survey(workspace)
    except UndescribedInputError as error:
        if draft is None:
            _write(path, settings_text(settings, with_split=False))
        raise UndescribedInputError(
            f"{error} Edit {path}, then finish with `premia init {folder}`."
        ) from error

    split = default_split(source.rows_by_year, first_test_year, validation_years)
    walk_forward(source.rows_by_year, split)
    settings = workspace.settings.model_copy(update={"split": split})
    _write(path, settings_text(settings) if draft is None else _completed(draft, settings))
    return [*notes, *source.notes, *source.caveats]


def _entry(folder: Path, file: InputLike) -> dict[str, Any]:
    entry = dict(file) if isinstance(file, Mapping) else {"path": file}
    path = Path(entry.get("path", "")).expanduser().resolve()
    # Relative inside the study and absolute outside it: either way the folder can then be moved.
    return entry | {"path": path.relative_to(folder).as_posix() if path.is_relative_to(folder) else str(path)}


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


def _completed(draft: str, settings: Settings) -> str:
    """The user's own text, with the split added and the characteristics narrowed."""
    document = tomlkit.parse(draft)
    if settings.features.characteristics != "all":
        document.setdefault("features", {})["characteristics"] = list(settings.features.characteristics)
    return f"{tomlkit.dumps(document)}\n{section_text('split', settings.split)}\n"


def _write(path: Path, text: str) -> None:
    (path.parent / "inputs").mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode())
