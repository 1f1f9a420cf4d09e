"""Runs the simulation of Gu, Kelly and Xiu's autoencoder paper through premia's factor models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from premia_features.design import PanelArrays
from premia_models.contract import Model
from premia_models.factors.autoencoder import AUTOENCODER
from premia_models.factors.forecaster import FactorModel, common_part
from premia_models.factors.ipca import IPCA
from premia_models.fitting import Windows, fit_year
from premia_schemas.arrays import Doubles
from premia_schemas.errors import SettingsError
from premia_schemas.fitting_settings import FittingSettings
from premia_simulate.factor_draws import FACTORS, draw_factor_panel, published_factor_r2
from premia_simulate.montecarlo import STOCKS, WINDOW_MONTHS, Case
from premia_store.artefact import Address
from premia_store.fingerprints import fingerprint
from premia_store.store import Store
from premia_study.progress import Observer

# Raise it when the same seed would give another draw.
_VERSION = "factors 1"
_FITTED_MONTHS, _ORACLE = 2 * WINDOW_MONTHS, "oracle"
_MEASURES = ("total_r2", "predictive_r2")
_MODELS: dict[str, tuple[Model[Any], dict[str, Any]]] = {
    "ipca": (IPCA, {"factors": (FACTORS, FACTORS), "constant": False}),
    **{
        name + suffix: (AUTOENCODER, {"factors": (FACTORS,), "widths": widths, "encoder": encoder, "l1": (1e-5, 1e-3)})
        for suffix, encoder in (("", "loadings"), ("_portfolios", "portfolios"))
        for name, widths in (("ca1", (32,)), ("ca2", (32, 16)))
    },
}


def factor_model_names(models: Sequence[str] | None) -> list[str]:
    if unknown := [name for name in models or () if name not in _MODELS]:
        raise SettingsError(
            f"The autoencoder paper's simulation has no {unknown[0]!r}. Choose from {', '.join(_MODELS)}."
        )
    return list(dict.fromkeys(models or _MODELS))


def factor_monte_carlo(
    store: Store,
    models: Sequence[str],
    seed: int,
    cases: Sequence[Case],
    characteristics: int,
    repetitions: int,
    observer: Observer,
) -> pl.DataFrame:
    """Each score is kept in `store`, so a later call goes on."""
    draws, lines = [(case, repetition) for repetition in range(repetitions) for case in cases], []
    for done, (case, repetition) in enumerate(draws):
        observer.reach(done, len(draws))
        with observer.task(f"Case {case}, repetition {repetition + 1} of {repetitions}"):
            for name in (*models, _ORACLE):
                scores = _kept_scores(store, name, case, characteristics, seed, repetition)
                published = published_factor_r2(case, characteristics).get(name.partition("_")[0], (None, None))
                lines.append((case, name, *(scores[measure] for measure in _MEASURES), *published))
    figures = [*_MEASURES, *(f"published_{measure}" for measure in _MEASURES)]
    table = pl.DataFrame(
        lines, {"case": pl.String, "model": pl.String} | dict.fromkeys(figures, pl.Float64), orient="row"
    )
    columns = [
        expression
        for name in _MEASURES
        for expression in (
            pl.col(name).mean(),
            (pl.col(name).std() / pl.len().sqrt()).alias(name.replace("r2", "se")),
            pl.col(f"published_{name}").first(),
        )
    ]
    return table.group_by("case", "model", maintain_order=True).agg(pl.len().alias("repetitions"), *columns)


def _kept_scores(
    store: Store, name: str, case: Case, characteristics: int, seed: int, repetition: int
) -> dict[str, float]:
    key = {"draw": fingerprint([_VERSION, case, characteristics, seed, repetition])}
    if name != _ORACLE:
        model, options = _MODELS[name]
        key["model"] = fingerprint([model.version, model.options(**options).model_dump()])
    if kept := store.find(Address(name, case, fingerprint(key))):
        return dict(kept.record)
    panel, loadings = draw_factor_panel(case, characteristics, seed, repetition)
    test = panel.window(_FITTED_MONTHS, len(panel.macro))
    values = _oracle(panel, loadings) if name == _ORACLE else _fitted(name, panel, test, seed, repetition)
    scores = {
        measure: float(100 * (1 - np.sum(np.square(test.returns - each)) / np.sum(np.square(test.returns))))
        for measure, each in zip(_MEASURES, values, strict=True)
    }
    with store.transaction() as transaction:
        transaction.put(name, case, key, {}, scores)
    return scores


def _fitted(name: str, panel: PanelArrays, test: PanelArrays, seed: int, repetition: int) -> tuple[Doubles, Doubles]:
    """The test months' explained returns and forecasts."""
    model, options = _MODELS[name]
    windows = Windows.split(panel.window(0, _FITTED_MONTHS), WINDOW_MONTHS)
    final = fit_year(model, model.options(**options), windows, FittingSettings(refit=True), seed, repetition).final
    assert isinstance(final.forecaster, FactorModel)
    return final.forecaster.explained(test), final.predict(test)


def _oracle(panel: PanelArrays, loadings: Doubles) -> tuple[Doubles, Doubles]:
    """It knows the loadings, and estimates the factors as IPCA does."""
    months = zip(loadings.reshape(-1, STOCKS, FACTORS), panel.returns.reshape(-1, STOCKS), strict=True)
    factors, test = np.array([np.linalg.lstsq(*month)[0] for month in months]), slice(_FITTED_MONTHS * STOCKS, None)
    return common_part(panel, loadings, factors)[test], loadings[test] @ factors[:_FITTED_MONTHS].mean(axis=0)
