"""The rows that one of `premia.models` is fitted on or asked about: a panel, a frame or an array."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from premia_features.design import NO_INDUSTRY, PanelArrays
from premia_models.fitting import Windows
from premia_models.splits import default_split
from premia_schemas.arrays import Doubles, Floats
from premia_schemas.errors import InputError, SettingsError
from premia_study.panel import Panel, as_arrays

# Rows without months are cut into this many runs, which the models take for months.
_RUNS = 40
_VALIDATION_SHARE = 0.3
# The other columns of the table `panel`.
_NOT_FEATURES = (
    "stock", "month", "excess_return", "market_cap", "industry", "industry_name", "industry_filled", "country",
)  # fmt: skip


@dataclass(frozen=True)
class RowReader:
    """How a fitted model reads rows."""

    features: Sequence[str]
    macro: pl.DataFrame
    """month, and each macro variable."""
    panel: Panel | None = None
    """Gives the signals from past returns, for a model that reads them."""

    @classmethod
    def of(cls, panel: Panel) -> Self:
        return cls(panel.features, panel.rows("macro").select("month", *panel.macro_variables), panel)

    def checked(self, panel: Panel) -> Panel:
        if not isinstance(panel, Panel):
            raise InputError("This takes a Panel, with its returns. Panel.from_frame makes one.")
        if (panel.features, panel.macro_variables) != (list(self.features), self.macro.columns[1:]):
            raise InputError("This panel has other features or macro variables than the model was fitted on.")
        return panel

    def apply(self, predict: Callable[[PanelArrays], Doubles], rows: Any) -> Doubles:
        if isinstance(rows, Panel):
            return np.concatenate([predict(rows.to_forecast(year)) for year in self.checked(rows).years])
        frame = self.frame(rows)
        order = frame.select(pl.arg_sort_by("month", maintain_order=True)).to_series().to_numpy()
        return predict(self.arrays(frame[order]))[order.argsort()]

    def frame(self, rows: Any) -> pl.DataFrame:
        """The features, month, industry and excess_return, checked."""
        frame = _as_frame(rows, self.features)
        needed = [*self.features, "month"] if self.macro.width > 1 else self.features
        if absent := [name for name in needed if name not in frame]:
            raise InputError(f"The rows lack {', '.join(absent)}. Give them as the table `panel` has them.")
        values = frame.select(self.features).cast(pl.Float32, strict=False)
        if bad := [column.name for column in values if not column.is_finite().fill_null(False).all()]:
            raise InputError(f"{bad[0]} has values that are missing or not numbers. Panel.from_frame fills and scales.")
        month = _month_ends(frame["month"]) if "month" in frame else pl.lit(0).cast(pl.Date)
        industry = _industry_codes(frame["industry"]) if "industry" in frame else pl.lit(None, pl.Int16)
        stock = frame["stock"].cast(pl.String) if "stock" in frame else pl.lit(None, pl.String)
        return values.with_columns(stock=stock, month=month, industry=industry, excess_return=np.nan, market_cap=np.nan)

    def arrays(self, frame: pl.DataFrame) -> PanelArrays:
        macro = self.macro if self.macro.width > 1 else frame.select(pl.col("month").unique())
        if len(unknown := frame.join(macro, "month", how="anti")):
            raise InputError(f"The model has no macro state for {unknown['month'][0]:%Y-%m}. Give it a whole panel.")
        arrays = as_arrays(frame, self.features, macro, ranked=False)
        return replace(arrays, read_past=partial(_past_of, frame, self.panel)) if self.panel else arrays


def _month_ends(months: pl.Series) -> pl.Series:
    from premia_sources.cells.bad_cell import BadCellError
    from premia_sources.cells.dates import parse_dates

    if months.has_nulls():
        raise InputError("month has missing values. Give every row its month.")
    if not months.dtype.is_temporal():
        # Cast to a date, 201506 would be a count of days, and a year's months would become one.
        texts = months.cast(pl.String)
        distinct = texts.unique(maintain_order=True).to_list()
        try:
            months = texts.replace_strict(distinct, parse_dates(distinct, None))
        except BadCellError as error:
            raise InputError(error.fault("month").problem) from error
    return months.cast(pl.Date).dt.month_end()


def _industry_codes(industry: pl.Series) -> pl.Series:
    codes = industry.cast(pl.Float64, strict=False)
    if codes.count() < industry.count() or not codes.fill_nan(None).is_between(0, NO_INDUSTRY - 1).all():
        raise InputError("industry must hold codes from 0 to 99, as in the table `panel`. Panel.from_frame makes them.")
    return codes.fill_nan(None).cast(pl.Int16)


def _past_of(rows: pl.DataFrame, panel: Panel) -> Floats:
    """The panel's signals from past returns for these rows, looked up by stock and month."""
    keys = rows.select("stock", "month")
    years = [year for year in keys["month"].dt.year().unique() if year in panel.years] or [min(panel.years)]
    places = keys.join(
        panel.rows("panel", years, keys.columns).with_row_index("place"), keys.columns, "left", maintain_order="left"
    )["place"]
    if places.has_nulls():
        raise InputError(
            "This model reads each stock's past returns, so it needs rows that its own panel has, with their stock "
            "and month. For other rows, give it a whole Panel."
        )
    return np.concatenate([panel.past(year) for year in years]).take(places.to_numpy(), axis=0)


def _as_frame(rows: Any, names: Sequence[str] = ()) -> pl.DataFrame:
    from premia_sources.containers.frames import as_polars

    if hasattr(rows, "columns"):
        return as_polars(rows)
    values = np.asarray(rows)
    if values.ndim != 2 or (names and values.shape[1] != len(names)):
        raise InputError(f"The rows must be a frame, or an array with a column for each feature, not {values.shape}.")
    return pl.DataFrame(values, list(names) or [f"x{place}" for place in range(values.shape[1])], orient="row")


def panel_windows(panel: Panel, validation_years: int | None) -> Windows:
    years = [year for year, record in panel.years.items() if record.scored_rows]
    after = years[-1] + 1
    count = default_split(panel.rows_by_year, after, validation_years).validation_years
    if not 0 < count < len(years):
        raise SettingsError(f"The panel has returns in {len(years)} years, so {count} cannot validate.")
    # Seen from two years on, every target is complete, so no row is left out.
    return Windows(
        panel.scored(years[:-count], years[-count]),
        panel.scored(years[-count:], after + 1),
        panel.scored(years, after + 1),
    )


def plain_windows(rows: Any, returns: Any) -> tuple[RowReader, Windows]:
    frame = _as_frame(rows)
    target = np.asarray([] if returns is None else returns, np.float64).ravel()
    if len(target) != len(frame) or not np.isfinite(target).all():
        raise InputError("fit takes a Panel, or rows and a finite return for each.")
    reader = RowReader([name for name in frame.columns if name not in _NOT_FEATURES], pl.DataFrame({"month": []}))
    checked = reader.frame(frame).with_columns(excess_return=target)
    if "month" not in frame:
        checked = checked.with_columns(month=(pl.int_range(pl.len()) * _RUNS // pl.len()).cast(pl.Date))
    history = reader.arrays(checked.sort("month", maintain_order=True))
    return reader, Windows.split(history, int(len(history.macro) * (1 - _VALIDATION_SHARE)))
