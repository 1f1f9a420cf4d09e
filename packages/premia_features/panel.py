"""Builds the scaled panel a calendar year at a time, so that memory holds one year beside the inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from premia_features.checks.changes import change_correlations
from premia_features.checks.leaks import check_alignment, check_changes, check_leaks, month_correlations
from premia_features.industry_fill.filling import FILL_RECORD, features_to_compare, fill_industries
from premia_features.rows.stock_months import StockMonths
from premia_features.scaling import scaled_range, scaled_ranks
from premia_features.threads import in_threads
from premia_schemas.arrays import Floats
from premia_schemas.panel_settings import FeatureSettings
from premia_schemas.panel_tables import MACRO, panel_schema
from premia_schemas.registry import CHARACTERISTICS
from premia_schemas.validation import validate


@dataclass(frozen=True)
class PanelYear:
    year: int
    panel: pl.DataFrame
    """stock, month, excess_return, market_cap, industry (and industry_filled) and each scaled feature."""
    raw: pl.DataFrame
    """The same rows' features before scaling."""
    descriptors: pl.DataFrame
    """What portfolios need of the same rows: exchange, as known when the month began, and month_return, the
    excess return over that one month at any horizon."""
    macro: pl.DataFrame


@dataclass(frozen=True)
class PanelSummary:
    features: pl.DataFrame
    leak_check: pl.DataFrame
    industry_fill: pl.DataFrame
    """By month: how many codes were filled, and how the vote did on held-out stocks. Empty with no filling."""
    caveats: list[str]
    """What the leak check could not tell from a strong honest signal, to be shown beside the results."""


def build_panel(source: StockMonths, settings: FeatureSettings, on_year: Callable[[PanelYear], None]) -> PanelSummary:
    """Hands over each validated year. Raises at the end if any feature leaks, so keep nothing until then."""
    features = list(source.sources)
    # Even when the study does not use it, mom1m is what shows that a whole file is a month out.
    unused = [name for name in ("mom1m",) if name in source.table.features and name not in features]
    checked = features + unused
    schema = panel_schema(features)
    validate(source.macro, MACRO, "The macro state")
    months = source.rows["month"].rle().struct.unnest().rename({"value": "month"})
    compared = features_to_compare(features, settings) if settings.fill_industries else []
    correlations, fills, first = [], [FILL_RECORD.to_frame()], 0
    changes: list[NDArray[np.float64]] = []
    for (year,), year_months in months.group_by(pl.col("month").dt.year(), maintain_order=True):
        starts = [0, *year_months["len"].cum_sum()]
        rows = source.rows.slice(first, starts[-1])
        first += starts[-1]
        raw = _raw_features(source, rows, checked)
        values = raw.to_numpy(order="fortran").T
        returns = rows.select("ret", "PreviousRet", "excess_return").to_numpy().T
        scaled_values, year_correlations = _scale(values, returns, starts, settings)
        scaled = pl.DataFrame(dict(zip(checked, scaled_values, strict=True)))
        changes += change_correlations(values, returns, rows, starts)
        del values, scaled_values
        correlations += year_correlations
        panel = rows.select(pl.col("stock").cast(pl.String), "month", "excess_return", "market_cap", "industry")
        if compared:
            panel, record = fill_industries(panel, raw.select(compared), starts, settings)
            fills.append(record)
        panel, raw = panel.hstack(scaled.drop(unused)), raw.drop(unused)
        validate(panel, schema, f"The panel for {year}")
        macro = source.macro.filter(pl.col("month").dt.year() == year)
        on_year(PanelYear(year, panel, raw, rows.select("exchange", month_return="MonthReturn"), macro))
    by_month = np.stack([month for month, _ in correlations])
    leak_check = check_leaks(by_month, months["month"], checked, settings.leak_threshold)
    check_changes(changes, checked, settings.leak_threshold)
    if source.table.layout == "datashare" and settings.leak_threshold < 1:
        check_alignment(by_month, checked)
    present = np.stack([count[: len(features)] for _, count in correlations])
    return PanelSummary(_describe(source, months["month"], present), leak_check, pl.concat(fills), [])


def _raw_features(source: StockMonths, rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    positions = rows["Position"].to_numpy()
    first, end = int(positions.min()), int(positions.max()) + 1
    wanted = np.zeros(end - first, bool)
    wanted[positions - first] = True
    # A filter leaves the table's many chunks where they are; a gather would copy them all into one.
    held = source.table.rows.select(name for name in source.table.features if name in names)
    columns = rows.select(name for name in names if name not in held.columns)
    if held.width:
        picked = held.slice(first, end - first).filter(wanted).rechunk()
        columns = picked[np.searchsorted(np.sort(positions), positions)].hstack(columns.get_columns())
    return columns.select(names)


def _scale(
    values: Floats, returns: NDArray[np.float64], starts: list[int], settings: FeatureSettings
) -> tuple[Floats, list[tuple[NDArray[np.float64], NDArray[np.int64]]]]:
    """The scaled features, and for each month the leak check's correlations and each feature's count."""
    scaled = np.empty(values.shape, np.float32)

    def scale_month(month: slice) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        ranks, missing = scaled_ranks(values[:, month]), np.isnan(values[:, month])
        scaled[:, month] = ranks if settings.scaling == "rank" else scaled_range(values[:, month])
        return month_correlations(ranks, missing, returns[:, month]), (~missing).sum(axis=1)

    statistics = in_threads(scale_month, (slice(*bounds) for bounds in pairwise(starts)))
    return scaled, statistics


def _describe(source: StockMonths, months: pl.Series, present: NDArray[np.int64]) -> pl.DataFrame:
    lines = []
    for (name, origin), counts in zip(source.sources.items(), present.T, strict=True):
        known = CHARACTERISTICS.get(name)
        covered = months.filter(counts > 0)
        lines.append(
            {
                "feature": name,
                "meaning": known.meaning if known else "a column of your own",
                "theme": known.theme if known else "own",
                "source": origin,
                "coverage": counts.sum() / len(source.rows),
                "first_month": covered.min(),
                "last_month": covered.max(),
            }
        )
    return pl.DataFrame(lines, schema_overrides={"first_month": pl.Date, "last_month": pl.Date})
