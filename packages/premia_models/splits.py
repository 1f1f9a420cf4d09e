"""The walk-forward: which years train, tune and test each fit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import polars as pl

from premia_schemas.errors import InputError
from premia_schemas.fitting_settings import SplitSettings
from premia_schemas.inputs import YearRows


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
) -> SplitSettings:
    """The papers' proportions: 30% of the years train, 20% validate and half are tested."""
    years = [year for year, rows in sorted(rows_by_year.items()) if rows.scored]
    if len(years) < 3:
        raise InputError(
            f"Too few years: the inputs have returns in {len(years)} ({', '.join(map(str, years))}), and a study "
            "needs at least 3, one each to train, validate and test. Use files with a longer history."
        )
    if first_test_year is None:
        half = max(2, len(years) // 2, (validation_years or 0) + 1)
        # With the papers' own start, the papers' own split, however far the data now runs.
        is_papers = years[0] == 1957 and years[-1] >= 2016 and (validation_years or 0) < 30
        first_test_year = 1987 if is_papers else years[min(half, len(years) - 1)]
    if validation_years is None:
        validation_years = max(1, round(0.4 * sum(year < first_test_year for year in years)))
    return SplitSettings(first_test_year=first_test_year, validation_years=validation_years)


def walk_forward(rows_by_year: Mapping[int, YearRows], settings: SplitSettings) -> dict[int, Split]:
    """Each test year's split."""
    scored = [year for year, rows in sorted(rows_by_year.items()) if rows.scored]
    span = f"the inputs have returns from {scored[0]} to {scored[-1]}" if scored else "the inputs have no returns"
    if gaps := [str(year) for year in range(min(scored, default=0), max(scored, default=0)) if year not in scored]:
        span += f", with none in {', '.join(gaps)}"
    # The year after the last return is still forecast; later ones would have nothing new to learn from.
    last = min(max(scored, default=0) + 1, settings.last_test_year or 9999)
    splits = {}
    for year in sorted(rows_by_year):
        if settings.first_test_year <= year <= last:
            first_validation = year - settings.validation_years
            training = tuple(earlier for earlier in scored if earlier < first_validation)
            validation = tuple(earlier for earlier in scored if first_validation <= earlier < year)
            if not training or not validation:
                raise InputError(
                    f"Too few years: test year {year} validates on {first_validation}-{year - 1} and trains on the "
                    f"years before, but {span}, which leaves none to {'validate' if training else 'train'} on. "
                    "Change split.first_test_year or split.validation_years."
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
