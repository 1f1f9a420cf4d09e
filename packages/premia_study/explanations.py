"""Explains a study's models: each test year's importance and SHAP values, those pooled, and single forecasts."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from premia_explain.effects import effect_rows, marginal_effects
from premia_explain.importance import added_errors, importance, neutralised, shuffled
from premia_explain.parts import BASE, INDUSTRY, Combination, Recorded, as_seen
from premia_explain.shapley import Contributions, combined_shap, fitted_shap
from premia_explain.shifts import fitted_shifts
from premia_explain.summaries import absolute_sums, largest, mean_absolute, steps_to_forecast
from premia_features.design import NO_INDUSTRY, PanelArrays
from premia_models.fitted import Fitted
from premia_models.mix import MIX
from premia_schemas.arrays import Doubles, Integers
from premia_schemas.errors import SettingsError
from premia_schemas.records import ExplanationRecord
from premia_schemas.registry import PAST_SIGNALS, PAST_THEME
from premia_schemas.settings import WHY_UNEXPLAINED
from premia_study.fits import TestYear, YearFit
from premia_study.panel import Panel, Tables
from premia_study.scoring import EVALUATION, Analysis, Fits, Outcome, YearlyExplanation

if TYPE_CHECKING:
    import shap

_TRAINING_MONTHS = 24
_BEESWARM_ROWS = 200
_MODELS_DRAWN, _EXTREMES, _STEPS = 3, 5, 8
# The forecasts of made-up rows that a year's recorded SHAP values may take, beyond the two orderings they need.
_RECORDING_BUDGET = 1_000_000


def _fitted_macro(year: TestYear) -> Doubles:
    split, variables = year.split, year.panel.macro_variables
    months = year.panel.rows("macro", split.fitted_years if year.settings.fitting.refit else split.training_years)
    return months.select(variables).drop_nulls().to_numpy() if variables else np.empty((1, 0))


def _alterations(year: TestYear, rows: PanelArrays) -> dict[str, PanelArrays]:
    macro, random = _fitted_macro(year), np.random.default_rng([year.settings.seed, year.year])
    return {"zero": neutralised(rows, macro), "permute": shuffled(rows, macro, random)}


def _importance(year: TestYear, models: Mapping[str, Combination]) -> Iterator[tuple[str, Tables]]:
    from premia_evaluation.scored_rows import size_groups

    variables, test, scorable = year.panel.macro_variables, year.test, models
    if year.settings.explain.importance_on == "training":
        scored = _training_months(year)
        groups = pl.DataFrame({"all": np.ones(len(scored.returns), bool)})
        # What was recorded of a user's model covers the test rows only.
        scorable = {name: model for name, model in models.items() if not model.has_recorded_term}
    else:
        rows = year.rows("month", "market_cap", "excess_return")
        scored, groups = replace(test, returns=rows["excess_return"].to_numpy()), size_groups(rows)
    errors: dict[str, pl.DataFrame] = {}
    for alike, seen in as_seen(scorable, scored):
        errors |= added_errors(alike, seen, groups, _alterations(year, seen), variables)
    for alike, seen in as_seen(models, test):
        for model, effects in marginal_effects(alike, seen, _fitted_macro(year), variables):
            yield model, {"effects": effects} | ({"errors": errors[model]} if model in errors else {})


def _training_months(year: TestYear) -> PanelArrays:
    window = year.windows.history if year.settings.fitting.refit else year.windows.training
    months = np.arange(len(window.macro))
    chosen = np.isin(months, np.linspace(0, months[-1], _TRAINING_MONTHS).round())
    return window.take(np.flatnonzero(np.repeat(chosen, np.diff(window.starts))))


def _shap(year: TestYear, models: Mapping[str, Combination]) -> Iterator[tuple[str, Tables]]:
    from premia_evaluation.scored_rows import size_groups

    settings, keys = year.settings, year.rows("month", "market_cap")
    rows = np.random.default_rng([settings.seed, year.year]).permutation(len(keys))[: settings.explain.shap_rows]
    groups, themes = size_groups(keys)[rows], dict(year.panel.tables["features"].select("feature", "theme").rows())
    themes |= dict.fromkeys(PAST_SIGNALS, PAST_THEME)
    for model, sample in _contributions(year, models, rows):
        sums = absolute_sums(sample, groups, year.panel.macro_variables, themes)
        kept = pl.DataFrame(sample.by_characteristic())[:_BEESWARM_ROWS].cast(pl.Float32)
        # Capitalised, so as to collide with no feature.
        kept = kept.with_columns(Row=rows[:_BEESWARM_ROWS])
        yield model, {"sums": sums.with_columns(weight=len(keys) / len(rows)), "kept": kept}


def _contributions(
    year: TestYear, models: Mapping[str, Combination], rows: Integers
) -> Iterator[tuple[str, Contributions]]:
    for alike, seen in as_seen(models, year.test):
        yield from combined_shap(alike, seen, rows, year.settings.explain.orderings, year.settings.seed)


def record_answers(fitted: Fitted, year: TestYear) -> Recorded:
    """Asks a model that cannot be stored all that any later explanation of this year needs."""
    test, settings = year.test, year.settings
    rows = np.arange(len(test.returns))
    orderings = min(settings.explain.orderings, 2 * max(1, _RECORDING_BUDGET // (2 * len(rows) * test.width)))
    named = fitted_shap(fitted, test, rows, orderings, settings.seed).by_characteristic()
    return Recorded(
        fitted.predict(test),
        {method: fitted_shifts(fitted, test, other) for method, other in _alterations(year, test).items()},
        fitted.predict(effect_rows(test, _fitted_macro(year), year.panel.macro_variables)[1]),
        np.column_stack([named.get(name, np.zeros(len(rows))) for name in (*test.names, INDUSTRY)]).astype(np.float32),
        fitted.encoding.industries,
    )


def _pool(study: Fits) -> Outcome[ExplanationRecord]:
    settings = study.settings.explain
    if not settings.enabled:
        return Outcome(ExplanationRecord(why_no_tables="Explanations are switched off under [explain]."))
    altered, sampled = (_by_model(study, explanation) for explanation in (IMPORTANCE, SHAP))
    by_model = [_pooled(model, altered[model], sampled[model]) for model in sampled]
    tables = {name: pl.concat(part[name] for part in by_model if name in part) for name in by_model[0]}
    dummies = {
        f"{INDUSTRY} {code:02}": f"{INDUSTRY} {name}" for code, name in study.panel.record.industry_names.items()
    }
    tables["shap"] = tables["shap"].with_columns(pl.col("name").replace(dummies))
    varying = set(tables["shap"].filter(pl.col("mean_abs") > 0)["model"])
    # The best ensembles would repeat the best model's pictures.
    ranking = sorted(study.ranking, key=lambda model: model != MIX.name)
    best = [model for model in ranking if model in varying and model not in study.ensembles][:_MODELS_DRAWN]
    # A study in memory may name its models in capitals.
    spelt = (name if name in varying else name.lower() for name in settings.pictured)
    named = [model for model in dict.fromkeys(spelt) if model in varying]
    if drawn := named if settings.pictured else best:
        tables["shap_sample"] = _sampled_values(study, {model: sampled[model] for model in drawn})
        if extremes := [part for model in drawn for part in _extreme_forecasts(study, model, sampled[model])]:
            tables["shap_extremes"] = pl.concat(extremes)
    lacking = {model: sorted(set(study.test_years) - set(sampled.get(model, ()))) for model in study.models}
    unexplained = {model: years for model, years in lacking.items() if years}
    return Outcome(ExplanationRecord(drawn=drawn, unexplained=unexplained, settings=settings), tables)


def _by_model(study: Fits, explanation: YearlyExplanation) -> dict[str, dict[int, Tables]]:
    years = {year: study.explained(explanation, year) for year in study.test_years}
    models = {model: {year: found[model] for year, found in years.items() if model in found} for model in study.models}
    return {model: by_year for model, by_year in models.items() if by_year}


def _pooled(model: str, altered: Mapping[int, Tables], sampled: Mapping[int, Tables]) -> Tables:
    def stacked(years: Mapping[int, Tables], name: str) -> pl.DataFrame:
        frames = (found[name].with_columns(test_year=pl.lit(year, pl.Int64)) for year, found in years.items())
        return pl.concat(frames).with_columns(model=pl.lit(model))

    sums, is_theme = stacked(sampled, "sums"), pl.col("level") == "theme"
    curves = stacked(altered, "effects").group_by(
        "model", "characteristic", "given", "level", "percentile", maintain_order=True
    )
    sizes = mean_absolute(sums, ["model"])
    tables = {
        "shap": sizes.filter(~is_theme),
        "shap_by_year": mean_absolute(sums.filter(pl.col("level") != "predictor"), ["model", "test_year"]),
        "shap_by_theme": sizes.filter(is_theme).drop("level").rename({"name": "theme"}),
        "effects": curves.agg(pl.col("effect").mean()),
    }
    if scored := {year: found for year, found in altered.items() if "errors" in found}:
        errors = stacked(scored, "errors")
        tables["importance_by_group"] = falls = importance(errors, ["model"])
        tables["importance"] = falls.filter(group="all").drop("group")
        tables["importance_by_year"] = importance(errors, ["model", "test_year"])
    return tables


def _sampled_values(study: Fits, models: Mapping[str, Mapping[int, Tables]]) -> pl.DataFrame:
    """model, name, value and contribution, for the same few rows from each year."""
    frames = []
    for year in study.test_years:
        for model in (model for model, years in models.items() if year in years):
            kept = models[model][year]["kept"].head(max(1, _BEESWARM_ROWS // len(study.test_years)))
            values = study.panel.rows("panel", [year], study.panel.features)
            if PAST_SIGNALS.keys() <= set(kept.columns):
                values = values.hstack(pl.DataFrame(study.panel.past(year), list(PAST_SIGNALS), orient="row"))
            names = values.columns
            columns = {
                "name": [name for name in names for _ in range(len(kept))],
                "value": pl.concat(values[kept["Row"]].get_columns()),
                "contribution": pl.concat(kept.select(names).get_columns()),
            }
            frames.append(pl.DataFrame({"model": model, **columns}))
    return pl.concat(frames)


def _extreme_forecasts(study: Fits, model: str, years: Collection[int]) -> Iterator[pl.DataFrame]:
    """The steps to the model's best and worst forecasts by absolute error, in the best of these years by R²."""
    from premia_evaluation.within_month import is_flat

    scores = study.outcome(EVALUATION).tables["r2_by_year"].filter(pl.col("test_year").is_in(years), model=model)
    by_r2 = scores.drop_nulls("r2").sort("r2", descending=True, maintain_order=True)["test_year"]
    if not (fits := [study.fits[model][year] for year in by_r2]):
        return
    # A flat forecast can score best, and has nothing to show.
    fit = next((fit for fit in fits if not is_flat(fit.forecasts)), fits[0])
    rows = fit.year.rows("stock", "month", "excess_return").insert_column(2, pl.Series("forecast", fit.forecasts))
    error = (pl.col("excess_return") - pl.col("forecast")).abs()
    ranked = rows.with_row_index("row").drop_nulls("excess_return").sort(error, maintain_order=True)
    ends = {"best": ranked.head(_EXTREMES), "worst": ranked.tail(_EXTREMES).reverse()}
    places = pl.concat(ends.values())["row"].to_list()
    drivers = dict(zip(places, explain_rows(fit, places).drivers(), strict=True))
    for end, chosen in ends.items():
        for picture, drawn in (("decision", chosen), ("waterfall", chosen.head(1))):
            shown = largest(pl.concat(drivers[row] for row in drawn["row"]), _STEPS)
            for row in drawn.iter_slices(1):
                steps = waterfall_steps(drivers[row["row"].item()], shown, study.panel)
                keys = row.with_columns(model=pl.lit(model), extreme=pl.lit(end), picture=pl.lit(picture))
                yield keys.join(steps, how="cross", maintain_order="right")


