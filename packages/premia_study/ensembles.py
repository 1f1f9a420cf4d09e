"""What there is to gain by combining the models, and what the ensembles did."""

from itertools import combinations

import numpy as np
import polars as pl

from premia_evaluation.inference import newey_west_standard_error
from premia_evaluation.scored_rows import month_bounds
from premia_models.ensembles.agreement import correlations, monthly_hit_rates, monthly_means
from premia_models.ensembles.distil import DISTIL
from premia_schemas.records import EnsembleRecord
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_study.fits import CombinedFit, YearFit
from premia_study.periods import describe_years
from premia_study.scoring import Analysis, Fits, Outcome


def _analyse(study: Fits) -> Outcome[EnsembleRecord]:
    rows, tables = study.side_by_side(), {}
    fits = [study.fits[model][year] for model in study.ensembles for year in study.test_years]
    members = [model for model in study.models if model not in (CONSTANT_MODEL, *study.ensembles)]
    if rows["excess_return"].count():
        tables["hit_rates"] = _hit_rates(rows, study.models, study.panel.horizon)
        if len(members) > 1:
            tables["model_correlations"] = _correlations(rows, members)
    if combined := [fit for fit in fits if isinstance(fit, CombinedFit)]:
        tables["ensemble_weights"] = _weights(combined)
    if students := [fit for fit in fits if fit.record.settings.get("teacher") in study.models]:
        tables["distillation"] = _distillation(rows, students)
    return Outcome(EnsembleRecord(ensembles=study.ensembles, caveats=_caveats(fits)), tables)


def _hit_rates(rows: pl.DataFrame, models: list[str], horizon: int) -> pl.DataFrame:
    forecasts = (rows[model].to_numpy() for model in models)
    rates = 100 * monthly_hit_rates(forecasts, rows["excess_return"].to_numpy(), month_bounds(rows))
    months = rates.shape[1]
    errors = [newey_west_standard_error(rate, horizon) if months > 1 else None for rate in rates]
    table = {"model": models, "hit_rate": rates.mean(axis=1), "standard_error": errors, "months": months}
    return pl.DataFrame(table, schema_overrides={"standard_error": pl.Float64})


def _correlations(rows: pl.DataFrame, members: list[str]) -> pl.DataFrame:
    # A long study's forecasts take hundreds of megabytes, so one copy of them is made, and turned into the errors.
    has_return = rows["excess_return"].is_not_null()
    scored = rows.select("month", "excess_return", CONSTANT_MODEL).filter(has_return)
    returns, starts = scored["excess_return"].to_numpy(), month_bounds(scored)
    forecasts = np.fromiter(
        (rows[name].filter(has_return).to_numpy() for name in members), (float, len(scored)), len(members)
    )
    alike, errors = correlations(forecasts, starts), np.subtract(returns, forecasts, out=forecasts)
    constant = np.square(returns - scored[CONSTANT_MODEL].to_numpy())
    gains = np.array([monthly_means(constant - np.square(own), starts) for own in errors])
    kinds = {"errors": correlations(errors), "forecasts": alike, "gains": correlations(gains)}
    return pl.DataFrame(
        {"model_a": members[a], "model_b": members[b], **{kind: matrix[a, b] for kind, matrix in kinds.items()}}
        for a, b in combinations(range(len(members)), 2)
    ).fill_nan(None)


def _weights(fits: list[CombinedFit]) -> pl.DataFrame:
    lines = [
        (fit.spec.name, fit.year.year, member, float(weight), member == fit.record.settings.get("best"))
        for fit in fits
        for member, weight in fit.weights.items()
    ]
    return pl.DataFrame(lines, ["model", "test_year", "member", "weight", "best"], orient="row")


def _distillation(rows: pl.DataFrame, students: list[YearFit]) -> pl.DataFrame:
    lines = []
    for fit in students:
        teacher, year = fit.record.settings["teacher"], fit.year.year
        tested = rows.filter(pl.col("month").dt.year() == year)
        pair, starts = tested.select(teacher, fit.spec.name).to_numpy().T, month_bounds(tested)
        fidelity = {"correlation": correlations(pair)[0, 1], "within_month": correlations(pair, starts)[0, 1]}
        lines.append({"test_year": year, "teacher": teacher, **fidelity, **fit.record.sizes})
    return pl.DataFrame(lines).fill_nan(None)


def _caveats(fits: list[YearFit]) -> list[str]:
    """Names the years in which an ensemble had to do without one of the user's own models."""
    missed: dict[tuple[str, str], list[int]] = {}
    for fit in fits:
        for member in fit.record.settings.get("left_out", ()):
            missed.setdefault((fit.spec.name, member), []).append(fit.year.year)
    return [
        f"{ensemble} went without {member} in {describe_years(years)}, lacking its forecasts for "
        + ("made-up rows." if ensemble == DISTIL.name else "those years or for their validation years.")
        for (ensemble, member), years in missed.items()
    ]


ENSEMBLES = Analysis(
    "ensembles",
    "How the models' errors correlate, their hit rates, the ensembles' weights, and distil's fidelity.",
    version=1,
    settings=(),
    record=EnsembleRecord,
    compute=_analyse,
)
