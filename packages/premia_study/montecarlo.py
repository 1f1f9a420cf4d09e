"""Runs Gu, Kelly and Xiu's simulation through premia's own models and search."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from premia_models.fitting import Windows, fit_version, fit_year
from premia_models.registry import COMBINERS, MODELS
from premia_schemas.errors import SettingsError
from premia_schemas.presets import overlay
from premia_schemas.settings import Settings
from premia_simulate.montecarlo import WINDOW_MONTHS, Case, Draw, draw, published_r2
from premia_store.artefact import Address
from premia_store.fingerprints import fingerprint
from premia_store.store import Store
from premia_study.progress import Observer
from premia_study.settings import STAND_IN_SPLIT, resolve_settings

# Raise it when the same seed would give another draw.
_VERSION = "1"
_AS_PUBLISHED = {
    "fitting": {"macro_scaling": "none"},
    "model": {name: {"max_components": 30} for name in ("pls", "pcr")},
}


def monte_carlo(
    store: Store,
    settings: Settings,
    cases: Sequence[Case],
    characteristics: int,
    repetitions: int,
    observer: Observer,
) -> pl.DataFrame:
    """Each score is kept in `store`, so a later call goes on."""
    draws = [(case, repetition) for repetition in range(repetitions) for case in cases]
    scores = []
    for done, (case, repetition) in enumerate(draws):
        observer.reach(done, len(draws))
        with observer.task(f"Case {case}, repetition {repetition + 1} of {repetitions}"):
            r2 = _score(store, settings, case, characteristics, repetition)
        scores += [(case, model, value, r2["oracle"] - value) for model, value in r2.items()]
    return _summarise(pl.DataFrame(scores, ["case", "model", "r2", "shortfall"], orient="row"), characteristics)


def monte_carlo_settings(chosen: Mapping[str, Any]) -> Settings:
    """`chosen` holds settings as study.toml would."""
    written = overlay({"preset": "gkx", "split": STAND_IN_SPLIT}, chosen)
    if written["preset"] == "gkx":
        written = overlay({"models": [model for model in published_r2("a", 50) if model in MODELS]}, written)
        written = overlay(_AS_PUBLISHED, written)
    settings = resolve_settings(written)
    if unfit := [name for name in settings.models if name in MODELS and MODELS[name].characteristics]:
        raise SettingsError(f"{unfit[0]} needs real characteristics, which the simulation does not have. Leave it out.")
    if others := [name for name in settings.models if name not in MODELS and name not in COMBINERS]:
        raise SettingsError(f"{others[0]} runs only in a study. Leave it out.")
    return settings


def _score(store: Store, settings: Settings, case: Case, characteristics: int, repetition: int) -> dict[str, float]:
    """Each model's R² on one draw, and the oracles'."""

    @cache
    def drawn() -> Draw:
        return draw(case, characteristics, settings.seed, repetition)

    @cache
    def forecasts(name: str) -> tuple[np.ndarray, np.ndarray]:
        """For the validation months, and for the test months."""
        history, test = (drawn().panel.window(a * WINDOW_MONTHS, b * WINDOW_MONTHS) for a, b in ((0, 2), (2, 3)))
        options = MODELS[name].options(**settings.model[name])
        fit = fit_year(
            MODELS[name], options, Windows.split(history, WINDOW_MONTHS), settings.fitting, settings.seed, repetition
        )
        return fit.validation_forecasts, fit.final.predict(test)

    members = sorted(name for name in settings.models if name in MODELS)

    def test_forecasts(name: str) -> np.ndarray:
        if name in MODELS:
            return forecasts(name)[1]
        if name not in COMBINERS:
            return drawn().oracle(WINDOW_MONTHS * (1 if name == "oracle" else 2))
        validation, test = ({member: forecasts(member)[part] for member in members} for part in (0, 1))
        combiner = COMBINERS[name]
        rows = [drawn().panel.window(n * WINDOW_MONTHS, (n + 1) * WINDOW_MONTHS) for n in (1, 2)]
        rule = combiner.learn(members, validation, rows[0], combiner.options(**settings.model[name]))
        return combiner.apply(rule, test, rows[1])

    scores = {}
    for name in (*settings.models, "oracle", "oracle_refitted"):
        used = members if name in COMBINERS else [name] if name in MODELS else []
        key = {
            "draw": fingerprint([_VERSION, case, characteristics, settings.seed, repetition]),
            "ensemble": fingerprint([COMBINERS[name].version, settings.model[name]]) if name in COMBINERS else "",
            **{
                m: fingerprint(
                    [
                        fit_version(MODELS[m], settings.fitting, True),
                        settings.model[m],
                        settings.fitting.model_dump(exclude_defaults=True),
                    ]
                )
                for m in used
            },
        }
        if kept := store.find(Address(name, case, fingerprint(key))):
            scores[name] = kept.record["r2"]
            continue
        scores[name] = drawn().r2(test_forecasts(name))
        with store.transaction() as transaction:
            transaction.put(name, case, key, {}, {"r2": scores[name]})
    return scores


def _summarise(scores: pl.DataFrame, characteristics: int) -> pl.DataFrame:
    """One draw's R² is noisy, but much of that noise is shared with the oracle's, so shortfalls are compared."""
    columns = [
        expression
        for name in ("r2", "shortfall")
        for expression in (pl.col(name).mean(), (pl.col(name).std() / pl.len().sqrt()).alias(f"{name}_se"))
    ]
    table = scores.group_by("case", "model", maintain_order=True).agg(pl.len().alias("repetitions"), *columns)
    published = [published_r2(case, characteristics) for case in table["case"]]
    r2 = pl.Series(
        [figures.get(model) for figures, model in zip(published, table["model"], strict=True)], dtype=pl.Float64
    )
    oracle = pl.Series([figures.get("oracle") for figures in published], dtype=pl.Float64)
    return table.with_columns(published_r2=r2, published_shortfall=oracle - r2)
