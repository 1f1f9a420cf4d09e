"""Models that a user adds to a stored study. premia cannot refit them, so it keeps what they answered."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from premia_explain.parts import Combination, Recorded, Term
from premia_schemas.arrays import Doubles
from premia_schemas.errors import InputError, LeakError
from premia_schemas.records import FitRecord
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_schemas.settings import OwnOptions
from premia_study.fits import YearFit, mean_squared_error
from premia_study.panel import Panel
from premia_study.periods import describe_years

if TYPE_CHECKING:
    from premia_sources.forecasts import ForecastTable

_MATCHED = ["stock", "month", "excess_return"]
# Far above the features' threshold, since a good model of a simulated market passes that honestly.
_SURELY_A_LEAK = 0.5


@dataclass
class EstimatorFit(YearFit):
    rows: Callable[[pl.Expr], pl.DataFrame]
    """Gives the kept rows that meet a condition: test_year, window and forecast, in the panel's order."""
    recorded: Callable[[], Recorded | None]

    def forecast_test_year(self) -> Doubles:
        return self._window("test")

    def validation_forecasts(self) -> Doubles:
        return self._window("validation")

    def term(self) -> Term:
        return self.recorded() or super().term()

    def combination(self) -> Combination | None:
        return Combination({self.spec.name: (1.0, recorded)}) if (recorded := self.recorded()) else None

    def _window(self, window: str) -> Doubles:
        return self.rows((pl.col("test_year") == self.year.year) & (pl.col("window") == window))["forecast"].to_numpy()


@dataclass
class FileFit(YearFit):
    rows: Callable[[pl.Expr], pl.DataFrame]
    """Gives the file's rows that meet a condition: stock, month and forecast."""

    @property
    def _may_fill(self) -> bool:
        return isinstance(self.spec.options, OwnOptions) and self.spec.options.fill_missing

    def examined(self) -> FitRecord:
        """Its record for this year, or why it must be left out."""
        rows, name = self.test_rows(), self.spec.name
        if (gaps := describe_gaps(rows)) and not self._may_fill:
            advice = f"Add it again with those rows, or set fill_missing under [model.{name}]."
            return self.year.record(left_out=f"its file {gaps}. {advice}")
        held_out = self.validation_forecasts()
        error = None if held_out is None else mean_squared_error(self.year.validation, held_out)
        return self.year.record(given_as="file", filled=len(_gaps(rows)), validation_mse=error)

    def test_rows(self) -> pl.DataFrame:
        return self._matched(self.year.rows(*_MATCHED), [self.year.year])

    def forecast_test_year(self) -> Doubles:
        return self.test_rows()["forecast"].fill_null(float(self.member(CONSTANT_MODEL).forecasts[0])).to_numpy()

    def validation_forecasts(self) -> Doubles | None:
        """None if its file does not cover the validation years."""
        years, validation = self.year.split.validation_years, self.year.validation
        rows = self.year.panel.rows("panel", years, _MATCHED).drop_nulls("excess_return").head(len(validation.returns))
        rows = self._matched(rows, years)
        # Stray gaps may be filled. Whole months of the constant would misstate what the model is worth.
        covers_every_month = rows.drop_nulls("forecast")["month"].n_unique() == len(validation.macro)
        if rows["forecast"].has_nulls() and not (covers_every_month and self._may_fill):
            return None
        constant = self.member(CONSTANT_MODEL).validation_forecasts()
        assert constant is not None
        return rows["forecast"].fill_null(float(constant[0])).to_numpy()

    def combination(self) -> None:
        return None

    def _matched(self, rows: pl.DataFrame, years: Sequence[int]) -> pl.DataFrame:
        return matched(rows, self.rows(pl.col("month").dt.year().is_in(years)))


def recorded_arrays(recorded: Recorded) -> dict[str, np.ndarray]:
    """As named arrays, for a file. `recorded_from` undoes it."""
    assert recorded.curves is not None and recorded.shap is not None
    arrays: dict[str, np.ndarray] = {
        "forecasts": recorded.forecasts,
        "curves": recorded.curves,
        "shap": recorded.shap,
        **recorded.shifts,
    }
    return arrays | {"industries": np.array(recorded.industries, np.int64)}


def recorded_from(arrays: dict[str, np.ndarray]) -> Recorded:
    whole = Recorded(arrays.pop("forecasts"), curves=arrays.pop("curves"), shap=arrays.pop("shap"))
    return replace(whole, industries=tuple(arrays.pop("industries").tolist()), shifts=arrays)


