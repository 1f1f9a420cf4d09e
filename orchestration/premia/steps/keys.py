"""Cache keys: what a result is made from, under names that never change.

A section of settings enters a key as those of its settings that are not at their default. So a new setting, whose
default behaves as before, makes nothing stale. For the same reason a default must never change; a preset can.
"""

import json
from collections.abc import Collection

from premia_schemas.section import Section
from premia_schemas.settings import Settings
from premia_store.artefact import Key
from premia_store.fingerprints import fingerprint

# How `status` speaks of a key's parts. No fingerprint depends on these.
_WORDS = {
    "version": "the algorithm",
    "seed": "the seed",
    "validation": "the validation years",
    "data": "the data of {}",
    "past": "the past returns",
    "predictors": "the predictors of {}",
    "panel": "the panel of {}",
    "input": "input {}",
    "section": "[{}]",
    "model": "[model.{}]",
    "fit": "{}'s fit",
    "forecasts": "{}'s forecasts",
    "result": "the {}",
    "file": "its forecasts",
}


def settings_key(value: object, only: Collection[str] | None = None) -> str:
    """For a section, or only some of its settings, or a single top-level setting."""
    if isinstance(value, Section):
        value = value.model_dump(mode="json", exclude_defaults=True, include=None if only is None else set(only))
    return json.dumps(value, sort_keys=True)


def sections_key(settings: Settings, *names: str) -> Key:
    return {name if name == "seed" else f"section:{name}": settings_key(getattr(settings, name)) for name in names}


def changes(stored: Key, key: Key, settings: Settings) -> list[str]:
    """In words, what differs between a stored result's key and today's."""
    if "the algorithm" in stored or "the seed" in stored:
        key = as_in_first_release(key, settings)
    differing = (name.partition(":") for name in key | stored if stored.get(name) != key.get(name))
    return [_WORDS.get(kind, kind).format(which) for kind, _, which in differing]


# 0.1.0 hashed other names, and these settings even at their defaults. Its fits are still found under those keys.
_FIRST_NAMES = {
    "version": "the algorithm", "seed": "the seed", "validation": "the validation years", "data": "the data of {}",
    "predictors": "the predictors of {}", "section": "[{}]", "model": "[model.{}]", "fit": "{}'s fit",
    "result": "the {}", "file": "its forecasts", "constant": "the constant's fit", "teacher": "the teacher",
    "given_members": "the members of your own", "input": "input {}",
}  # fmt: skip
_FIRST_SETTINGS = {
    "fitting": "target refit industry_dummies macro_scaling",
    "pls pcr": "max_components",
    "ridge ridge_h lasso lasso_h enet enet_h glm glm_h": "penalties ratio patience",
    "rf": "trees depth features_per_split",
    "gbrt gbrt_h": "trees patience depth eta",
    "xgb": "trials trees patience depth eta gamma alpha l2 columns_per_tree min_child_weight",
    "nn1 nn2 nn3 nn4 nn5": "search trials seeds epochs patience batch_size units l1 rate",
    "screened": "kept seeds",
    "average rank_average": "weights",
    "overrule": "share",
    "stack": "features",
    "distil": "teacher units rows epochs",
}


def as_in_first_release(key: Key, settings: Settings) -> Key:
    def hashed(section: str, chosen: str) -> dict[str, object]:
        values = settings.fitting.model_dump() if section == "fitting" else settings.model.get(section, {})
        always = [
            name for owners, names in _FIRST_SETTINGS.items() if section in owners.split() for name in names.split()
        ]
        return {name: value for name, value in values.items() if name in (*always, *json.loads(chosen))}

    translated = {}
    for name, value in key.items():
        kind, _, which = name.partition(":")
        if kind in ("section", "model"):
            value = fingerprint(hashed(which, value))
        elif kind == "teacher":
            version, _, chosen = value.partition(" ")
            value = fingerprint([int(version), hashed(settings.model["distil"]["teacher"], chosen)])
        translated[_FIRST_NAMES.get(kind, name).format(which)] = value
    return translated
