"""Gets the forecasts of a user's own model, from an estimator or a table, and checks them."""

import math
import time
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import polars as pl

from premia.actions.own_entries import keep_model, settings_with
from premia.actions.running import build_features
from premia.folder.own_forecasts import describe_gaps, matched
from premia.folder.workspace import Workspace, absolute
from premia.periods import describe_years
from premia.steps.features import FEATURES
from premia.steps.forecasts.own import MATCHED_COLUMNS, estimator_basis
from premia.steps.forecasts.yearly import windows_of
from premia_models.fitting import fit_year, naming_failures
from premia_schemas.errors import FitError, InputError, LeakError, SettingsError
from premia_schemas.own_settings import OwnOptions
from premia_schemas.section import Section

if TYPE_CHECKING:
    from premia_sources.forecasts import ForecastTable

# Far above the features' threshold, since a good model of a simulated market passes that honestly.
_SURELY_A_LEAK = 0.5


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

    text = settings_with(workspace, name, OwnOptions(own="estimator", ensembles=ensembles))
    model, settings = as_model(name, estimator, grid), workspace.settings
    build_features(workspace)
    _check_size(workspace, max_gigabytes)
    features, splits, parts, years = FEATURES.store(workspace), FEATURES.splits(workspace), [], {}
    for done, year in enumerate(splits):
        workspace.observer.reach(done, len(splits))
        with workspace.observer.task(f"Fitting {name} for {year}"):
            rows, started = features.to_forecast(year), time.perf_counter()
            try:
                fit = fit_year(model, Section(), windows_of(workspace, year), settings.fitting, settings.seed, year)
                with naming_failures(name, year):
                    windows = {"validation": fit.validation_forecasts, "test": fit.final.predict(rows)}
            except FitError as error:
                cause = str(error.__cause__ or error).rstrip(".")
                raise FitError(f"{name} could not be fitted for {year}: {cause}. The study is as it was.") from error
        parts += [pl.DataFrame({"test_year": year, "window": key, "forecast": own}) for key, own in windows.items()]
        chosen = {"estimator": model.description, **fit.settings}
        facts = {"seconds": time.perf_counter() - started, "validation_mse": fit.validation_mse, "settings": chosen}
        years[year] = {"basis": estimator_basis(workspace, year), "facts": facts}
    keep_model(workspace, name, pl.concat(parts), {"own": "estimator", "years": years}, text)


def add_table(
    workspace: Workspace, name: str, table: "ForecastTable", ensembles: bool, fill_missing: bool
) -> pl.DataFrame:
    """Returns the accounting of the table's rows."""
    text = settings_with(workspace, name, OwnOptions(own="file", ensembles=ensembles, fill_missing=fill_missing))
    build_features(workspace)
    years = list(FEATURES.splits(workspace))
    rows = matched(FEATURES.store(workspace).table("panel", None, MATCHED_COLUMNS), table.rows)
    tested = rows.filter(pl.col("month").dt.year().is_in(years))
    _check_forecasts(table.name, tested, describe_years(years), fill_missing)
    if workspace.settings.features.leak_threshold < 1:
        _check_for_leak(table.name, tested)
    keep_model(workspace, name, table.rows.sort("month", "stock"), {"own": "file"}, text)
    in_study, in_test = rows["forecast"].count(), tested["forecast"].count()
    outcomes = {
        "kept: in a test year": in_test,
        "kept: in another year of the study": in_study - in_test,
        "unused: no such stock and month in the study": len(table.rows) - in_study,
        **table.dropped,
    }
    counts = [(table.name, outcome, count) for outcome, count in outcomes.items() if count]
    return pl.DataFrame(counts, ["input", "outcome", "rows"], orient="row")


def check_not_an_input(workspace: Workspace, table: object) -> None:
    if isinstance(table, str | PathLike) and workspace.is_input(path := absolute(table)):
        raise InputError(
            f"{path.name} is among the study's inputs, which are all read as data for the models. "
            "Move it elsewhere, and add it again."
        )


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
            f"{file} {gaps}, in the test years, {years}. Models are compared on the same rows, so add those rows, "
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


def _check_for_leak(file: str, tested: pl.DataFrame) -> None:
    months = tested.drop_nulls().group_by("month").agg(pl.corr("forecast", "excess_return", method="spearman"))
    correlation = months.select(pl.col("forecast").fill_nan(None).mean()).item() or 0
    if abs(correlation) > _SURELY_A_LEAK:
        raise LeakError(
            f"{file}'s forecasts have a mean rank correlation of {correlation:.2f} with the returns of their own "
            "month, so they must have seen them. Check the column, and whether the dates need --lag 1."
        )
