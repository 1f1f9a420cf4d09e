"""Checks a study's settings, lays them over their preset's, and says which models they ask for."""

import difflib
import keyword
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from premia_models.contract import Model
from premia_models.ensembles import average_weights
from premia_models.ensembles.contract import Ensemble
from premia_models.ensembles.distil import DISTIL
from premia_models.registry import ENSEMBLES, MODELS, lacking_characteristics
from premia_models.splits import default_split, yearly_splits
from premia_schemas.errors import SettingsError
from premia_schemas.inputs import YearRows
from premia_schemas.presets import FOR_NEW_STUDIES, PRESETS, overlay
from premia_schemas.result_tables import CONSTANT_MODEL, TABLES
from premia_schemas.section import Section
from premia_schemas.settings import OwnOptions, Settings

# A real split needs the data. This one lets every other setting be checked without it.
STAND_IN_SPLIT = {"first_test_year": 2200, "validation_years": 1}

# A model's name becomes a column's; in a stored study, also a file's and a Dagster asset's.
COLUMN_NAMES = (
    "stock", "month", "year", "excess_return", "market_cap", "industry", "exchange", "model", "forecast", "rank",
    "decile", "weight", "group", "position", "index", "name", "value", "all", "top", "bottom", "oracle", "test_year",
    "Exchange", "RiskFree",
)  # fmt: skip
ASSET_NAMES = (
    "context", "conf", "config", "meta", "arg_dict", "dict", "input_arg_dict", "output_arg_dict", "int", "str",
    "float", "bool", "input", "output", "type", "update", "split", "trades", "importance", "shap", "report",
    *(table.source for table in TABLES.values() if table.source != "models"),
)  # fmt: skip
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d")

Kind = TypeVar("Kind", bound=Section)


@dataclass(frozen=True)
class ModelSpec:
    """One of a study's models, under the name that its results carry."""

    name: str
    method: Model[Any] | Ensemble[Any] | None
    """None for a model of which the user gave only the forecasts."""
    options: Section

    @property
    def description(self) -> str:
        return self.method.description if self.method else "A model of your own."

    @property
    def is_regressor(self) -> bool:
        """Whether it is a user's scikit-learn regressor, which has no file to be stored in."""
        return isinstance(self.method, Model) and not self.method.file_name

    @property
    def can_be_member(self) -> bool:
        return self.options.ensembles if isinstance(self.options, OwnOptions) else isinstance(self.method, Model)


def model_specs(settings: Settings) -> dict[str, ModelSpec]:
    return {name: model_spec(name, settings.model[name]) for name in settings.models}


def model_spec(name: str, options: Mapping[str, Any]) -> ModelSpec:
    method = None if "own" in options else MODELS.get(name) or ENSEMBLES[name]
    return ModelSpec(name, method, validated(method.options if method else OwnOptions, options, ("model", name)))


def members_of(spec: ModelSpec, specs: Mapping[str, ModelSpec]) -> list[str]:
    """Sorted, so that the order in which a study lists its models changes nothing."""
    members = (name for name, other in specs.items() if other.can_be_member)
    return sorted(members) if isinstance(spec.method, Ensemble) else []


def with_members(specs: Mapping[str, ModelSpec], asked: Sequence[str] | str | None) -> list[str]:
    """The models asked for, with the constant and any ensemble's members. All of them, if none is asked for."""
    asked = [asked] if isinstance(asked, str) else asked or list(specs)
    if unknown := [name for name in asked if name not in specs]:
        raise SettingsError(
            f"{unknown[0]!r} is not among this study's models ({', '.join(specs)}). To add one, list it under models."
        )
    needs_all = any(isinstance(specs[name].method, Ensemble) for name in asked)
    return [
        name
        for name, spec in specs.items()
        if name in (CONSTANT_MODEL, *asked) or (needs_all and not isinstance(spec.method, Ensemble))
    ]


def resolve_settings(written: Mapping[str, Any]) -> Settings:
    """The settings as written, over their preset's, with every model's options filled in and checked."""
    preset = written.get("preset", "default")
    if not isinstance(preset, str) or preset not in PRESETS:
        raise SettingsError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    settings = validated(Settings, overlay(PRESETS[preset], written))
    for name in (*settings.models, *settings.model):
        # A model that was added keeps its name, even if a later premia has a model or an asset of that name.
        if "own" in settings.model.get(name, {}):
            check_model_name(name, taken=())
        elif name not in MODELS | ENSEMBLES:
            raise SettingsError(f"There is no model {name!r}. Choose from {', '.join(MODELS | ENSEMBLES)}.")

    def options_of(name: str) -> dict[str, Any]:
        return model_spec(name, settings.model.get(name, {})).options.model_dump()

    teachers = [options_of(name)["teacher"] for name in settings.models if name == DISTIL.name]
    models = tuple(dict.fromkeys((CONSTANT_MODEL, *settings.models, *teachers)))
    options = {name: options_of(name) for name in (*models, *settings.model)}
    _check_weights(models, options)
    return settings.model_copy(update={"models": models, "model": {name: options[name] for name in models}})


