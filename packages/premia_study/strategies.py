"""A study's strategies: which models they trade, the rows that they walk through, and what the audit compares."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from premia_evaluation.strategies.cross_sections import Block
from premia_schemas.errors import SettingsError
from premia_schemas.portfolio_settings import PortfolioSettings
from premia_schemas.records import StrategyRecord
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_study.fits import YearFit
from premia_study.panel import Panel
from premia_study.ranking import candidates
from premia_study.scoring import Analysis, Fits, Outcome

NEUTRAL_KINDS = ("market", "industries")


def traded_models(fits: Mapping[str, YearFit], settings: PortfolioSettings) -> list[str]:
    """The models asked for, or else the default one. `fits` are the first test year's, to avoid hindsight."""
    if asked := [model for model in settings.models if model in fits]:
        return asked
    specs = {name: fit.spec for name, fit in fits.items() if name != CONSTANT_MODEL}
    # Forecasts from a file have no validation error to be chosen by, and come last.
    return (
        sorted(candidates(specs, None), key=lambda name: fits[name].record.validation_mse or 0)[:1] or list(specs)[:1]
    )


def check_neutral(settings: PortfolioSettings, features: Sequence[str], has_industries: bool) -> None:
    if unknown := [name for name in settings.neutral if name not in (*NEUTRAL_KINDS, *features)]:
        known = ", ".join([*NEUTRAL_KINDS, *features])
        raise SettingsError(f"portfolios.neutral names {unknown[0]}, which is no feature here. Choose from {known}.")
    if "industries" in settings.neutral and not has_industries:
        raise SettingsError("portfolios.neutral names industries, but no stock has one. Add them, or take it out.")


def blocks(panel: Panel, forecasts: Mapping[int, pl.DataFrame], settings: PortfolioSettings) -> Iterator[Block]:
    """A block a year: first the years that only teach the risk model, and then those that have `forecasts`."""
    from premia_evaluation.strategies.risk import HISTORY_YEARS, spanning_features

    first = min(forecasts)
    industries = "industries" in settings.neutral and panel.rows("panel", list(forecasts), ["industry"]).count().item()
    check_neutral(settings, panel.features, bool(industries))
    opening = panel.rows("panel", [first], ["month", *panel.features]).filter(pl.col("month") == pl.min("month"))
    features = spanning_features(opening.drop("month"), settings.neutral)
    for year in (year for year in panel.years if first - HISTORY_YEARS <= year < first or year in forecasts):
        rows = panel.rows("panel", [year], ["stock", "month", "market_cap", "industry"])
        rates = panel.rows("macro", [year], ["month", "rf"])
        # Portfolios are held for a month, whatever the horizon of the forecasts.
        described = panel.rows("descriptors", [year]).rename({"month_return": "excess_return"})
        rows = rows.with_columns(*described, RiskFree=pl.col("month").replace_strict(rates["month"], rates["rf"]))
        yield Block(rows, panel.rows("panel", [year], features), forecasts.get(year, pl.DataFrame()))


def frame_blocks(
    rows: pl.DataFrame,
    earlier: pl.DataFrame,
    models: Sequence[str],
    features: Mapping[str, str],
    settings: PortfolioSettings,
) -> Iterator[Block]:
    """The blocks of a user's table of forecasts.

    `earlier` has its months before the first forecast, and `features` maps each feature to its unscaled column.
    """
    from premia_evaluation.strategies.risk import HISTORY_YEARS, spanning_features

    def ranked(column: str) -> pl.Expr:
        values = pl.col(column).fill_nan(None)
        return (2 * values.rank() / (values.count() + 1) - 1).over("month").fill_null(0)

    check_neutral(settings, list(features), "industry" in rows and bool(rows["industry"].count()))
    first = rows.select(pl.min("month")).item()
    scaled = {name: ranked(column) for name, column in features.items()}
    chosen = spanning_features(rows.filter(month=first).select(**scaled), settings.neutral)
    recent = earlier.filter(pl.col("month").dt.year() >= first.year - HISTORY_YEARS)
    for part, forecast in ((recent, []), (rows, models)):
        if len(part := part.sort("month", "stock")):
            yield Block(
                part.drop(models), part.select(**{name: scaled[name] for name in chosen}), part.select(forecast)
            )


