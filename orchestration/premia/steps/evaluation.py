"""Pools the fresh forecasts and scores them."""

from collections.abc import Iterator, Sequence

import polars as pl

from premia.folder.workspace import Workspace
from premia.periods import describe_years
from premia.steps.features import FEATURES
from premia.steps.forecasts import forecast_steps
from premia.steps.results import ModelYear, Results
from premia.steps.step import Step, Year
from premia_models.splits import split_table
from premia_schemas.errors import StoreError
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_schemas.settings import Settings
from premia_store.artefact import Address, Artefact, Basis

_VERSION = "2"


class Evaluate(Step):
    name = asset = "evaluation"
    description = "Out-of-sample R², rank correlations and Diebold-Mariano tests, pooled over the test years."
    needs = (FEATURES,)

    def draws_on(self, models: Sequence[str]) -> tuple[Step, ...]:
        return tuple(forecast_steps(models).values())

    def basis(self, workspace: Workspace, year: Year) -> Basis:
        results = fresh_results(workspace)
        return {
            "the algorithm": _VERSION,
            "the preset": workspace.settings.preset,
            "the models": " ".join(workspace.settings.models),
            "the test years": describe_years(FEATURES.splits(workspace)),
            "the features": results.features.index.address.fingerprint,
            **{f"why {model} is absent": reason for model, reason in results.absent.items()},
            **{f"{made.model} for {made.year}": made.forecasts.address.fingerprint for made in results.made},
        }

    def build(self, workspace: Workspace, year: Year) -> None:
        from premia_evaluation import evaluate

        results = fresh_results(workspace)
        if not results.shared_years or CONSTANT_MODEL not in results.models:
            raise StoreError(
                "There is nothing to score yet: no test year has up-to-date forecasts from `mean` and from every "
                "other model that has been run. Run the models on the same years."
            )
        splits = FEATURES.splits(workspace)
        horizon = results.features.horizon
        compounded = workspace.settings.preset == "thesis" and horizon == 1
        tables = evaluate(results.side_by_side(), results.models, compounded, horizon)
        tables["split"] = split_table(results.features.rows_by_year, (splits[year] for year in results.shared_years))
        left_out = [f"{model} is left out: {reason}" for model, reason in results.absent.items()]
        if not_run := [model for model in workspace.settings.models if model not in (*results.models, *results.absent)]:
            left_out.append(f"Left out, having no up-to-date forecasts: {', '.join(not_run)}.")
        if unscored := set(splits) - set(results.shared_years):
            left_out.append(
                f"Left out, since not every model has been run on them: test years {describe_years(unscored)}."
            )
        parts = [results.features.index.address, *(made.forecasts.address for made in results.made)]
        facts = {"left_out": left_out, "models": [made.model for made in results.made]}
        facts["caveats"] = list(_caveats(results, tables["rank_correlation"], workspace.settings))
        self.save(workspace, year, dict(tables), facts, parts)


def _caveats(results: Results, rank_correlations: pl.DataFrame, settings: Settings) -> Iterator[str]:
    """Of the models that came as files."""
    for model, correlation, *_ in rank_correlations.rows():
        own = [made for made in results.made if made.model == model and made.year in results.shared_years]
        if own[0].fit.facts.get("own") != "file":
            continue
        yield f"{model} came as a file, so premia cannot tell whether its forecasts were made without later data."
        if abs(correlation or 0) > settings.features.leak_threshold:
            yield (
                f"{model}'s mean rank correlation with returns is {correlation:.2f}, which in a feature would count "
                "as a leak. Check how its rows are dated."
            )
        if filled := sum(made.fit.facts["filled"] for made in own):
            rows = sum(made.forecasts.facts["rows"] for made in own)
            yield f"{model}'s file lacks {filled:,} of the {rows:,} test rows; they got the constant's forecast."


def fresh_results(workspace: Workspace) -> Results:
    made = []
    for model, step in forecast_steps(workspace.settings.models).items():
        for year in FEATURES.splits(workspace):
            if forecasts := step.fresh(workspace, year):
                made.append(ModelYear(model, year, step.fit.ensure(workspace, year), forecasts))
    # An absent model goes for all years: keeping its good ones would cut the others' down to match.
    absent = {own.model: own.fit.facts["absent"] for own in reversed(made) if "absent" in own.fit.facts}
    return Results(FEATURES.store(workspace), [own for own in made if own.model not in absent], absent=absent)


def evaluated_results(workspace: Workspace, evaluation: Artefact) -> Results:
    """The results that `evaluation` scored, whether or not they are still fresh."""

    def part(address: Address) -> Artefact:
        artefact = workspace.store.find(address)
        assert artefact is not None, "an artefact is found only when its parts are whole"
        return artefact

    index, *forecasts = map(part, evaluation.parts)
    made = [
        ModelYear(model, int(own.address.partition), part(own.parts[0]), own)
        for model, own in zip(evaluation.facts["models"], forecasts, strict=True)
    ]
    return Results(workspace.feature_store(index), made, evaluation)


EVALUATION = Evaluate()
