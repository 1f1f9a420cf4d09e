"""What there is to gain by combining the models, and what the ensembles did."""

from itertools import combinations

import numpy as np
import polars as pl

from premia.folder.workspace import Workspace
from premia.periods import describe_years
from premia.steps.analyses.analysis import Analysed, Analysis
from premia.steps.results import ModelYear, Results
from premia_models.ensembles.agreement import correlations, monthly_hit_rates, monthly_means
from premia_models.ensembles.contract import Starts
from premia_models.ensembles.distil import DISTIL
from premia_models.registry import COMBINERS, ENSEMBLES
from premia_schemas.arrays import Doubles
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_store.artefact import Basis

_VERSION = "1"
_NEEDS = {
    "hit_rates": "a test row with a return",
    "model_correlations": "returns and two models besides the constant and the ensembles",
    "ensemble_weights": "an ensemble other than distil",
    "distillation": "distil and its teacher",
}


class EnsembleTables(Analysis):
    name = asset = "ensembles"
    description = "How the models' errors correlate, their hit rates, the ensembles' weights, and distil's fidelity."
    tables = tuple(_NEEDS)

    def own_basis(self, workspace: Workspace) -> Basis:
        return {"the algorithm": _VERSION}

    def analyse(self, workspace: Workspace, results: Results) -> Analysed:
        rows, tables = results.side_by_side(), {}
        made = [own for own in results.made if own.year in results.shared_years]
        members = [model for model in results.models if model not in (CONSTANT_MODEL, *ENSEMBLES)]
        if rows["excess_return"].count():
            tables["hit_rates"] = _hit_rates(rows, results.models, results.features.horizon)
            if len(members) > 1:
                tables["model_correlations"] = _correlations(rows.drop_nulls("excess_return"), members)
        if combiners := [own for own in made if own.model in COMBINERS]:
            tables["ensemble_weights"] = _weights(combiners)
        students = [own for own in made if own.model == DISTIL.name]
        if students and students[0].fit.facts["settings"]["teacher"] in results.models:
            tables["distillation"] = _distillation(rows, students)
        absent = " ".join(f"{name} needs {need}." for name, need in _NEEDS.items() if name not in tables)
        ensembles = [model for model in results.models if model in ENSEMBLES]
        return Analysed(tables, {"absent": absent, "ensembles": ensembles, "caveats": _caveats(made)})


def _arrays(rows: pl.DataFrame, models: list[str]) -> tuple[Doubles, Starts]:
    """A row of forecasts for each model, and where each month starts."""
    sizes = rows["month"].rle().struct["len"].to_numpy().astype(np.int64)
    return rows.select(models).to_numpy(order="fortran").T, np.append(0, sizes.cumsum())


def _hit_rates(rows: pl.DataFrame, models: list[str], horizon: int) -> pl.DataFrame:
    from premia_evaluation.newey_west import newey_west_standard_error

    forecasts, starts = _arrays(rows, models)
    rates = 100 * monthly_hit_rates(forecasts, rows["excess_return"].to_numpy(), starts)
    months = rates.shape[1]
    errors = [newey_west_standard_error(own, horizon) if months > 1 else None for own in rates]
    table = {"model": models, "hit_rate": rates.mean(axis=1), "standard_error": errors, "months": months}
    return pl.DataFrame(table, schema_overrides={"standard_error": pl.Float64})


def _correlations(scored: pl.DataFrame, members: list[str]) -> pl.DataFrame:
    (forecasts, starts), returns = _arrays(scored, members), scored["excess_return"].to_numpy()
    errors = returns - forecasts
    gains = monthly_means(np.square(returns - scored[CONSTANT_MODEL].to_numpy()) - np.square(errors), starts)
    kinds = {"errors": correlations(errors), "forecasts": correlations(forecasts, starts), "gains": correlations(gains)}
    return pl.DataFrame(
        {"model_a": members[a], "model_b": members[b], **{kind: matrix[a, b] for kind, matrix in kinds.items()}}
        for a, b in combinations(range(len(members)), 2)
    ).fill_nan(None)


def _weights(combiners: list[ModelYear]) -> pl.DataFrame:
    lines = [
        (own.model, own.year, member, weight, member == own.fit.facts["settings"].get("best"))
        for own in combiners
        for member, weight in own.fit.facts["settings"]["weights"].items()
    ]
    return pl.DataFrame(lines, ["model", "test_year", "member", "weight", "best"], orient="row")


def _distillation(rows: pl.DataFrame, students: list[ModelYear]) -> pl.DataFrame:
    lines = []
    for own in students:
        teacher = own.fit.facts["settings"]["teacher"]
        pair, starts = _arrays(rows.filter(pl.col("month").dt.year() == own.year), [teacher, own.model])
        fidelity = {"correlation": correlations(pair)[0, 1], "within_month": correlations(pair, starts)[0, 1]}
        lines.append({"test_year": own.year, "teacher": teacher, **fidelity, **own.fit.facts["sizes"]})
    return pl.DataFrame(lines).fill_nan(None)


def _caveats(made: list[ModelYear]) -> list[str]:
    """Where a user's own model, though asked to, took no part."""
    years: dict[tuple[str, str], list[int]] = {}
    for own in made:
        for member in own.fit.facts["settings"].get("left_out", ()):
            years.setdefault((own.model, member), []).append(own.year)
    return [
        f"{ensemble} went without {member} in {describe_years(own)}, lacking its forecasts for "
        + ("made-up rows." if ensemble == DISTIL.name else "those years or for their validation years.")
        for (ensemble, member), own in years.items()
    ]


ENSEMBLE_TABLES = EnsembleTables()
