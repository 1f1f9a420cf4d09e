"""Settings as the text of a study.toml: every setting, under the comment that explains it."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tomlkit

from premia_schemas.input_settings import InputFile
from premia_schemas.section import Section
from premia_schemas.settings import Settings
from premia_study.settings import model_specs

_SECTIONS = [name for name, field in Settings.model_fields.items() if isinstance(field.default, Section)]


def settings_text(settings: Settings) -> str:
    blocks = ["\n".join(_lines(settings, ("preset", "models", "seed", "made_in")))]
    blocks += [
        _section_text("split", settings.split),
        inputs_text([entry.model_dump(mode="json", exclude_defaults=True) for entry in settings.inputs]),
    ]
    blocks += [_section_text(name, getattr(settings, name)) for name in _SECTIONS]
    for name, spec in model_specs(settings).items():
        if settings.model[name]:
            blocks.append(_section_text(f"model.{name}", spec.options, spec.description))
    return "\n\n".join(blocks) + "\n"


def inputs_text(inputs: Sequence[Mapping[str, Any]]) -> str:
    keys = (_comment(f"{name}: {field.description}", "  ") for name, field in InputFile.model_fields.items())
    blocks = [
        [
            _comment("The input files. Those put in the inputs/ folder are read too. Each entry may set:"),
            *keys,
        ]
    ]
    blocks += (["[[inputs]]", *(_assignment(*pair) for pair in entry.items())] for entry in inputs)
    return "\n\n".join(map("\n".join, blocks))


def _section_text(name: str, section: Section, about: str | None = None) -> str:
    return f"{_comment(about or type(section).__doc__ or '')}\n{table_text(name, section)}"


def table_text(name: str, section: Section) -> str:
    return "\n".join([f"[{name}]", *_lines(section, tuple(type(section).model_fields))])


def _lines(section: Section, names: tuple[str, ...]) -> Iterator[str]:
    values = section.model_dump(mode="json")
    for name in names:
        yield _comment(type(section).model_fields[name].description or "")
        # TOML has no null.
        yield f"# {name} =" if values[name] is None else _assignment(name, values[name])


def _assignment(name: str, value: Any) -> str:
    item = tomlkit.inline_table() if isinstance(value, dict) else tomlkit.item(value)
    if isinstance(value, dict):
        item.update(value)
    return f"{name} = {item.as_string()}"


def _comment(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 110, initial_indent=f"# {indent}", subsequent_indent=f"# {indent * 2}")
