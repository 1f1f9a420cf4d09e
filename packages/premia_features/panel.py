"""Builds the scaled panel by calendar years, so that memory holds only a few beside the inputs."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import polars as pl

from premia_features.checks.evidence import Monthly
from premia_features.checks.leaks import check_alignment, check_leaks, correlation_table, month_correlations
from premia_features.checks.sample import Sampler
from premia_features.industry_fill.filling import FILL_RECORD, features_to_compare, fill_industries
from premia_features.rows.mismatches import input_names
from premia_features.rows.stock_months import StockMonths
from premia_features.rows.trading import trading_columns
from premia_features.scaling import scaled_range, scaled_ranks
from premia_features.threads import one_blas_thread, thread_count
from premia_schemas.arrays import Doubles, Floats, Integers
from premia_schemas.panel_settings import FeatureSettings
from premia_schemas.panel_tables import MACRO, panel_schema
from premia_schemas.registry import CHARACTERISTICS, OWN_FEATURE_MEANING
from premia_schemas.validation import validate

# Each year in hand costs memory, and beyond a few they only wait for Python.
_MOST_YEARS_AT_ONCE = 4
_IS_HALTED = pl.col("ret").is_null() & pl.col("MonthReturn").is_not_null()


@dataclass(frozen=True)
class PanelYear:
    year: int
    panel: pl.DataFrame
    """stock, month, excess_return, market_cap, industry (and industry_filled) and each scaled feature."""
    raw: pl.DataFrame
    """The same rows' features before scaling."""
    descriptors: pl.DataFrame
    """More about the same rows. As known when the month began: exchange, last_return (of the month before), and any
    country, traded_value and bid_ask_spread. Earned over that one month, at any horizon: month_return (in excess),
    and any daily_returns (total, by day of the month, with NaN for none). Where is_halted, month_return is the move
    to a later price."""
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
    """Hands over each validated year, from several threads and in no fixed order.

    Raises at the end if any feature leaks, so keep nothing until then.
    """
    features = list(source.sources)
    # Even when the study does not use it, mom1m is what shows that a whole file is a month out.
    unused = [name for name in ("mom1m",) if name in source.table.features and name not in features]
    checked = features + unused
    schema = panel_schema(features)
    validate(source.macro, MACRO, "The macro state")
    months = source.rows["month"].rle().struct.unnest().rename({"value": "month"})
    months = months.with_columns(first=pl.col("len").cum_sum() - pl.col("len"), year=pl.col("month").dt.year())
    compared = features_to_compare(features, settings) if settings.fill_industries else []
    by_country = settings.rank_within_country and "country" in source.rows
    descriptors = [pl.col(name).cast(pl.String) for name in ("exchange", "country") if name in source.rows]
    sampler = Sampler(source.rows, checked, settings.horizon) if settings.leak_threshold < 1 else None

    def build(year_months: pl.DataFrame) -> tuple[list[tuple[Monthly, Integers]], pl.DataFrame]:
        year, first, starts = year_months["year"][0], year_months["first"][0], [0, *year_months["len"].cum_sum()]
        rows = source.rows.slice(first, starts[-1])
        raw = _raw_features(source, rows, checked)
        values = raw.with_columns(pl.all().fill_null(np.nan)).to_numpy(order="fortran").T
        returns = rows.select("ret", "PreviousRet").to_numpy().T
        countries = rows["country"].rank("dense").fill_null(0).to_numpy() if by_country else None
        scaled_values, year_correlations = _scale(values, returns, starts, countries, settings)
        scaled = pl.DataFrame(dict(zip(checked, scaled_values, strict=True)))
        if sampler:
            sampler.add(values, first)
        del values, scaled_values
        panel = rows.select(pl.col("stock").cast(pl.String), "month", "excess_return", "market_cap", "industry")
        fills = FILL_RECORD.to_frame()
        if compared:
            panel, fills = fill_industries(panel, raw.select(compared), starts, settings)
        panel, raw = panel.hstack(scaled.drop(unused)), raw.drop(unused)
        validate(panel, schema, f"The panel for {year}")
        macro = source.macro.filter(pl.col("month").dt.year() == year)
        for_portfolios = rows.select(
            *descriptors, last_return="LastReturn", month_return="MonthReturn", is_halted=_IS_HALTED
        )
        on_year(PanelYear(year, panel, raw, for_portfolios.hstack(trading_columns(rows, source.daily_returns)), macro))
        return year_correlations, fills

    # One more than there are cores, since a year often waits for polars.
    with one_blas_thread(), ThreadPoolExecutor(min(thread_count() + 1, _MOST_YEARS_AT_ONCE)) as threads:
        by_year, fills = zip(*threads.map(build, months.partition_by("year")), strict=True)
    correlations = list(chain.from_iterable(by_year))
    by_month = Monthly(*np.stack([month for month, _ in correlations], axis=1))
    caveats = []
    if sampler:
        origins = {name: source.sources.get(name) or input_names(source.table.rows) for name in checked}
        caveats = check_leaks(by_month, months["month"].to_list(), sampler, origins, settings.leak_threshold)
        if source.table.layout == "datashare":
            check_alignment(by_month, checked)
    present = np.stack([count[: len(features)] for _, count in correlations])
    described = _describe(source, months["month"], present)
    return PanelSummary(described, correlation_table(by_month, checked), pl.concat(fills), caveats)


