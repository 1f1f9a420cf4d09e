"""Adds a user's own model to a study, and takes it out."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl
import tomlkit

from premia.own_forecasts import describe_gaps, matched, own_path, write_own
from premia.own_names import check_own_name
from premia.plan import POOLED
from premia.running import build_features
from premia.settings_file import SETTINGS_FILE, parse_toml, read_settings_text, resolve_settings
from premia.settings_template import table_text
from premia.steps.analyses import YEARLY_ANALYSES
from premia.steps.features import FEATURES
from premia.steps.own import MATCHED_COLUMNS, estimator_basis
from premia.steps.yearly import windows_of
from premia.workspace import Workspace
from premia.years import describe_years
from premia_models.fitting import fit_year
from premia_schemas.errors import FitError, InputError, SettingsError
from premia_schemas.own_settings import OwnOptions
from premia_schemas.section import Section
from premia_store.atomic import write_atomically

if TYPE_CHECKING:
    from premia_sources.forecasts import ForecastTable


def add_estimator(
    workspace: Workspace,
    name: str,
    estimator: Any,
    grid: Mapping[str, Sequence[Any]] | None,
    ensembles: bool,
    max_gigabytes: float,
) -> None:
    """Every year is fitted afresh: nothing shows that an estimator's code is what it was last time."""
    from premia_models.estimators import as_model

    text = _settings_with(workspace, name, OwnOptions(own="estimator", ensembles=ensembles))
    model, settings = as_model(name, estimator, grid), workspace.settings
    build_features(workspace)
    _check_size(workspace, max_gigabytes)
    features, splits, parts, years = FEATURES.store(workspace), FEATURES.splits(workspace), [], {}
    for done, year in enumerate(splits):
        workspace.observer.reach(done, len(splits))
        with workspace.observer.task(f"Fitting {name} for {year}"):
            started = time.perf_counter()
            try:
                fit = fit_year(model, Section(), windows_of(workspace, year), settings.fitting, settings.seed, year)
                windows = {
                    "validation": fit.validation_forecasts,
                    "test": fit.final.predict(features.to_forecast(year)),
                }
            except FitError as error:
                cause = str(error.__cause__ or error).rstrip(".")
                raise FitError(f"{name} could not be fitted for {year}: {cause}. The study is as it was.") from error
        parts += [pl.DataFrame({"test_year": year, "window": key, "forecast": own}) for key, own in windows.items()]
        chosen = {"estimator": model.description, **fit.settings}
        facts = {"seconds": time.perf_counter() - started, "validation_mse": fit.validation_mse, "settings": chosen}
        years[year] = {"basis": estimator_basis(workspace, year), "facts": facts}
    _keep(workspace, name, pl.concat(parts), {"own": "estimator", "years": years}, text)


def add_table(
    workspace: Workspace, name: str, table: "ForecastTable", ensembles: bool, fill_missing: bool
) -> pl.DataFrame:
    """Returns the accounting of the table's rows."""
    text = _settings_with(workspace, name, OwnOptions(own="file", ensembles=ensembles, fill_missing=fill_missing))
    build_features(workspace)
    years = list(FEATURES.splits(workspace))
    rows = matched(FEATURES.store(workspace).table("panel", None, MATCHED_COLUMNS), table.rows)
    tested = rows.filter(pl.col("month").dt.year().is_in(years))
    _check_forecasts(table.name, tested, describe_years(years), fill_missing)
    _keep(workspace, name, table.rows.sort("month", "stock"), {"own": "file"}, text)
    in_study, in_test = rows["forecast"].count(), tested["forecast"].count()
    outcomes = {
        "kept: in a test year": in_test,
        "kept: in another year of the study": in_study - in_test,
        "unused: no such stock and month in the study": len(table.rows) - in_study,
        **table.dropped,
    }
    counts = [(table.name, outcome, count) for outcome, count in outcomes.items() if count]
    return pl.DataFrame(counts, ["input", "outcome", "rows"], orient="row")


