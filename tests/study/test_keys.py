"""Cache keys survive new settings and rewording."""

import json
from pathlib import Path

from pydantic import Field

from premia.steps import keys
from premia_models.registry import ENSEMBLES, MODELS
from premia_schemas.fitting_settings import FittingSettings
from premia_schemas.input_settings import InputFile
from premia_schemas.settings import Settings


def test_a_new_setting_enters_a_key_only_once_it_leaves_its_default():
    class Later(FittingSettings):
        halve: bool = Field(False)

    assert keys.settings_key(Later(refit=True)) == keys.settings_key(FittingSettings(refit=True))
    assert keys.settings_key(Later(refit=True, halve=True)) != keys.settings_key(FittingSettings(refit=True))


def test_rewording_the_reasons_makes_nothing_stale(finished, monkeypatch):
    monkeypatch.setattr(keys, "_WORDS", dict.fromkeys(keys._WORDS, "other words"))
    assert (finished.status()["state"] == "fresh").all()


def defaults():
    sections = {name: type(field.default) for name, field in Settings.model_fields.items()}
    sections |= {"inputs": InputFile} | {f"model.{name}": kind.options for name, kind in (MODELS | ENSEMBLES).items()}
    return {
        f"{section}.{name}": json.loads(json.dumps(field.get_default(call_default_factory=True)))
        for section, kind in sections.items()
        for name, field in getattr(kind, "model_fields", {}).items()
        if not field.is_required()
    }


def test_no_released_default_has_changed():
    """A key leaves defaults out, so results stored under the old value would pass for fresh. Change a preset."""
    released, today = json.loads((Path(__file__).parents[1] / "released/defaults.json").read_text()), defaults()
    assert {name: today[name] for name in released} == released