def new_settings(written: Mapping[str, Any], first_test_year: int | None, validation_years: int | None) -> Settings:
    """A new study's settings before its data has been seen. `suited_to_data` completes them."""
    given = {"first_test_year": first_test_year, "validation_years": validation_years}
    if not isinstance(written.get("split", {}), Mapping):
        raise SettingsError('split holds settings by name, as in split={"last_test_year": 2016}.')
    last = written.get("split", {}).get("last_test_year")
    stand_in = STAND_IN_SPLIT | ({"first_test_year": last} if last else {})
    split = stand_in | {name: value for name, value in given.items() if value is not None}
    later = FOR_NEW_STUDIES.get(str(written.get("preset")), {})
    return resolve_settings(overlay({"split": split, "features": {"add_size": True}, **later}, written))


def suited_to_data(
    settings: Settings, features: Collection[str], years: Mapping[int, YearRows], split: Mapping[str, Any]
) -> tuple[Settings, list[str]]:
    """Without the models that the features do not allow, and with a split. Also returns notes on what was left out.

    `split` holds what the user chose of it.
    """
    unfit = lacking_characteristics(settings.models, features)
    models = tuple(model for model in settings.models if model not in unfit)
    split = {name: value for name, value in split.items() if value is not None}
    usual = default_split(years, *map(split.get, ("first_test_year", "validation_years", "first_training_year")))
    chosen = usual.model_copy(update={name: getattr(settings.split, name) for name in split})
    yearly_splits(years, chosen)
    options = {model: settings.model[model] for model in models}
    notes = [f"Left out the model {model}, which needs {needed}." for model, needed in unfit.items()]
    return settings.model_copy(update={"models": models, "model": options, "split": chosen}), notes


def changed(settings: Settings, section: str, **values: Any) -> Settings:
    return settings.model_copy(update={section: getattr(settings, section).model_copy(update=values)})


def check_model_name(name: str, taken: Collection[str] = (*MODELS, *ENSEMBLES, *ASSET_NAMES)) -> None:
    """Refuses a name that a model added to a stored study cannot have."""
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,31}", name):
        raise SettingsError(
            f"{name!r} cannot name a model. Use up to 32 lower-case letters, digits and _, beginning with a letter."
        )
    is_taken = name in (CONSTANT_MODEL, *taken, *COLUMN_NAMES, *keyword.kwlist)
    if is_taken or _WINDOWS_DEVICES.fullmatch(name):
        raise SettingsError(f"The name {name} has another use in a study. Choose another, such as my_{name}.")


def _check_weights(models: Sequence[str], options: Mapping[str, Mapping[str, Any]]) -> None:
    members = [model for model in models if model not in ENSEMBLES and options[model].get("ensembles", True)]
    for model in models:
        if given := options[model].get("weights"):
            try:
                average_weights(members, given)
            except SettingsError as error:
                raise SettingsError(f"model.{model}.weights: {error}") from error


def validated(kind: type[Kind], values: Mapping[str, Any], within: tuple[str, ...] = ()) -> Kind:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one, and it is the better thing to report.
        first = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        raise SettingsError(_explain(first, kind, within)) from error


def _heading_of(setting: object) -> str:
    """Where a setting belongs, in words."""
    sections = {name: field.annotation for name, field in Settings.model_fields.items()}
    headings = [name for name, kind in sections.items() if setting in getattr(kind, "model_fields", ())]
    return " or ".join(f"[{name}]" for name in headings) or "another heading"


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
            return f"unknown setting {name}. {steps[-1]} belongs under {_heading_of(steps[-1])}; move it there."
        close = difflib.get_close_matches(str(steps[-1]).lower(), known, n=1)
        return f"unknown setting {name}. " + (f"Did you mean {close[0]}?" if close else "Remove it.")
    if problem["type"] == "missing":
        return f"{name} is missing. " + ("`premia init DIR` adds it." if name == "split" else "Add it.")
    message = problem["msg"].removeprefix("Value error, ").replace("tuple", "list")
    shown = "" if isinstance(problem["input"], Mapping) else f" = {problem['input']!r}"
    return f"{name}{shown}: {message[0].lower()}{message[1:]}."
