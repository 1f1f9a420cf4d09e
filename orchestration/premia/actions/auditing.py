"""Shows by experiment that nothing made for a month depends on what came after that month began."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from premia.actions.running import choose_models
from premia.folder.workspace import Workspace
from premia.periods import as_month, describe_years
from premia.steps.analyses.portfolios import portfolio_rows
from premia.steps.features import FEATURES
from premia.steps.forecasts import forecast_steps
from premia_evaluation.portfolios import leg_weights
from premia_features.checks.scrambling import scramble_future
from premia_features.months import delayed
from premia_schemas.errors import SettingsError
from premia_schemas.inputs import Inputs
from premia_schemas.presets import overlay
from premia_schemas.settings import Settings

_PROVES = (
    "For these months, no feature, market cap, macro value, forecast or portfolio weight of that month or earlier "
    "depends on anything dated later in the inputs. "
    "Forecasts were refitted for each month's own test year."
)
_CANNOT_PROVE = (
    "It takes each file's dates at their word. It cannot see a vendor's own hindsight: restated accounts, revised "
    "macro history, a list of stocks that leaves out the failures, or characteristics chosen because they worked. "
    "The leak check, which every run makes, catches only features that plainly track their own month's return."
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


class _Scratch(Workspace):
    """The same study on other inputs, in a store of its own."""

    def __init__(self, folder: Path, original: Workspace, settings: Settings, inputs: Inputs) -> None:
        super().__init__(folder, original.observer)
        self.settings, self._inputs, self.digests = settings, inputs, original.digests
        self.input_files, self.input_hashes = original.input_files, original.input_hashes

    def read_inputs(self) -> Inputs:
        return self._inputs


def audit(workspace: Workspace, months: Sequence[str] | None, models: Sequence[str] | None) -> Audit:
    settings, chosen_models = workspace.settings, choose_models(workspace, models)
    own = [model for model in settings.models if "own" in settings.model[model]]
    chosen_models = [model for model in chosen_models if model not in own]
    asked = [as_month(text) for text in ([months] if isinstance(months, str) else months or ())]
    inputs = workspace.read_inputs()
    # Scrambled files are rightly out of step with each other.
    unchecked = Settings.model_validate(overlay(settings.model_dump(), {"features": {"leak_threshold": 1}}))
    lines = []
    # Both sides are built afresh by the same code, so a store from another day or machine cannot confuse them.
    with _scratch(workspace, settings, inputs) as original:
        for month in _choose_months(original, asked):
            workspace.observer.note(f"Scrambling all that was unknown when {month:%Y-%m} began")
            with _scratch(
                workspace, unchecked, scramble_future(inputs, month, settings.features, settings.seed)
            ) as other:
                for (part, before), (_, after) in zip(
                    _parts(original, month, chosen_models), _parts(other, month, chosen_models), strict=True
                ):
                    lines.append({"month": month, "part": part, **_differences(before, after, month)})
    table = pl.DataFrame(lines, schema_overrides={"example": pl.String})
    notes = [_CANNOT_PROVE] if table["moved"].sum() else [_PROVES, _CANNOT_PROVE]
    if own:
        notes.append(f"Not audited, as premia cannot refit them: {', '.join(own)}. Ensembles left them out.")
    if inputs.macro is not None and settings.features.takes_interpolated_macro:
        notes.append("These settings take Goyal's interpolated earnings and dividends as known before they were.")
    if inputs.industries is not None:
        notes.append("The industry table has no dates, so its codes were taken as always known.")
    return Audit(table, notes, inputs.simulated)


@contextmanager
def _scratch(workspace: Workspace, settings: Settings, inputs: Inputs) -> Iterator[Workspace]:
    workspace.private_folder.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix="audit-", dir=workspace.private_folder) as folder:
        yield _Scratch(Path(folder), workspace, settings, inputs)


def _choose_months(workspace: Workspace, asked: list[date]) -> list[date]:
    """By default the first test month, which has the most future, and one within a late year."""
    years = list(FEATURES.splits(workspace))
    available = FEATURES.store(workspace).table("macro", years)["month"].to_list()
    if outside := [month for month in asked if month not in available]:
        raise SettingsError(f"{outside[0]:%Y-%m} is not a month of the test years, {describe_years(years)}.")
    return sorted(set(asked or (available[0], available[max(0, len(available) - 7)])))


def _parts(workspace: Workspace, month: date, models: Sequence[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    features = FEATURES.store(workspace)
    years = [year for year in features.years if year <= month.year]
    keys = ["stock", "month"]
    yield "features", features.table("panel", years, [*keys, *features.features])
    yield "weights and industries", features.table("panel", years, [*keys, "market_cap", "industry"])
    yield "macro state", features.table("macro", years).select("month", *features.macro_variables)
    # A return is not known until its span has ended, so it is filed under the month after.
    yield "returns", delayed(features.table("panel", years, [*keys, "excess_return"]), features.horizon)
    steps = forecast_steps(workspace.settings.models)
    for model in models:
        forecasts = steps[model].ensure(workspace, month.year).table("forecasts")
        yield f"{model} forecasts", forecasts
        yield f"{model} portfolios", leg_weights(portfolio_rows(features, forecasts), "forecast")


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
