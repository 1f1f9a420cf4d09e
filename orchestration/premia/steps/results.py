"""One consistent set of results: a build of the features, and forecasts that were made from it."""

import json
from dataclasses import dataclass, field
from datetime import datetime

import polars as pl

from premia_store.artefact import Artefact
from premia_store.features import FeatureStore


@dataclass(frozen=True)
class ModelYear:
    model: str
    year: int
    fit: Artefact
    forecasts: Artefact


@dataclass(frozen=True)
class Results:
    features: FeatureStore
    made: list[ModelYear]
    evaluation: Artefact | None = None
    absent: dict[str, str] = field(default_factory=dict)
    """The user's own models whose forecasts no longer suit the study, and why."""

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(made.model for made in self.made))

    @property
    def shared_years(self) -> list[int]:
        """Models are only ever scored side by side on the same rows."""
        years = [made.year for made in self.made]
        return [year for year in sorted(set(years)) if years.count(year) == len(self.models)]

    def fits(self) -> pl.DataFrame:
        lines = (
            {
                "model": made.model,
                "test_year": made.year,
                "fingerprint": made.fit.address.fingerprint,
                "fitted_at": datetime.fromisoformat(made.fit.created_at),
                "seconds": made.fit.facts["seconds"],
                "validation_mse": made.fit.facts["validation_mse"],
                "settings": json.dumps(made.fit.facts["settings"]),
                "features": json.dumps(made.fit.facts["features"]),
            }
            for made in self.made
        )
        return pl.DataFrame(lines, schema_overrides={"validation_mse": pl.Float64})

    def forecasts(self) -> pl.DataFrame:
        years = {made.year for made in self.made}
        returns = {year: self.features.table("panel", [year], ["excess_return"]) for year in years}
        return pl.concat(
            made.forecasts.table("forecasts")
            .select(pl.lit(made.model).alias("model"), pl.all())
            .hstack(returns[made.year])
            for made in self.made
        )

    def side_by_side(self) -> pl.DataFrame:
        """The shared years' rows, with a column of forecasts for each model."""
        years = self.shared_years
        rows = self.features.table("panel", years, ["stock", "month", "excess_return", "market_cap"])
        for model in self.models:
            own = (made.forecasts for made in self.made if made.model == model and made.year in years)
            rows = rows.with_columns(
                pl.concat(part.table("forecasts", ["forecast"]) for part in own)["forecast"].alias(model)
            )
        return rows