def matched(rows: pl.DataFrame, forecasts: pl.DataFrame) -> pl.DataFrame:
    """The study's rows, in their order, with the file's forecast or null."""
    from premia_sources.cells.codes import match_stocks

    named = forecasts.with_columns(stock=match_stocks(forecasts["stock"], rows["stock"]))
    return rows.join(named, ["stock", "month"], "left", maintain_order="left")


def _gaps(rows: pl.DataFrame) -> pl.DataFrame:
    """The matched rows without a forecast. A month that has no return yet is not scored, so it needs none."""
    return rows.filter(pl.col("forecast").is_null(), pl.col("excess_return").is_not_null().any().over("month"))


def describe_gaps(rows: pl.DataFrame) -> str | None:
    if (gaps := _gaps(rows)).is_empty():
        return None
    stock, month = gaps.select("stock", "month").row(0)
    return (
        f"has no forecast for {len(gaps):,} of {len(rows):,} rows ({gaps['excess_return'].count():,} of them with "
        f"a return), the first being stock {stock} in {month:%Y-%m}"
    )


def check_forecast_file(
    table: "ForecastTable", panel: Panel, test_years: Sequence[int], fill_missing: bool, check_leak: bool
) -> pl.DataFrame:
    """Refuses a file that cannot stand beside the study's models. Returns what becomes of its rows."""
    rows, years = matched(panel.rows("panel", None, _MATCHED), table.rows), describe_years(test_years)
    tested = rows.filter(pl.col("month").dt.year().is_in(test_years))
    if not tested["forecast"].count():
        stock, month = tested.select("stock", "month").row(0)
        raise InputError(
            f"{table.name} has no row for any stock and month of the test years, {years}. "
            f"The study's first is stock {stock} in {month:%Y-%m}: name stocks as it does."
        )
    if (gaps := describe_gaps(tested)) and not fill_missing:
        raise InputError(
            f"{table.name} {gaps}, in the test years, {years}. Models are compared on the same rows, so add those "
            "rows, narrow the test years, or give them the constant's forecast with --fill-missing. If each forecast "
            "is dated the month before the one it is for, use --lag 1."
        )
    if sizes := oversized(tested, "forecast"):
        raise InputError(
            f"{table.name}'s forecasts are {sizes}. Give excess returns as decimals, or use --percent. A score that "
            "only ranks stocks belongs among the inputs, as a signal."
        )
    if check_leak:
        refuse_leaking_forecasts(tested, "forecast", table.name, "whether the dates need --lag 1")
    in_study, in_test = rows["forecast"].count(), tested["forecast"].count()
    outcomes = {
        "kept: in a test year": in_test,
        "kept: in another year of the study": in_study - in_test,
        "unused: no such stock and month in the study": len(table.rows) - in_study,
        **table.dropped,
    }
    counts = [(table.name, outcome, count) for outcome, count in outcomes.items() if count]
    return pl.DataFrame(counts, ["input", "outcome", "rows"], orient="row")


def oversized(rows: pl.DataFrame, column: str) -> str | None:
    """A phrase for the error, if the forecasts are too large to be expected returns."""
    forecasts, returns = (
        math.sqrt(rows.select(pl.col(name).pow(2).mean()).item() or 0) for name in (column, "excess_return")
    )
    sizes = f"root mean square {forecasts:.3g} against {returns:.3g}"
    return f"larger than the returns themselves ({sizes})" if forecasts > returns > 0 else None


def refuse_leaking_forecasts(rows: pl.DataFrame, column: str, name: str, advice: str) -> None:
    pairs = rows.select("month", "excess_return", forecast=pl.col(column)).drop_nulls()
    months = pairs.group_by("month").agg(pl.corr("forecast", "excess_return", method="spearman"))
    correlation = months.select(pl.col("forecast").fill_nan(None).mean()).item() or 0
    if abs(correlation) > _SURELY_A_LEAK:
        raise LeakError(
            f"{name}'s forecasts have a mean rank correlation of {correlation:.2f} with the returns of their own "
            f"month, so they must have seen them. Check the column, and {advice}."
        )


def leak_caveats(model: str, correlation: float | None, leak_threshold: float) -> Iterator[str]:
    """Warns if forecasts that premia did not make track returns suspiciously well."""
    if abs(correlation or 0) > leak_threshold:
        yield (
            f"{model}'s mean rank correlation with returns is {correlation:.2f}, which in a feature would count as "
            "a leak. Check how its rows are dated."
        )
