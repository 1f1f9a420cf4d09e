"""Pools the fresh forecasts and scores them."""

from collections.abc import Sequence

from premia.results import ModelYear, Results
from premia.steps.ensembles import forecast_steps
from premia.steps.features import FEATURES
from premia.steps.step import Step, Year
from premia.workspace import Workspace
from premia.years import describe_years
from premia_models.splits import split_table
from premia_schemas.errors import StoreError
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_store.artefact import Address, Artefact, Basis

_VERSION = "1"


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
        left_out = []
        if absent := [model for model in workspace.settings.models if model not in results.models]:
            left_out.append(f"Left out, having no up-to-date forecasts: {', '.join(absent)}.")
        if unscored := set(splits) - set(results.shared_years):
            left_out.append(
                f"Left out, since not every model has been run on them: test years {describe_years(unscored)}."
            )
        parts = [results.features.index.address, *(made.forecasts.address for made in results.made)]
        facts = {"left_out": left_out, "models": [made.model for made in results.made]}
        self.save(workspace, year, dict(tables), facts, parts)


def fresh_results(workspace: Workspace) -> Results:
    made = []
    for model, step in forecast_steps(workspace.settings.models).items():
        for year in FEATURES.splits(workspace):
            if forecasts := step.fresh(workspace, year):
                made.append(ModelYear(model, year, step.fit.ensure(workspace, year), forecasts))
    return Results(FEATURES.store(workspace), made)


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