def remove_model(workspace: Workspace, name: str) -> None:
    own = [model for model, options in workspace.settings.model.items() if "own" in options]
    if name not in own:
        raise SettingsError(
            f"{name!r} is not a model of your own; the study has {', '.join(own) or 'none'}. "
            f"To take out one of premia's, edit models in {SETTINGS_FILE}."
        )
    write_atomically(workspace.folder / SETTINGS_FILE, _edited(workspace, name, None).encode())
    own_path(workspace, name).unlink(missing_ok=True)


def _settings_with(workspace: Workspace, name: str, options: OwnOptions) -> str:
    check_own_name(name, [step.asset for step in (FEATURES, *YEARLY_ANALYSES, *POOLED)])
    return _edited(workspace, name, options)


def _edited(workspace: Workspace, name: str, options: OwnOptions | None) -> str:
    """study.toml with the model or without it, and otherwise as the user left it. The result is checked."""
    document = tomlkit.parse(workspace.settings_text)
    models = list(dict.fromkeys([*document.get("models", workspace.settings.models), name]))
    document["models"] = [model for model in models if options or model != name]
    if name in document.get("model", {}):
        del document["model"][name]
    text = tomlkit.dumps(document)
    if options:
        text = f"{text.rstrip()}\n\n{table_text(f'model.{name}', options)}\n"
    resolve_settings(parse_toml(text))
    return text


def _keep(workspace: Workspace, name: str, rows: pl.DataFrame, facts: dict[str, Any], settings_text: str) -> None:
    if read_settings_text(workspace.folder) != workspace.settings_text:
        raise SettingsError(f"{SETTINGS_FILE} changed while {name} was being added. Add it again.")
    write_own(workspace, name, rows, facts | {"horizon": workspace.settings.features.horizon})
    write_atomically(workspace.folder / SETTINGS_FILE, settings_text.encode())


def _check_size(workspace: Workspace, max_gigabytes: float) -> None:
    from premia_models.estimators import BYTES_A_VALUE

    settings, features = workspace.settings.fitting, FEATURES.store(workspace)
    last = FEATURES.splits(workspace)[max(FEATURES.splits(workspace))]
    years = last.fitted_years if settings.refit else last.training_years
    rows = sum(features.years[year].scored_rows for year in years)
    industries = features.table("panel", years, ["industry"])["industry"].drop_nulls().n_unique()
    predictors = len(features.features) * (1 + len(features.macro_variables)) + industries * settings.industry_dummies
    if (gigabytes := rows * predictors * BYTES_A_VALUE / 1e9) > max_gigabytes:
        raise SettingsError(
            f"The dense design for {last.test_year}, {rows:,} rows by {predictors:,} predictors, would take "
            f"{gigabytes:.3g} GB, and the limit is {max_gigabytes:g}. Use fewer characteristics or macro variables, "
            "or raise max_gigabytes if there is memory for that and for the estimator's own copies."
        )


def _check_forecasts(file: str, tested: pl.DataFrame, years: str, fill_missing: bool) -> None:
    if not tested["forecast"].count():
        stock, month = tested.select("stock", "month").row(0)
        raise InputError(
            f"{file} has no row for any stock and month of the test years, {years}. "
            f"The study's first is stock {stock} in {month:%Y-%m}: name stocks as it does."
        )
    if (gaps := describe_gaps(tested)) and not fill_missing:
        raise InputError(
            f"In the test years, {years}, {file} {gaps}. Models are compared on the same rows, so add those rows, "
            "narrow the test years, or give them the constant's forecast with --fill-missing. If each forecast is "
            "dated the month before the one it is for, use --lag 1."
        )
    forecasts, returns = (
        math.sqrt(tested.select(pl.col(key).pow(2).mean()).item() or 0) for key in ("forecast", "excess_return")
    )
    if forecasts > returns > 0:
        raise InputError(
            f"{file}'s forecasts are larger than the returns themselves (root mean square {forecasts:.3g} against "
            f"{returns:.3g}). Give excess returns as decimals, or use --percent. A score that only ranks stocks "
            "belongs among the inputs, as a signal."
        )
