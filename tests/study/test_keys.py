"""Cache keys survive new settings and rewording."""

import json

from pydantic import Field

from premia.steps import keys
from premia_schemas.fitting_settings import FittingSettings
from tests.released.keep import DEFAULTS, defaults


def test_a_new_setting_enters_a_key_only_once_it_leaves_its_default():
    class Later(FittingSettings):
        halve: bool = Field(False)

    assert keys.settings_key(Later(refit=True)) == keys.settings_key(FittingSettings(refit=True))
    assert keys.settings_key(Later(refit=True, halve=True)) != keys.settings_key(FittingSettings(refit=True))


def test_rewording_the_reasons_makes_nothing_stale(finished, monkeypatch):
    monkeypatch.setattr(keys, "_WORDS", dict.fromkeys(keys._WORDS, "other words"))
    assert (finished.status()["state"] == "fresh").all()


def test_no_released_default_has_changed():
    """A key leaves defaults out, so results stored under the old value would pass for fresh. Change a preset."""
    released, today = json.loads(DEFAULTS.read_text()), defaults()
    assert {name: today[name] for name in released} == released
