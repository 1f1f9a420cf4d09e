"""One month's ranked forecasts. They are the walk-forward's own, so the backtest later repeats them."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from premia_evaluation import deciles
from premia_evaluation.within_month import is_flat
from premia_explain.parts import BASE, INDUSTRY
from premia_models.contract import Model
from premia_schemas.errors import SettingsError
from premia_schemas.records import RankingRecord
from premia_schemas.registry import PAST_SIGNALS
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_schemas.settings import WHY_UNEXPLAINED
from premia_study.display import notebook_view
from premia_study.explanations import explain_month
from premia_study.fits import CombinedFit, TestYear, YearFit
from premia_study.given import FileFit
from premia_study.panel import Panel
from premia_study.periods import as_month
from premia_study.scoring import Analysis, Fits, Outcome
from premia_study.settings import ModelSpec

_DRIVERS_KEPT = 3
_DRIVER_COLUMNS = {
    "stock": pl.String, "driver": pl.String, "contribution": pl.Float64, "percentile": pl.Float64, "meaning": pl.String,
}  # fmt: skip
# In order, with why.
_PREFERRED = {"blend": "which weighs the study's models on the validation years", "mix": "the default model"}


@dataclass(frozen=True)
class MonthForecast:
    table: pl.DataFrame
    """rank, model, stock, month, forecast, decile, market_cap, any country, and driver_1, contribution_1 and so on."""
    model: str
    month: date
    horizon: int
    """How many months' excess return is forecast."""
    fingerprint: str | None
    """The fit's, as in the `fits` table."""
    sources: dict[str, str]
    """The fit, and the dates of the data behind it and the forecast."""
    notes: list[str]
    simulated: bool
    drivers: pl.DataFrame
    """The same drivers, a row each: stock, driver, contribution, percentile and meaning. The percentile is the stock's
    place on that driver among the month's stocks, and null if it has no value or all have the same."""

    def _repr_html_(self) -> str:
        notes = [*(f"{name}: {source}" for name, source in self.sources.items()), *self.notes]
        title = f"Forecasts for {self.month:%B %Y}"
        return notebook_view(title, {"": self.table.drop("model", "month")}, notes, self.simulated)


def choose_month(panel: Panel, test_years: Sequence[int], month: str | date | None) -> date:
    """The month asked for, or the newest."""
    months: list[date] = panel.rows("macro", test_years, ["month"])["month"].to_list()
    if month is None or as_month(month) in months:
        return months[-1] if month is None else as_month(month)
    raise SettingsError(
        f"There are no forecasts for {as_month(month):%Y-%m}. "
        f"Choose a month from {months[0]:%Y-%m} to {months[-1]:%Y-%m}."
    )


def candidates(specs: Mapping[str, ModelSpec], model: str | None) -> list[str]:
    """The models whose fits `rank_month` will ask for."""
    if chosen := model or next((name for name in _PREFERRED if name in specs), None):
        return [chosen]
    return [name for name, spec in specs.items() if isinstance(spec.method, Model)]


def rank_month(fits: Mapping[str, YearFit], is_asked_for: bool, month: date, drivers: int) -> MonthForecast:
    """`fits` are those of the `candidates`, for the month's year."""
    fit, why, notes = (next(iter(fits.values())), "as asked", list[str]()) if is_asked_for else _choose_model(fits)
    model, year = fit.spec.name, fit.year
    notes += _file_gaps(fit, month)
    rows = year.rows("stock", "month", "market_cap", "excess_return").with_columns(forecast=fit.forecasts)
    rows = rows.with_columns(year.panel.countries([year.year])).filter(month=month)
    table = _ranked(rows, model)
    if (table["rank"] == 1).all():
        notes.append(f"{model} gives every stock the same forecast for {month:%Y-%m}, so there is no ranking.")
    elif shared := table["decile"].null_count():
        notes.append(f"{shared:,} stocks have no decile: they are tied across a breakpoint, or fewer than ten.")
    if left_out := fit.record.settings.get("left_out"):
        notes.append(f"{model} goes without {', '.join(left_out)} in {year.year}, lacking the forecasts that it needs.")
    if rows["excess_return"].count() and fit.record.given_as != "file":
        notes.append(f"The data already holds returns for {month:%Y-%m}. The forecasts do not use them.")
    named = pl.DataFrame(schema={"stock": pl.String})
    if drivers > 0 and fit.combination() is None:
        notes.append(f"{model} has no drivers: {WHY_UNEXPLAINED}.")
    elif drivers > 0:
        named = main_drivers(explain_month(fit, month).by_stock(), drivers)
        table = table.join(named, "stock", "left", maintain_order="left")
    sources, record = {"Model": f"{model}, {why}", **_describe_sources(fit, month)}, year.panel.record
    notes += record.caveats
    described, fingerprint = _described(named, year, month), fit.saved.fingerprint
    return MonthForecast(table, model, month, record.horizon, fingerprint, sources, notes, record.simulated, described)


