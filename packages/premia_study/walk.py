"""The walk-forward, in memory."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from premia_models.splits import yearly_splits
from premia_schemas.errors import SettingsError
from premia_schemas.panel_settings import PanelSettings
from premia_schemas.presets import overlay
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_schemas.section import Section
from premia_schemas.settings import Settings
from premia_study.fits import TestYear, YearFit, fit_in_memory, fit_label, relative_effort
from premia_study.panel import Panel
from premia_study.periods import choose_years
from premia_study.progress import watch
from premia_study.results import Results
from premia_study.settings import COLUMN_NAMES, ModelSpec, model_specs, new_settings, suited_to_data
from premia_study.settings_text import settings_text


def walk_forward(
    panel: Panel,
    models: Sequence[str] | Mapping[str, Any] | None = None,
    *,
    first_test_year: int | None = None,
    validation_years: int | None = None,
    years: Iterable[int] | None = None,
    max_gigabytes: float = 4,
    progress: bool = True,
    **settings: Any,
) -> Results:
    """Forecasts each test year with models that were trained and tuned on earlier years alone.

    For test year Y with V validation years, a model is trained on the years before Y − V, and its options are chosen
    by their squared error over Y − V to Y − 1 (Gu, Kelly and Xiu 2020). A stored study runs the same code, and gives
    the same forecasts to the bit.

    Args:
        panel: From `Panel.from_frame`.
        models: Names of premia's models and ensembles. Or a mapping from names of your choice to such a name, one of
            `premia.models`, a scikit-learn regressor, or a pair of a regressor and a grid to tune it on. The
            constant, `mean`, is always added. By default, the preset's.
        first_test_year: By default, half the years are tested.
        validation_years: By default, a fifth of the years.
        years: Only these test years.
        max_gigabytes: The limit on the dense design that a regressor of your own gets.
        progress: Whether to show a progress bar.
        **settings: As in study.toml, such as `preset="quick"`, `seed=1` or `fitting={"target": "rank"}`.

    Example:
        >>> result = premia.walk_forward(panel, ["pls", "lasso"], first_test_year=2005, validation_years=4)
        >>> result.table("r2")
    """
    if not isinstance(panel, Panel) or panel.origin is None:
        raise SettingsError("walk_forward takes a panel. Make one of your frame with premia.Panel.from_frame.")
    if misplaced := settings.keys() & PanelSettings.model_fields.keys():
        raise SettingsError(f"{min(misplaced)} decides what the panel holds, so give it to Panel.from_frame.")
    named = _by_name(models)
    listed = {} if models is None else {"models": [model for model in named.values() if isinstance(model, str)]}
    written = overlay({"preset": panel.origin.settings.preset, **listed}, settings)
    chosen = new_settings(written, first_test_year, validation_years)
    chosen = chosen.model_copy(
        update={name: getattr(panel.origin.settings, name) for name in PanelSettings.model_fields}
    )
    split = {"first_test_year": first_test_year, "validation_years": validation_years, **settings.get("split", {})}
    chosen, notes = suited_to_data(chosen, panel.features, panel.rows_by_year, split)
    specs = _specs(named, chosen, panel)
    test_years = [
        TestYear(panel, chosen, year) for year in choose_years(yearly_splits(panel.rows_by_year, chosen.split), years)
    ]
    if any(spec.is_regressor for spec in specs.values()):
        from premia_study.regressors import check_size

        check_size(test_years[-1], max_gigabytes)
    fits: dict[str, dict[int, YearFit]] = {name: {} for name in specs}
    with watch(progress) as observer:
        observer.expect(
            {
                fit_label(name, year.year): relative_effort(specs[name].method) * year.fitted_rows
                for year in test_years
                for name in specs
            }
        )
        for year in test_years:
            fit_of = fit_in_memory(year, specs, observer.task)
            for name in specs:
                fits[name][year.year] = fit_of(name)
                with observer.task(f"Forecasting with {name} for {year.year}"):
                    _ = fits[name][year.year].forecasts
    return Results(panel, chosen, fits, settings_text=settings_text(chosen), setup_notes=notes)


def _by_name(models: Sequence[str] | Mapping[str, Any] | None) -> dict[str, Any]:
    if isinstance(models, Mapping):
        named = {name: model.strip().lower() if isinstance(model, str) else model for name, model in models.items()}
    else:
        listed = [models] if isinstance(models, str) else list(models or ())
        if odd := [model for model in listed if not isinstance(model, str)]:
            raise SettingsError(f'Give each model a name, as in models={{"mine": {type(odd[0]).__name__}()}}.')
        named = {name.strip().lower(): name.strip().lower() for name in listed}
    for name, model in named.items():
        is_constant = name == CONSTANT_MODEL and not (isinstance(model, str) and model == name)
        # polars takes * and ^...$ for patterns that select other columns.
        if not isinstance(name, str) or name in ("", "*", *COLUMN_NAMES) or name.startswith("^") or is_constant:
            raise SettingsError(f"{name!r} has another use in a study, and cannot name a model. Choose another name.")
    return named


def _specs(named: Mapping[str, Any], settings: Settings, panel: Panel) -> dict[str, ModelSpec]:
    usual, specs = model_specs(settings), {}
    for name, model in named.items():
        if not isinstance(model, str):
            specs[name] = _object_spec(name, model, panel)
        elif model in usual:
            specs[name] = replace(usual[model], name=name)
    # The constant, and distil's teacher.
    unnamed = {
        name: spec for name, spec in usual.items() if name not in [m for m in named.values() if isinstance(m, str)]
    }
    return (
        {CONSTANT_MODEL: usual[CONSTANT_MODEL]}
        | specs
        | {name: spec for name, spec in unnamed.items() if name not in specs}
    )


def _object_spec(name: str, model: Any, panel: Panel) -> ModelSpec:
    from premia_study.estimators import Estimator
    from premia_study.regressors import as_model

    if isinstance(model, Estimator):
        return model.spec(name)
    regressor, grid = model if isinstance(model, tuple) and len(model) == 2 else (model, None)
    return ModelSpec(name, as_model(name, regressor, grid, panel.macro_variables), Section())