def waterfall_steps(drivers: pl.DataFrame, shown: list[str], panel: Panel) -> pl.DataFrame:
    """From one row's base to its forecast, with what each step means and the name of the stock's industry."""
    steps = steps_to_forecast(drivers, shown, panel.meanings)
    code = next(iter(drivers.filter(name=INDUSTRY)["value"].drop_nulls()), NO_INDUSTRY)
    if (industry := panel.record.industry_names.get(int(code))) is None:
        return steps
    meaning = pl.when(name=INDUSTRY).then(pl.lit(f"the industry, {industry}")).otherwise("meaning")
    return steps.with_columns(meaning=meaning)


@dataclass(frozen=True)
class RowExplanations:
    rows: pl.DataFrame
    """stock, month, excess_return and forecast."""
    base: Doubles
    contributions: pl.DataFrame
    """Each feature's, and any of Industry and Unattributed. With the base they add up to the forecast."""
    values: pl.DataFrame
    """The same columns' values: scaled features, and the industry's code."""

    def drivers(self) -> Iterator[pl.DataFrame]:
        """For each row: name, value, contribution, and its base throughout."""
        for values, contributions, base in zip(self.values.rows(), self.contributions.rows(), self.base, strict=True):
            columns = {"name": self.values.columns, "value": pl.Series(values, dtype=pl.Float64)}
            yield pl.DataFrame(columns | {"contribution": contributions, "base": base})

    def by_stock(self) -> pl.DataFrame:
        return pl.DataFrame({"stock": self.rows["stock"], BASE: self.base}).hstack(self.contributions)

    def for_shap(self) -> "shap.Explanation":
        import shap

        contributions, values = (frame.to_numpy(writable=True) for frame in (self.contributions, self.values))
        return shap.Explanation(contributions, self.base, values, feature_names=self.values.columns)


