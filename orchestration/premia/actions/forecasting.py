"""One month's ranked forecasts. They are the walk-forward's own, so the backtest later repeats them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from premia.actions.forecast_sources import describe_sources
from premia.actions.running import build_features, choose_models
from premia.folder.workspace import Workspace
from premia.periods import as_month
from premia.steps.explaining.rows import month_contributions
from premia.steps.features import FEATURES
from premia.steps.forecasts import forecast_steps
from premia.steps.forecasts.yearly import Forecast
from premia.steps.step import Step
from premia_evaluation import deciles
from premia_evaluation.rank_correlation import is_flat
from premia_explain.names import BASE
from premia_models.registry import MODELS
from premia_schemas.errors import SettingsError
from premia_schemas.explanation_tables import WHY_UNEXPLAINED
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_store.features import FeatureStore

_PREFERRED = "blend"


@dataclass(frozen=True)
class MonthForecast:
    table: pl.DataFrame
    """rank, model, stock, month, forecast, decile, market_cap, and driver_1, contribution_1 and so on."""
    model: str
    month: date
    horizon: int
    """How many months' excess return is forecast."""
    fingerprint: str
    """The fit's, as in the `fits` table."""
    sources: dict[str, str]
    """The fit, and the dates of the data behind it and the forecast."""
    notes: list[str]
    simulated: bool


def forecast_month(workspace: Workspace, model: str | None, month: str | date | None, drivers: int) -> MonthForecast:
    """Builds the features and the fits of that month's year, where they are stale, and nothing else."""
    settings = workspace.settings
    choose_models(workspace, model)
    wanted = None if month is None else as_month(month)
    # The last test year ends the backtest. It is no reason to forecast a month that is long past.
    open_ended = settings.split.model_copy(update={"last_test_year": None})
    workspace.settings = settings.model_copy(update={"split": open_ended})
    build_features(workspace)
    features, splits = FEATURES.store(workspace), FEATURES.splits(workspace)
    day = _choose_month(features, list(splits), wanted)
    steps = forecast_steps(settings.models)
    model, why, notes = _choose_model(workspace, steps, day.year) if model is None else (model, "as asked", [])
    _build(workspace, [steps[model]], day.year)
    stored, fit = steps[model].ensure(workspace, day.year), steps[model].fit.ensure(workspace, day.year)
    if not stored.facts["rows"]:
        raise SettingsError(f"{model} has no forecasts for {day:%Y-%m}: {stored.facts['absent']}")

    known = features.table("panel", [day.year], ["market_cap", "excess_return"])
    rows = stored.table("forecasts").hstack(known).filter(month=day)
    table = _ranked(rows, model)
    if (table["rank"] == 1).all():
        notes.append(f"{model} gives every stock the same forecast for {day:%Y-%m}, so there is no ranking.")
    elif shared := table["decile"].null_count():
        notes.append(f"{shared:,} stocks have no decile: they are tied across a breakpoint, or fewer than ten.")
    if left_out := fit.facts["settings"].get("left_out"):
        notes.append(f"{model} goes without {', '.join(left_out)} in {day.year}, lacking the forecasts that it needs.")
    if rows["excess_return"].count() and fit.facts.get("own") != "file":
        notes.append(f"The data already holds returns for {day:%Y-%m}. The forecasts do not use them.")
    if drivers > 0:
        with workspace.observer.task("Finding each stock's drivers"):
            contributions = month_contributions(workspace, model, day)
        if contributions is None:
            notes.append(f"{model} has no drivers: {WHY_UNEXPLAINED}.")
        else:
            table = table.join(main_drivers(contributions, drivers), "stock", "left", maintain_order="left")
    sources = {"Model": f"{model}, {why}", **describe_sources(workspace, fit, splits[day.year], day)}
    facts = features.index.facts
    notes += facts["caveats"]
    return MonthForecast(
        table, model, day, features.horizon, fit.address.fingerprint, sources, notes, facts["simulated"]
    )


def main_drivers(contributions: pl.DataFrame, count: int) -> pl.DataFrame:
    """Each stock's largest contributions, whatever their sign. One of zero is no driver."""
    parts = contributions.drop("stock", BASE)
    values, names = parts.to_numpy().astype(np.float64), pl.Series(parts.columns)
    columns = [contributions["stock"]]
    for place, chosen in enumerate(np.argsort(-np.abs(values), axis=1, kind="stable").T[:count], 1):
        sizes = pl.Series(f"contribution_{place}", values[np.arange(len(values)), chosen])
        columns += [names.gather(chosen).alias(f"driver_{place}").set(sizes == 0, None), sizes.set(sizes == 0, None)]
    return pl.DataFrame(columns)


def _choose_month(features: FeatureStore, test_years: list[int], wanted: date | None) -> date:
    months: list[date] = features.table("macro", test_years, ["month"])["month"].to_list()
    if found := [month for month in months if wanted in (None, month)]:
        return found[-1]
    raise SettingsError(
        f"There are no forecasts for {wanted:%Y-%m}. Choose a month from {months[0]:%Y-%m} to {months[-1]:%Y-%m}."
    )


def _choose_model(workspace: Workspace, steps: dict[str, Forecast], year: int) -> tuple[str, str, list[str]]:
    """The model, why, and notes. Only the validation years have a say: a pick by test results would be hindsight."""
    if _PREFERRED in steps:
        return _PREFERRED, "which weighs the study's models on the validation years", []
    single = {name: step for name, step in steps.items() if name in MODELS}
    _build(workspace, list(single.values()), year)
    errors = {name: step.fit.ensure(workspace, year).facts["validation_mse"] for name, step in single.items()}
    constant = errors.pop(CONSTANT_MODEL)
    if not errors:
        return CONSTANT_MODEL, "the study's only model", []
    best = min(sorted(errors), key=errors.__getitem__)
    warning = "No model beat the constant forecast on the validation years, so this ranking may be noise."
    return best, "which had the least error on the validation years", [warning] * (errors[best] >= constant)


def _build(workspace: Workspace, wanted: list[Forecast], year: int) -> None:
    stale = {step.asset: step for step in _with_needs(wanted) if isinstance(step, Forecast)}
    stale = {name: step for name, step in stale.items() if not step.fresh(workspace, year)}
    if stale:
        from premia.assets.launch import materialize

        fits = [step.fit for step in stale.values() if not step.fit.fresh(workspace, year)]
        workspace.observer.expect({fit.label(year): fit.effort(workspace, year) for fit in fits})
        materialize(workspace, list(stale.values()), [year])


def _with_needs(steps: Sequence[Step]) -> list[Step]:
    return [each for step in steps for each in (*_with_needs(step.needs), step)]


def _ranked(rows: pl.DataFrame, model: str) -> pl.DataFrame:
    # As in the portfolios, differences that are only rounding order nothing.
    order = pl.repeat(0, pl.len()) if is_flat(rows["forecast"].to_numpy()) else pl.col("forecast")
    return rows.select(
        order.rank("min", descending=True).alias("rank"),
        pl.lit(model).alias("model"),
        "stock",
        "month",
        "forecast",
        deciles(rows["forecast"])["decile"],
        "market_cap",
    ).sort("rank", "stock")