def main_drivers(contributions: pl.DataFrame, count: int) -> pl.DataFrame:
    """Each stock's largest contributions, whatever their sign. One of zero is no driver."""
    parts = contributions.drop("stock", BASE)
    values, names = parts.to_numpy().astype(np.float64), pl.Series(parts.columns)
    columns = [contributions["stock"]]
    for place, chosen in enumerate(np.argsort(-np.abs(values), axis=1, kind="stable").T[:count], 1):
        sizes = pl.Series(f"contribution_{place}", values[np.arange(len(values)), chosen])
        columns += [names.gather(chosen).alias(f"driver_{place}").set(sizes == 0, None), sizes.set(sizes == 0, None)]
    return pl.DataFrame(columns)


def _described(drivers: pl.DataFrame, year: TestYear, month: date) -> pl.DataFrame:
    """`drivers` is `main_drivers` of the month's stocks, in the panel's order."""
    percentiles = _percentiles(year, month, set(drivers.select(pl.selectors.starts_with("driver_")).to_numpy().flat))
    meanings = {INDUSTRY: "the industry", **year.panel.meanings}
    rows = [
        (stock, name, size, percentiles[name][row] if name in percentiles else None, meanings.get(name))
        for row, (stock, *pairs) in enumerate(drivers.iter_rows())
        for name, size in zip(pairs[::2], pairs[1::2], strict=True)
        if name is not None
    ]
    return pl.DataFrame(rows, _DRIVER_COLUMNS, orient="row")


def _percentiles(year: TestYear, month: date, names: Set[str]) -> dict[str, list[float | None]]:
    """Of the month's stocks, among those that have a value."""
    panel, values = year.panel, list[pl.Series]()
    for name in names & set(panel.features):
        raw, scaled = (panel.rows(table, [year.year], [name]).to_series() for table in ("raw", "panel"))
        values.append(scaled.set(raw.cast(pl.Float32).fill_nan(None).is_null(), None))
    if names & PAST_SIGNALS.keys():
        values += pl.DataFrame(panel.past(year.year), list(PAST_SIGNALS), orient="row").get_columns()
    in_month = year.rows("month")["month"] == month
    varying = (column for column in (whole.filter(in_month) for whole in values) if column.drop_nulls().n_unique() > 1)
    return {column.name: (100 * (column.rank() - 0.5) / column.count()).to_list() for column in varying}


def place_in_month(fit: YearFit, month: date, stock: str) -> str:
    """`stock` is spelt as the study has it."""
    rows = fit.year.rows("stock", "month", "market_cap").with_columns(forecast=fit.forecasts)
    return describe_place(_ranked(rows.filter(month=month), fit.spec.name), stock)


def describe_place(ranking: pl.DataFrame, stock: str) -> str:
    rank, decile = ranking.filter(stock=stock).select("rank", "decile").row(0)
    if (ranking["rank"] == 1).all():
        return "none, since every stock has the same forecast"
    tied = len(ranking.filter(rank=rank)) - 1
    ties, tenth = f", tied with {tied:,} more" if tied else "", f", in decile {decile}" if decile else ""
    return f"{rank:,} of {len(ranking):,}{ties}{tenth}"


def _choose_model(fits: Mapping[str, YearFit]) -> tuple[YearFit, str, list[str]]:
    """The fit, why, and notes. Only the validation years have a say: a pick by test results would be hindsight."""
    for name, why in _PREFERRED.items():
        if name in fits:
            return fits[name], why, []
    errors = {name: fit.record.validation_mse or 0.0 for name, fit in fits.items()}
    constant = errors.pop(CONSTANT_MODEL)
    if not errors:
        return fits[CONSTANT_MODEL], "the study's only model", []
    best = min(sorted(errors), key=errors.__getitem__)
    warning = "No model beat the constant forecast on the validation years, so this ranking may be noise."
    return (
        fits[best],
        "which had the least error on the validation years",
        [warning] if errors[best] >= constant else [],
    )