def explain_rows(fit: YearFit, places: Sequence[int]) -> RowExplanations:
    """For these rows of the fit's test year."""
    if (model := fit.combination()) is None:
        raise SettingsError(f"{fit.spec.name} cannot be explained: {WHY_UNEXPLAINED}.")
    rows = np.array(places, np.int64)
    ((_, found),) = _contributions(fit.year, {"": model}, rows)
    named, test = found.by_characteristic(), found.design.panel
    values = dict(zip(test.names, test.characteristics[rows].T.astype(np.float64), strict=True))
    values[INDUSTRY] = np.where(test.industry[rows] == NO_INDUSTRY, np.nan, test.industry[rows])
    shown = pl.DataFrame({name: values.get(name, np.full(len(rows), np.nan)) for name in named}, nan_to_null=True)
    keys = fit.year.rows("stock", "month", "excess_return").with_columns(forecast=fit.forecasts)[rows]
    return RowExplanations(keys, found.base, pl.DataFrame(named), shown)


def explain_month(fit: YearFit, month: date, stocks: Sequence[str] | None = None) -> RowExplanations:
    """For these stocks in their order, or else for every stock of the month."""
    from premia_sources.cells.codes import match_stocks

    keys = fit.year.rows("stock", "month").with_row_index("place").filter(month=month)
    if keys.is_empty():
        raise SettingsError(f"The study has no rows in {month:%Y-%m}.")
    if stocks is not None:
        known = match_stocks(pl.Series(stocks), keys["stock"])
        if known.has_nulls():
            stock, examples = stocks[known.is_null().arg_max() or 0], ", ".join(keys["stock"].head(3))
            raise SettingsError(f"There is no stock {stock!r} in {month:%Y-%m}. Its stocks include {examples}.")
        keys = known.to_frame("stock").join(keys, "stock", maintain_order="left")
    return explain_rows(fit, keys["place"].to_list())


IMPORTANCE = YearlyExplanation(
    "importance",
    "How far R² falls when one variable is neutralised or shuffled, and marginal effects, by model.",
    version=2,
    settings=("importance_on",),
    compute=_importance,
)
SHAP = YearlyExplanation(
    "shap",
    "Absolute SHAP values by predictor, characteristic and theme, for all, large and small stocks.",
    version=2,
    settings=("shap_rows", "orderings"),
    compute=_shap,
)
EXPLANATIONS = Analysis(
    "explanations",
    "Importance, SHAP values and marginal effects, pooled over the test years.",
    version=3,
    settings=("explain",),
    record=ExplanationRecord,
    compute=_pool,
    yearly=(IMPORTANCE, SHAP),
)
