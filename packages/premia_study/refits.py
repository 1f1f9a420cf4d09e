"""Fits a study's models again in memory, on a changed panel or with another seed. Nothing is stored."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext

import numpy as np
import polars as pl

from premia_schemas.arrays import Doubles, Floats
from premia_schemas.settings import Settings
from premia_study.fits import TestYear, YearFit, fit_in_memory
from premia_study.panel import Panel
from premia_study.settings import ModelSpec


def unshared(panel: Panel) -> Panel:
    """The same rows. What is loaded through this goes when it does, and is not kept by `panel`."""
    return Panel(panel.record, panel.tables, lambda year, table, columns: panel.rows(table, [year], columns))


def with_feature(panel: Panel, name: str, values: Floats) -> Panel:
    """The panel with other scaled values for one feature. `values` has one for each of its rows."""
    ends = np.cumsum([year.rows for year in panel.years.values()])
    by_year = dict(zip(panel.years, np.split(values, ends[:-1]), strict=True))

    def read_year(year: int, table: str, columns: list[str] | None) -> pl.DataFrame:
        rows = panel.rows(table, [year], columns)
        return rows.with_columns(pl.Series(name, by_year[year])) if table == "panel" and name in rows else rows

    return Panel(panel.record, panel.tables, read_year)


def refitted_forecasts(panel: Panel, settings: Settings, spec: ModelSpec, years: Sequence[int]) -> Doubles:
    """One model's forecasts for every row of these test years."""
    fits = (fit_in_memory(TestYear(panel, settings, year), {spec.name: spec}, nullcontext) for year in years)
    return np.concatenate([fit_of(spec.name).forecasts for fit_of in fits])


def seconds_to_fit(fits: Mapping[int, YearFit]) -> float:
    return sum(fit.record.seconds for fit in fits.values())
