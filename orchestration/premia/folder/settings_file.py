"""Reads and checks study.toml."""

import difflib
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from premia.folder.own_names import check_own_name
from premia_models.ensembles import average_weights
from premia_models.ensembles.distil import DISTIL
from premia_models.registry import ENSEMBLES, MODELS
from premia_schemas.errors import SettingsError
from premia_schemas.own_settings import OwnOptions
from premia_schemas.presets import PRESETS, overlay
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_schemas.section import Section
from premia_schemas.settings import Settings

SETTINGS_FILE = "study.toml"
# A real split needs the data. This one lets every other setting be checked without it.
STAND_IN_SPLIT = {"first_test_year": 2000, "validation_years": 1}

Kind = TypeVar("Kind", bound=Section)


def read_settings_text(folder: Path) -> str:
    path = folder / SETTINGS_FILE
    if not path.is_file():
        raise SettingsError(f"{folder} is not a study: {_where_else(folder)}")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _where_else(folder: Path) -> str:
    if above := next((parent for parent in folder.parents if (parent / SETTINGS_FILE).is_file()), None):
        return f"name the study's own folder, {above}."
    cause = f"it has no {SETTINGS_FILE}" if folder.exists() else "there is no such folder"
    return f"{cause}. Check the name, or start a study with `premia init`."


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = f" That line is `{text.splitlines()[int(place[1]) - 1].strip()}`." if place else ""
        raise SettingsError(
            f"{SETTINGS_FILE} is not valid TOML: {error}.{line} Text goes in quotes, true and false are in lower "
            "case, decimals take a point, and paths take / and not \\."
        ) from error


def resolve_settings(written: Mapping[str, Any]) -> Settings:
    """The settings as written, over their preset's, with every model's options filled in and checked."""
    preset = written.get("preset", "default")
    if not isinstance(preset, str) or preset not in PRESETS:
        raise SettingsError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    settings = _validate(Settings, overlay(PRESETS[preset], written))
    for name in (*settings.models, *settings.model):
        if "own" in settings.model.get(name, {}):
            check_own_name(name)
        elif name not in MODELS | ENSEMBLES:
            raise SettingsError(f"There is no model {name!r}. Choose from {', '.join(MODELS | ENSEMBLES)}.")

    def options_of(name: str) -> dict[str, Any]:
        return _validate(described(name)[0], settings.model.get(name, {}), ("model", name)).model_dump()

    teachers = [options_of(name)["teacher"] for name in settings.models if name == DISTIL.name]
    models = tuple(dict.fromkeys((CONSTANT_MODEL, *settings.models, *teachers)))
    options = {name: options_of(name) for name in (*models, *settings.model)}
    _check_weights(models, options)
    return settings.model_copy(update={"models": models, "model": {name: options[name] for name in models}})


def described(model: str) -> tuple[type[Section], str]:
    """The class of a model's options, and what the model is."""
    known = MODELS.get(model) or ENSEMBLES.get(model)
    return (known.options, known.description) if known else (OwnOptions, OwnOptions.__doc__ or "")


def _check_weights(models: Sequence[str], options: Mapping[str, Mapping[str, Any]]) -> None:
    members = [model for model in models if model not in ENSEMBLES and options[model].get("ensembles", True)]
    for model in models:
        if given := options[model].get("weights"):
            try:
                average_weights(members, given)
            except SettingsError as error:
                raise SettingsError(f"{SETTINGS_FILE}: model.{model}.weights: {error}") from error


def _validate(kind: type[Kind], values: Mapping[str, Any], within: tuple[str, ...] = ()) -> Kind:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one, and it is the better thing to report.
        first = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        raise SettingsError(f"{SETTINGS_FILE}: {_explain(first, kind, within)}") from error


def _explain(problem: ErrorDetails, kind: type[Section], within: tuple[str, ...]) -> str:
    steps = [*within, *problem["loc"]]
    # pydantic also names the branch of a union that it tried, as in literal['all'].
    name = "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in steps if "[" not in str(step))[
        1:
    ]
    if problem["type"] == "extra_forbidden":
        schema = kind.model_json_schema()
        sections = (schema, *schema.get("$defs", {}).values())
        known = {key for section in sections for key in section.get("properties", ())}
        if steps[-1] in known:
            return f"unknown setting {name}. {steps[-1]} belongs under another heading; move it there."
        close = difflib.get_close_matches(str(steps[-1]).lower(), known, n=1)
        return f"unknown setting {name}. " + (f"Did you mean {close[0]}?" if close else "Remove it.")
    if problem["type"] == "missing":
        return f"{name} is missing. " + ("`premia init DIR` adds it." if name == "split" else "Add it.")
    message = problem["msg"].removeprefix("Value error, ").replace("tuple", "list")
    shown = "" if isinstance(problem["input"], Mapping) else f" = {problem['input']!r}"
    return f"{name}{shown}: {message[0].lower()}{message[1:]}."
