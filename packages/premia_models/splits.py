"""The walk-forward: which years train, tune and test each fit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import polars as pl

from premia_schemas.errors import InputError
from premia_schemas.fitting_settings import SplitSettings
from premia_schemas.inputs import YearRows

_PAPERS_START, _PAPERS_FIRST_TEST, _PAPERS_END = 1957, 1987, 2016


@dataclass(frozen=True)
class Split:
    test_year: int
    training_years: tuple[int, ...]
    validation_years: tuple[int, ...]

    @property
    def fitted_years(self) -> tuple[int, ...]:
        return self.training_years + self.validation_years


def default_split(
    rows_by_year: Mapping[int, YearRows],
    first_test_year: int | None = None,
    validation_years: int | None = None,
    first_training_year: int | None = None,
) -> SplitSettings:
    """The papers' proportions: 30% of the years train, 20% validate and half are tested.

    Data that covers the papers' years gets their very split, however early it starts and however far it now runs.
    """
    years = [year for year, rows in sorted(rows_by_year.items()) if rows.scored and year >= (first_training_year or 0)]
    if len(years) < 3:
        raise InputError(
            f"Too few years: the inputs have returns in {len(years)} ({', '.join(map(str, years))}), and a study "
            "needs at least 3, one each to train, validate and test. Use files with a longer history."
        )
    covers_papers = _PAPERS_START in years and years[-1] >= _PAPERS_END and first_training_year in (None, _PAPERS_START)
    if covers_papers and first_test_year in (None, _PAPERS_FIRST_TEST) and (validation_years or 0) < 30:
        first_test_year = _PAPERS_FIRST_TEST
        if years[0] < _PAPERS_START:
            first_training_year, years = _PAPERS_START, years[years.index(_PAPERS_START) :]
    if first_test_year is None:
        half = max(2, len(years) // 2, (validation_years or 0) + 1)
        first_test_year = years[min(half, len(years) - 1)]
    if validation_years is None:
        validation_years = max(1, round(0.4 * sum(year < first_test_year for year in years)))
    return SplitSettings(
        first_test_year=first_test_year, validation_years=validation_years, first_training_year=first_training_year
    )


def yearly_splits(rows_by_year: Mapping[int, YearRows], settings: SplitSettings) -> dict[int, Split]:
    """Each test year's split."""
    scored = [year for year, rows in sorted(rows_by_year.items()) if rows.scored]
    span = f"the inputs have returns from {scored[0]} to {scored[-1]}" if scored else "the inputs have no returns"
    if gaps := [str(year) for year in range(min(scored, default=0), max(scored, default=0)) if year not in scored]:
        span += f", with none in {', '.join(gaps)}"
    splits = {}
    for year in sorted(rows_by_year):
        if settings.first_test_year <= year <= (settings.last_test_year or year):
            # Years after the last return have nothing new to learn from, so they share their windows.
            first_validation = min(year, max(scored, default=year) + 1) - settings.validation_years
            start = max(settings.first_training_year or 0, first_validation - (settings.training_years or year))
            training = tuple(earlier for earlier in scored if start <= earlier < first_validation)
            validation = tuple(earlier for earlier in scored if first_validation <= earlier < year)
            if not training or not validation:
                since = f" from {start} on" if start > 0 else ""
                keys = ", ".join(f"split.{key}" for key in settings.model_dump(exclude_none=True) if "last" not in key)
                raise InputError(
                    f"Too few years: test year {year} validates on {first_validation}-{year - 1} and trains on the "
                    f"years before{since}, but {span}, which leaves none to {'validate' if training else 'train'} on. "
                    f"Change {' or '.join(keys.rsplit(', ', 1))}."
                )
            splits[year] = Split(year, training, validation)
    if not any(year in scored for year in splits):
        raise InputError(
            f"Too few years: the first test year is {settings.first_test_year}, but {span}. "
            "Lower split.first_test_year, or add later data."
        )
    return splits


def split_table(rows_by_year: Mapping[int, YearRows], splits: Iterable[Split]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "test_year": split.test_year,
            "first_training_year": split.training_years[0],
            "first_validation_year": split.validation_years[0],
            "training_rows": sum(rows_by_year[year].scored for year in split.training_years),
            "validation_rows": sum(rows_by_year[year].scored for year in split.validation_years),
            "test_rows": rows_by_year[split.test_year].rows,
        }
        for split in splits
    )