def _raw_features(source: StockMonths, rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    positions = rows["Position"].to_numpy()
    first, end = int(positions.min()), int(positions.max()) + 1
    wanted = np.zeros(end - first, bool)
    wanted[positions - first] = True
    # A filter leaves the table's many chunks where they are; a gather would copy them all into one.
    held = source.table.rows[[name for name in source.table.features if name in names]]
    columns = rows.select(name for name in names if name not in held.columns)
    if held.width:
        picked = held.slice(first, end - first).filter(wanted).rechunk()
        if (positions[1:] < positions[:-1]).any():
            picked = picked[np.searchsorted(np.sort(positions), positions)]
        columns = picked.hstack(columns.get_columns())
    return columns.select(names)


def _scale(
    values: Floats, returns: Doubles, starts: list[int], countries: Integers | None, settings: FeatureSettings
) -> tuple[Floats, list[tuple[Monthly, Integers]]]:
    """The scaled features, and for each month the leak check's correlations and each feature's count."""
    scaled = np.empty(values.shape, np.float32)
    scale = scaled_ranks if settings.scaling == "rank" else scaled_range

    def scale_month(month: slice) -> tuple[Monthly, Integers]:
        ranks, present = scaled_ranks(values[:, month]), ~np.isnan(values[:, month])
        if countries is None or len(found := np.unique(countries[month])) == 1:
            scaled[:, month] = ranks if scale is scaled_ranks else scale(values[:, month])
        else:
            for stocks in (month.start + np.flatnonzero(countries[month] == country) for country in found):
                scaled[:, stocks] = scale(values[:, stocks])
        counts = present.sum(axis=1, dtype=np.int32)
        return month_correlations(ranks, present.astype(np.float32), returns[:, month]), counts

    return scaled, [scale_month(slice(*bounds)) for bounds in pairwise(starts)]


def _describe(source: StockMonths, months: pl.Series, present: Integers) -> pl.DataFrame:
    lines = []
    for (name, origin), counts in zip(source.sources.items(), present.T, strict=True):
        known = CHARACTERISTICS.get(name)
        covered = months.filter(counts > 0)
        lines.append(
            {
                "feature": name,
                "meaning": source.meanings.get(name) or (known.meaning if known else OWN_FEATURE_MEANING),
                "theme": known.theme if known else "own",
                "source": origin,
                "coverage": counts.sum() / len(source.rows),
                "first_month": covered.min(),
                "last_month": covered.max(),
            }
        )
    return pl.DataFrame(lines, schema_overrides={"first_month": pl.Date, "last_month": pl.Date})