def study_blocks(study: Fits, models: Sequence[str], settings: PortfolioSettings) -> Iterator[Block]:
    forecasts = {
        year: pl.DataFrame({model: study.fits[model][year].forecasts for model in models}) for year in study.test_years
    }
    return blocks(study.panel, forecasts, settings)


def _run(study: Fits) -> Outcome[StrategyRecord]:
    settings, known = study.settings.portfolios, [*study.models, *study.left_out]
    if unknown := [model for model in settings.models if model not in known]:
        raise SettingsError(
            f"portfolios.models names {unknown[0]}, which the study lacks. Choose from {', '.join(known)}."
        )
    models = traded_models({model: fits[study.test_years[0]] for model, fits in study.fits.items()}, settings)
    if not models or not settings.strategies:
        why = (
            f"It needs a model other than {CONSTANT_MODEL}."
            if settings.strategies
            else "portfolios.strategies is empty."
        )
        return Outcome(StrategyRecord(why_no_tables=why))
    from premia_evaluation.strategies.tables import run_strategies

    tables, record = run_strategies(study_blocks(study, models, settings), models, settings)
    tables["attribution"] = with_industries_named(tables["attribution"], study.panel.record.industry_names)
    if absent := [model for model in settings.models if model not in models]:
        caveat = f"Not traded, having no up-to-date forecasts: {', '.join(absent)}."
        record = record.model_copy(update={"caveats": [caveat, *record.caveats]})
    return Outcome(record, tables)


def with_industries_named(attribution: pl.DataFrame, names: Mapping[int, str]) -> pl.DataFrame:
    named = pl.col("factor").replace({str(code): name for code, name in names.items()})
    return attribution.with_columns(factor=pl.when(kind="industry").then(named).otherwise("factor"))


def audited_parts(
    panel: Panel, year: int, forecasts: pl.DataFrame, settings: PortfolioSettings
) -> Iterator[tuple[str, pl.DataFrame]]:
    """All that the strategies decide for one model's year, with that year as their first."""
    from premia_evaluation.strategies.costs import Costs
    from premia_evaluation.strategies.walk import walk

    parts: dict[str, list[pl.DataFrame]] = {"risk model": [], "costs": [], "strategies": []}
    for traded in walk(blocks(panel, {year: forecasts}, settings), forecasts.columns, settings):
        outlook, risk = traded.outlook, traded.outlook.risk
        common = np.einsum("ij,ij->i", risk.exposures @ risk.covariance, risk.exposures)
        funds = {str(fund.strategy): fund.weights for fund in traded.positions}
        risks = {f"{fund.strategy} risk": fund.active_volatility * fund.stance.risk_scale for fund in traded.positions}
        paid = {f"{fund.strategy} cost": fund.spread_cost + fund.impact_cost for fund in traded.positions}
        columns: tuple[Mapping[str, object], ...] = (
            {"specific variance": risk.specific, "factor variance": common, **risks},
            {"rate": Costs.of(outlook, settings).linear, "traded value": outlook.traded_value, **paid},
            {"expected return": outlook.expected, **funds},
        )
        for months, figures in zip(parts.values(), columns, strict=True):
            months.append(pl.DataFrame({"stock": outlook.names, "month": outlook.month, **figures}, nan_to_null=True))
    return ((name, pl.concat(months)) for name, months in parts.items())


STRATEGIES = Analysis(
    "strategies",
    "Portfolios that could be traded: holdings, returns after costs, risk, attribution and capacity.",
    version=1,
    settings=("portfolios",),
    record=StrategyRecord,
    compute=_run,
)
