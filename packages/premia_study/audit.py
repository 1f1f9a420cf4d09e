"""Shows by experiment that nothing made for a month depends on what came after that month began."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import chain

import polars as pl

from premia_evaluation.portfolios import leg_weights
from premia_features.checks.scrambling import scramble_future
from premia_features.months import delayed
from premia_models.splits import yearly_splits
from premia_schemas.errors import SettingsError
from premia_schemas.inputs import Inputs
from premia_schemas.settings import Settings
from premia_study.display import notebook_view
from premia_study.entries import as_list
from premia_study.fits import TestYear, fit_in_memory
from premia_study.panel import Origin, Panel
from premia_study.periods import as_month, describe_years
from premia_study.progress import Observer
from premia_study.scoring import portfolio_rows
from premia_study.settings import ModelSpec, changed, with_members
from premia_study.strategies import audited_parts, traded_models

_PROVES = (
    "For these months, no feature, market cap, macro value, forecast, risk, cost or portfolio weight of that month "
    "or earlier depends on anything dated later in the inputs. "
    "Forecasts were refitted for each month's own test year."
)
_CANNOT_PROVE = (
    "It takes each file's dates at their word. It cannot see a vendor's own hindsight: restated accounts, revised "
    "macro history, a list of stocks that leaves out the failures, or characteristics chosen because they worked. "
    "Nor can it see a feature that was computed from later data before it reached premia. The leak check, which "
    "every run makes, stops the strong cases of that, and cannot tell a weak one from an honest signal."
)


@dataclass(frozen=True)
class Audit:
    table: pl.DataFrame
    """month, part, rows (compared), moved, example (a column that moved) and later_moved."""
    notes: list[str]
    simulated: bool

    @property
    def passed(self) -> bool:
        return not self.table["moved"].sum()

    def _repr_html_(self) -> str:
        return notebook_view(f"The audit {'passed' if self.passed else 'failed'}", {"": self.table}, self.notes)


def audit(
    read: Callable[[], Inputs],
    settings: Settings,
    specs: Mapping[str, ModelSpec],
    months: Sequence[str] | None,
    models: Sequence[str] | None,
    observer: Observer,
) -> Audit:
    given = [name for name, spec in specs.items() if spec.method is None]
    fitted = [name for name in with_members(specs, models) if name not in given]
    specs = {name: spec for name, spec in specs.items() if name not in given}
    asked = [as_month(text) for text in as_list(months)]
    inputs = read()
    # Both sides are built afresh by the same code, so a store from another day or machine cannot confuse them.
    original = Panel.in_memory(Origin(lambda: inputs, settings))
    chosen = _choose_months(original, settings, asked)
    years = (TestYear(original, settings, year) for year in sorted({month.year for month in chosen}))
    real = {year.year: dict(_forecasts(year, specs, fitted, observer)) for year in years}
    lines = []
    for month in chosen:
        observer.note(f"Scrambling all that was unknown when {month:%Y-%m} began")
        # The leak check is off, since it would refuse scrambled files as out of step with each other.
        scramble = partial(scramble_future, inputs, month, settings.features, settings.seed)
        other = Panel.in_memory(Origin(scramble, changed(settings, "features", leak_threshold=1)))
        before = dict(_known(original, month)) | real[month.year]
        # A leak could change which model is the default, and both sides must trade the same one.
        traded = [model for model in fitted if f"{model} strategies" in before]
        refitted = _forecasts(TestYear(other, settings, month.year), specs, fitted, observer, traded)
        after = chain(_known(other, month), refitted)
        lines += [{"month": month, "part": part, **_differences(before[part], rows, month)} for part, rows in after]
        # Its fits refer to each other and to it, so it takes a collection to free it before the next is built.
        del other
        gc.collect()
    table = pl.DataFrame(lines, schema_overrides={"example": pl.String})
    notes = [_CANNOT_PROVE] if table["moved"].sum() else [_PROVES, _CANNOT_PROVE]
    if given:
        notes.append(f"Not audited, as premia cannot refit them: {', '.join(given)}. Ensembles left them out.")
    if inputs.macro is not None and settings.features.takes_interpolated_macro:
        notes.append("These settings take Goyal's interpolated earnings and dividends as known before they were.")
    if inputs.industries is not None:
        notes.append("The industry table has no dates, so its codes were taken as always known.")
    return Audit(table, notes, inputs.simulated)


def _choose_months(panel: Panel, settings: Settings, asked: list[date]) -> list[date]:
    """By default the first test month, which has the most future, and one within a late year."""
    years = list(yearly_splits(panel.rows_by_year, settings.split))
    available = panel.rows("macro", years)["month"].to_list()
    if outside := [month for month in asked if month not in available]:
        raise SettingsError(f"{outside[0]:%Y-%m} is not a month of the test years, {describe_years(years)}.")
    return sorted(set(asked or (available[0], available[max(0, len(available) - 7)])))


def _known(panel: Panel, month: date) -> Iterator[tuple[str, pl.DataFrame]]:
    years, keys = [year for year in panel.years if year <= month.year], ["stock", "month"]
    yield "features", panel.rows("panel", years, [*keys, *panel.features])
    yield "weights and industries", panel.rows("panel", years, [*keys, "market_cap", "industry"])
    yield "macro state", panel.rows("macro", years).select("month", *panel.macro_variables)
    # A return is not known until its span has ended, so it is filed under the month after.
    yield "returns", delayed(panel.rows("panel", years, [*keys, "excess_return"]), panel.horizon)


def _forecasts(
    year: TestYear,
    specs: Mapping[str, ModelSpec],
    models: Sequence[str],
    observer: Observer,
    traded: Sequence[str] = (),
) -> Iterator[tuple[str, pl.DataFrame]]:
    fit_of = fit_in_memory(year, specs, observer.task)
    traded = traded or traded_models({model: fit_of(model) for model in models}, year.settings.portfolios)
    for model in models:
        forecasts = year.rows("stock", "month").with_columns(forecast=fit_of(model).forecasts)
        yield f"{model} forecasts", forecasts
        yield f"{model} portfolios", leg_weights(portfolio_rows(year.panel, forecasts), "forecast")
        if model in traded and year.settings.portfolios.strategies:
            parts = audited_parts(year.panel, year.year, forecasts.select("forecast"), year.settings.portfolios)
            yield from ((f"{model} {name}", part) for name, part in parts)


def _differences(before: pl.DataFrame, after: pl.DataFrame, month: date) -> dict[str, object]:
    known = pl.col("month") <= month
    later_moved = not before.filter(~known).equals(after.filter(~known))
    before, after = before.filter(known), after.filter(known)
    example: str | None
    if len(before) != len(after):
        moved, example = abs(len(before) - len(after)), "the set of rows"
    else:
        differs = pl.DataFrame([column.ne_missing(after[column.name]) for column in before])
        moved = differs.select(pl.any_horizontal(pl.all()).sum()).item()
        example = next((column.name for column in differs if column.any()), None)
    return {"rows": len(before), "moved": moved, "example": example, "later_moved": later_moved}
