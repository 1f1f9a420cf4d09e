"""The single rows that the report's pictures show."""

from collections.abc import Collection, Iterator, Mapping

import polars as pl

from premia.folder.workspace import Workspace
from premia.steps.explaining.rows import row_drivers
from premia.steps.explaining.shap import KEPT_ROWS
from premia.steps.explaining.yearly import explainable
from premia.steps.results import Results
from premia_explain.shap.waterfall import largest, steps_to_forecast
from premia_store.artefact import Artefact

_EXTREMES, _STEPS = 5, 8


def sampled_values(results: Results, models: Mapping[str, Mapping[int, Artefact]]) -> pl.DataFrame:
    """model, name, value and contribution, for the same few rows from each year."""
    names, years, frames = results.features.features, results.shared_years, []
    for year in years:
        panel = results.features.table("panel", [year], names)
        for model in (model for model, own in models.items() if year in own):
            kept = models[model][year].table("kept").head(max(1, KEPT_ROWS // len(years)))
            frames.append(
                pl.DataFrame(
                    {
                        "model": model,
                        "name": [name for name in names for _ in range(len(kept))],
                        "value": pl.concat(panel[kept["Row"]].get_columns()),
                        "contribution": pl.concat(kept.select(names).get_columns()),
                    }
                )
            )
    return pl.concat(frames)


def extreme_forecasts(
    workspace: Workspace, results: Results, model: str, years: Collection[int]
) -> Iterator[pl.DataFrame]:
    """The steps to the model's best and worst forecasts by absolute error, in the best of these years by R²."""
    from premia_evaluation.rank_correlation import is_flat

    own = (made for made in results.made if made.model == model and made.year in years)
    if not (scored := [made for made in own if made.forecasts.facts["r2"] is not None]):
        return
    scored.sort(key=lambda made: -made.forecasts.facts["r2"])
    # A flat forecast can score best, and has nothing to show.
    varied = (made for made in scored if not is_flat(made.forecasts.table("forecasts")["forecast"].to_numpy()))
    best, features = next(varied, scored[0]), results.features
    rows = best.forecasts.table("forecasts").hstack(features.table("panel", [best.year], ["excess_return"]))
    error = (pl.col("excess_return") - pl.col("forecast")).abs()
    ranked = rows.with_row_index("row").drop_nulls("excess_return").sort(error, maintain_order=True)
    ends = {"best": ranked.head(_EXTREMES), "worst": ranked.tail(_EXTREMES).reverse()}
    places, total = pl.concat(ends.values())["row"].to_list(), explainable(workspace, [model], best.year)[model]
    drivers = dict(zip(places, row_drivers(workspace, total, features.to_forecast(best.year), places), strict=True))
    meanings = dict(features.index.table("features", ["feature", "meaning"]).rows())
    for end, chosen in ends.items():
        for picture, drawn in (("decision", chosen), ("waterfall", chosen.head(1))):
            shown = largest(pl.concat(drivers[row] for row in drawn["row"]), _STEPS)
            for row in drawn.iter_slices(1):
                steps = steps_to_forecast(drivers[row["row"].item()], shown, meanings)
                keys = row.with_columns(model=pl.lit(model), extreme=pl.lit(end), picture=pl.lit(picture))
                yield keys.join(steps, how="cross", maintain_order="right")
