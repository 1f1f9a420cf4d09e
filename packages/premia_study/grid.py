"""A sweep's grid: the settings that vary, and each design's settings in full."""

import math
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import product
from typing import Any

from premia_models.registry import ENSEMBLES
from premia_schemas.errors import SettingsError
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_schemas.settings import Settings
from premia_study.settings import model_specs, resolve_settings, with_members

MOST_DESIGNS = 2000
MOST_PANELS = 24
PANEL_SECTIONS = ("reading", "universe", "features")
_SECTIONS = ("fitting", "split", "portfolios", *PANEL_SECTIONS)
_WITHOUT_EFFECT = ("portfolios.delisting_return", "portfolios.models")
_KEYS = f"Vary seed, models, model.NAME.OPTION, or a setting of {', '.join(_SECTIONS)}, as in fitting.target."

Grid = dict[str, list[Any]]


@dataclass(frozen=True, eq=False)
class Specification:
    """One design of the grid."""

    choices: dict[str, Any]
    settings: Settings
    models: list[str]
    """Those that are reported. An ensemble's members are fitted too."""

    def __str__(self) -> str:
        return _described(self.choices)


def _described(choices: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={as_text(value)}" for key, value in choices.items())


def as_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(as_text, value))}]"
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    return str(value)


def parse_grid(options: Iterable[str]) -> Grid:
    """From texts such as `fitting.target=excess,rank`, `seed=0..4` and `model.rf.depth=[1,2],[3,6]`."""
    grid: Grid = {}
    for option in options:
        key, _, text = (part.strip() for part in option.partition("="))
        if not key or not text:
            raise SettingsError(f"Write --vary as KEY=a,b, as in fitting.target=excess,rank, and not {option!r}.")
        grid.setdefault(key, []).extend(_values(text))
    return grid


def _values(text: str) -> Iterator[Any]:
    if not re.fullmatch(r"([^][]|\[[^][]*])*", text):
        raise SettingsError(f"The brackets in {text!r} do not pair up. Write a list as [a,b].")
    for part in filter(None, map(str.strip, re.findall(r"(?:[^][,]|\[[^]]*])+", text))):
        if ends := re.fullmatch(r"(\d{1,9})\.\.(\d{1,9})", part):
            span = range(int(ends[1]), int(ends[2]) + 1)
            _check_size(len(span))
            yield from span
        elif part.startswith("[") and part.endswith("]"):
            yield list(_values(part[1:-1]))
        else:
            try:
                yield tomllib.loads(f"value = {part}")["value"]
            except tomllib.TOMLDecodeError:
                yield part


def _check_size(designs: int) -> None:
    if designs > MOST_DESIGNS:
        raise SettingsError(f"That makes {designs:,} designs, and a sweep takes up to {MOST_DESIGNS:,}. Vary less.")


def checked_grid(vary: Mapping[str, Any]) -> Grid:
    if not isinstance(vary, Mapping) or not vary:
        raise SettingsError(f"A sweep needs a setting to vary, and its values. {_KEYS}")
    grid: Grid = {}
    for key, given in vary.items():
        section, *rest = str(key).split(".")
        depth = {"seed": 0, "models": 0, "model": 2}.get(section, 1 if section in _SECTIONS else None)
        if len(rest) != depth or key in _WITHOUT_EFFECT:
            raise SettingsError(f"{key} is not a setting that a sweep can vary. {_KEYS}")
        if isinstance(given, str) or not hasattr(given, "__len__") or not len(given):
            raise SettingsError(f"Give {key} a list of values to try.")
        _check_size(len(given))
        # NumPy's numbers become Python's, which settings insist on.
        values = (value.item() if hasattr(value, "item") else value for value in given)
        grid[key] = list({as_text(value): value for value in values}.values())
    _check_size(math.prod(map(len, grid.values())))
    panels = math.prod(len(values) for key, values in grid.items() if key.startswith(PANEL_SECTIONS))
    if panels > MOST_PANELS:
        raise SettingsError(
            f"That makes {panels:,} different panels, each of which is built and stored, and a sweep takes up to "
            f"{MOST_PANELS}. Vary less of {', '.join(PANEL_SECTIONS)}."
        )
    return grid


def specifications(written: Mapping[str, Any], grid: Grid, models: Sequence[str] | None) -> list[Specification]:
    """Every combination, laid over the study's settings as they are `written`. Users' own models are left out."""
    if models and "models" in grid:
        raise SettingsError("Either vary models or name the models to sweep, and not both.")
    specs = model_specs(resolve_settings(written))
    usual = [name for name, spec in specs.items() if spec.method and name != CONSTANT_MODEL]
    designs = []
    for values in product(*grid.values()):
        choices = dict(zip(grid, values, strict=True))
        try:
            designs.append(_specification(written, choices, choices.get("models", models or usual), usual))
        except SettingsError as error:
            raise SettingsError(f"With {_described(choices)}: {error}") from error
    fitted = {name for design in designs for name in with_members(model_specs(design.settings), design.models)}
    for key in grid:
        if key.startswith("model.") and (name := key.split(".")[1]) not in fitted:
            raise SettingsError(f"{key} would change nothing, since the sweep does not fit {name}. Name it as a model.")
    return designs


def _specification(written: Mapping[str, Any], choices: dict[str, Any], asked: Any, usual: list[str]) -> Specification:
    models = [str(name).strip().lower() for name in (asked if isinstance(asked, list | tuple) else [asked])]
    if not models or any("own" in written.get("model", {}).get(name, {}) for name in models):
        raise SettingsError("a sweep needs one of premia's models, since it cannot refit your own.")
    # An ensemble by itself combines the study's models.
    members = [name for name in usual if name not in ENSEMBLES] if set(models) <= ENSEMBLES.keys() else []
    chosen: dict[str, Any] = deepcopy(dict(written)) | {"models": [*members, *models]}
    for key, value in choices.items():
        *sections, last = key.split(".")
        place = chosen
        for section in sections:
            place = place.setdefault(section, {})
        if key != "models":
            place[last] = None if value == "none" and _can_be_unset(key) else value
    return Specification(choices, resolve_settings(chosen), list(dict.fromkeys(models)))


def _can_be_unset(key: str) -> bool:
    """For the others, such as fitting.macro_scaling, "none" is a word like any other."""
    section, _, name = key.partition(".")
    fields = getattr(Settings.model_fields[section].annotation, "model_fields", {})
    return name in fields and fields[name].default is None