def _file_gaps(fit: YearFit, month: date) -> list[str]:
    """Notes on the stocks that a file of forecasts lacks, which got the constant's."""
    if isinstance(fit, CombinedFit):
        members = (fit.member(name) for name, weight in fit.weights.items() if weight)
        return [note for member in members if isinstance(member, FileFit) for note in _lacking(member, month)]
    if not isinstance(fit, FileFit):
        return []
    if not fit.test_rows().filter(month=month)["forecast"].count():
        raise SettingsError(f"{fit.spec.name}'s file has no forecasts for {month:%Y-%m}. Choose an earlier month.")
    return _lacking(fit, month)


def _lacking(fit: FileFit, month: date) -> list[str]:
    gaps = fit.test_rows().filter(month=month)["forecast"].null_count()
    return [f"{fit.spec.name}'s file lacks {gaps:,} of these stocks; they got the constant's forecast."] if gaps else []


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
        pl.selectors.by_name("country", require_all=False),
    ).sort("rank", "stock")


def _describe_sources(fit: YearFit, month: date) -> dict[str, str]:
    """Which fit made the forecasts, and how new the data behind them is."""
    if fit.record.given_as == "file":
        return {"Made from": "your file. premia cannot tell what data lies behind it"}
    settings, panel, split, saved = fit.year.settings, fit.year.panel, fit.year.split, fit.saved
    tuned = "Tuned, then refitted, on" if settings.fitting.refit else "Tuned on"
    made = f"for {split.test_year}, made {saved.fitted_at:%Y-%m-%d}"
    sources = {
        "Fit": f"{saved.fingerprint[:12]}, {made}" if saved.fingerprint else made,
        "Trained on": f"{split.training_years[0]} to {split.training_years[-1]}",
        tuned: f"{split.validation_years[0]} to {_last_fitted(fit.year)}",
        "Characteristics": f"as known at the end of {_months_before(month, 1)}",
    }
    if panel.macro_variables:
        # The month itself, unless the macro data ended before it and its last state was carried forward.
        macro, run = panel.rows("macro").filter(pl.col("month") <= month), pl.struct(panel.macro_variables).rle_id()
        first: date = macro.filter(run == run.max())["month"][0]
        carried = ", carried forward" if first < month else ""
        sources["Macro state"] = f"from {_months_before(first, settings.features.macro_lag)}{carried}"
    ends = (f"{kind.removeprefix('raw_')} {span.last}" for kind, span in panel.record.spans.items())
    return sources | {"The inputs end": ", ".join(ends)}


def _last_fitted(year: TestYear) -> str:
    """The last validation year, or its last month with a target if those end early."""
    years = year.split.validation_years
    months = year.panel.rows("panel", years, ["month", "excess_return"]).drop_nulls()["month"].unique().sort()
    last: date = months[sum(known.scored_months for known in year.panel.known(years, year.year)) - 1]
    return str(last.year) if last.month == 12 else f"{last:%Y-%m}"


def _months_before(month: date, count: int) -> str:
    return str(np.datetime64(month, "M") - np.timedelta64(count, "M"))


def _rank_newest(study: Fits) -> Outcome[RankingRecord]:
    month = choose_month(study.panel, study.test_years, None)
    fits = {name: study.fits[name][month.year] for name in candidates(study.specs, None)}
    drivers = _DRIVERS_KEPT if study.settings.explain.enabled else 0
    made = rank_month(fits, False, month, drivers)
    notes = made.notes
    if max(study.panel.years) > month.year:
        notes = ["The data goes on after this last test month. premia forecast ranks its newest.", *notes]
    record = RankingRecord(model=made.model, month=f"{month:%B %Y}", sources=made.sources, notes=notes)
    return Outcome(record, {"ranking": made.table, "ranking_drivers": made.drivers})


FORECAST = Analysis(
    "forecast",
    "The newest month's stocks, ranked by the default model, with the main drivers of each forecast.",
    version=1,
    settings=("explain",),
    record=RankingRecord,
    compute=_rank_newest,
)
