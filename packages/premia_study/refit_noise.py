"""How far a study's figures move when its models are fitted again with another seed, and nothing else changes."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
import polars as pl

from premia_evaluation.inference import newey_west_lags
from premia_evaluation.portfolios.months import Month
from premia_evaluation.portfolios.performance import performance
from premia_evaluation.r2 import monthly_sums
from premia_evaluation.scored_rows import scored_rows
from premia_evaluation.sharpe import sharpe_influence
from premia_evaluation.signals.sorts import sorted_returns
from premia_models.contract import Model
from premia_schemas.arrays import Doubles
from premia_schemas.errors import SettingsError
from premia_schemas.portfolio_settings import Weighting
from premia_study.fits import TestYear, YearFit, fit, fit_label, restored
from premia_study.scoring import Fits, portfolio_rows
from premia_study.settings import members_of

MOST_SEEDS = 20
_BRIEF_SECONDS, _LONGEST_SECONDS = 60, 300


def refitting_noise(study: Fits, models: Sequence[str], weighting: Weighting, seeds: int | None = None) -> pl.DataFrame:
    """model, r2_noise and sharpe_noise: the standard deviation of the gap between two runs that differ only in seed.

    Each year's fit has a seed of its own, so the gap is a sum of many small parts, and their sizes give its spread
    even from one more run. Unless `seeds` asks for whole runs, that one covers as many years as take about a minute.
    """
    if seeds is not None and not 0 <= seeds <= MOST_SEEDS:
        raise SettingsError(f"seeds is the number of runs with another seed, from 0 to {MOST_SEEDS}.")
    random = [model for model in models if _is_random(study, model)]
    noise: dict[str, Sequence[float | None]] = {
        model: (0, 0) if study.specs[model].method else (None, None) for model in models
    }
    noise |= dict.fromkeys(random, (None, None))
    if random and seeds != 0 and (years := study.test_years if seeds else _brief_years(study, random)):
        noise |= _measured(study, random, years, seeds or 1, weighting)
    schema = {"model": pl.String, "r2_noise": pl.Float64, "sharpe_noise": pl.Float64}
    return pl.DataFrame([(model, *figures) for model, figures in noise.items()], schema, orient="row")


def _is_random(study: Fits, model: str) -> bool:
    specs = study.specs
    if isinstance(method := specs[model].method, Model):
        return method.uses_seed
    return model == "distil" or any(_is_random(study, member) for member in members_of(specs[model], specs))


def _brief_years(study: Fits, models: Sequence[str]) -> list[int]:
    """The test years that can be refitted quickly, taken from the middle outwards so that they are typical."""
    years = sorted(study.test_years, key=lambda year: abs(year - float(np.median(study.test_years))))
    seconds = accumulate(sum(study.fits[model][year].record.seconds for model in models) for year in years)
    limits = [_LONGEST_SECONDS, *[_BRIEF_SECONDS] * len(years)]
    return sorted(year for year, spent, limit in zip(years, seconds, limits, strict=False) if spent <= limit)


def _measured(
    study: Fits, models: Sequence[str], years: Sequence[int], seeds: int, weighting: Weighting
) -> Iterator[tuple[str, tuple[float | None, float | None]]]:
    rows = study.side_by_side()
    months, is_refitted = Month.cut(portfolio_rows(study.panel, rows)), rows["month"].dt.year().is_in(years).to_numpy()
    runs = [[_with_seed(study, models, year, study.settings.seed + 1 + run) for year in years] for run in range(seeds)]
    for model in models:
        versions = {"Run0": rows[model].to_numpy()}
        for run, fits in enumerate(runs, start=1):
            versions[f"Run{run}"] = versions["Run0"].copy()
            versions[f"Run{run}"][is_refitted] = np.concatenate([year[model] for year in fits])
        sums = monthly_sums(scored_rows(rows.with_columns(**versions), list(versions)))
        shares = [100 * errors / sums.squared_returns.sum() for errors in sums.squared_errors.values()]
        r2 = _gap(shares, len(years) / len(study.test_years)) if sums.squared_returns.any() else None
        sorts = [sorted_returns(months, forecasts, weightings=[weighting]) for forecasts in versions.values()]
        spreads = [sort[weighting]["spread"].to_numpy() for sort in sorts if sort]
        sharpe = None
        if len({len(run) for run in spreads}) == 1 and all(performance(run).sharpe for run in spreads):
            sharpe = _gap([sharpe_influence(run) / len(run) for run in spreads], len(years) / len(study.test_years))
        yield model, (r2, sharpe)


def _gap(runs: Sequence[Doubles], share: float) -> float:
    """The standard deviation of the gap between two runs' figures.

    Each run holds every month's contribution to the figure. Only this `share` of the months was refitted.
    """
    gaps = np.diff(runs, axis=0)
    # The true gap is zero, so nothing is centred. Neighbouring months share a fit, which Bartlett's weights allow for.
    lags = newey_west_lags(gaps.shape[1])
    windows = np.array([np.convolve(gap, np.ones(lags + 1)) for gap in gaps])
    return math.sqrt((windows**2).sum(axis=1).mean() / (lags + 1) / share)


def _with_seed(study: Fits, models: Sequence[str], year: int, seed: int) -> dict[str, Doubles]:
    """These models' forecasts for one year. The other fits stay as they are."""
    test_year = TestYear(study.panel, study.settings.model_copy(update={"seed": seed}), year)
    specs = study.specs
    fits: dict[str, YearFit] = {name: years[year] for name, years in study.fits.items() if not _is_random(study, name)}

    def fit_of(name: str) -> YearFit:
        if name not in fits:
            with study.observer.task(f"{fit_label(name, year)} with seed {seed}"):
                fits[name] = restored(specs[name], test_year, fit(specs[name], test_year, specs, fit_of), fit_of)
        return fits[name]

    return {model: fit_of(model).forecasts for model in models}
