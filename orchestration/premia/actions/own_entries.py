"""Enters a user's own model in study.toml and own_models/, and takes it out."""

from typing import Any

import polars as pl
import tomlkit

from premia.folder.own_forecasts import own_path, write_own
from premia.folder.own_names import check_own_name
from premia.folder.settings_file import SETTINGS_FILE, parse_toml, read_settings_text, resolve_settings
from premia.folder.settings_template import table_text
from premia.folder.workspace import Workspace
from premia.steps.analyses import YEARLY_ANALYSES
from premia.steps.features import FEATURES
from premia.steps.plan import POOLED
from premia_models.registry import ENSEMBLES, MODELS
from premia_schemas.errors import SettingsError
from premia_schemas.own_settings import OwnOptions
from premia_store.atomic import write_atomically


def remove_model(workspace: Workspace, name: str) -> None:
    # As written, so that one that is no longer listed under models can be removed too.
    sections = parse_toml(workspace.settings_text).get("model", {})
    own = [model for model in sections if model not in MODELS | ENSEMBLES]
    if name not in own:
        raise SettingsError(
            f"{name!r} is not a model of your own; the study has {', '.join(own) or 'none'}. "
            f"To take out one of premia's, edit models in {SETTINGS_FILE}."
        )
    write_atomically(workspace.folder / SETTINGS_FILE, _edited(workspace, name, None).encode())
    own_path(workspace, name).unlink(missing_ok=True)


def settings_with(workspace: Workspace, name: str, options: OwnOptions) -> str:
    check_own_name(name, [step.asset for step in (FEATURES, *YEARLY_ANALYSES, *POOLED)])
    return _edited(workspace, name, options)


def _edited(workspace: Workspace, name: str, options: OwnOptions | None) -> str:
    """study.toml with the model or without it, and otherwise as the user left it. The result is checked."""
    document = tomlkit.parse(workspace.settings_text)
    models = list(dict.fromkeys([*document.get("models", workspace.settings.models), name]))
    document["models"] = [model for model in models if options or model != name]
    if name in document.get("model", {}):
        del document["model"][name]
    text = tomlkit.dumps(document)
    if options:
        text = f"{text.rstrip()}\n\n{table_text(f'model.{name}', options)}\n"
    resolve_settings(parse_toml(text))
    return text


def keep_model(workspace: Workspace, name: str, rows: pl.DataFrame, facts: dict[str, Any], settings_text: str) -> None:
    if read_settings_text(workspace.folder) != workspace.settings_text:
        raise SettingsError(f"{SETTINGS_FILE} changed while {name} was being added. Add it again.")
    write_own(workspace, name, rows, facts | {"horizon": workspace.settings.features.horizon})
    write_atomically(workspace.folder / SETTINGS_FILE, settings_text.encode())
