"""Sorts each model's forecasts into decile portfolios."""

import polars as pl

from premia.folder.workspace import Workspace
from premia.steps.analyses.analysis import Analysed, Analysis
from premia.steps.results import Results
from premia_store.artefact import Basis
from premia_store.features import FeatureStore
from premia_store.fingerprints import fingerprint

_VERSION = "2"
_NO_FACTORS = "Alphas need French's monthly factors. Put his three- or five-factor file in inputs/ and run again."


class Portfolios(Analysis):
    name = asset = "portfolios"
    description = "Decile and long-short portfolios: returns, turnover, costs, stress tests and factor alphas."
    tables = ("portfolios", "decile_summary", "long_short", "portfolio_summary", "alphas")

    def own_basis(self, workspace: Workspace) -> Basis:
        return {"the algorithm": _VERSION, "[portfolios]": fingerprint(workspace.settings.portfolios.model_dump())}

    def analyse(self, workspace: Workspace, results: Results) -> Analysed:
        from premia_evaluation.portfolios import backtest

        features, settings = results.features, workspace.settings.portfolios
        factors = features.index.table("factors") if "factors" in features.index.table_names else None
        rows = portfolio_rows(features, results.side_by_side())
        found = backtest(rows, results.models, settings, factors, _returning(features, results.shared_years[-1]))
        absent = {"absent": _NO_FACTORS} if factors is None else {}
        return Analysed(found.tables, {"counts": found.counts, **settings.model_dump(), **absent})


def portfolio_rows(features: FeatureStore, forecasts: pl.DataFrame) -> pl.DataFrame:
    """`forecasts` has month and a column a model, for whole years of the panel and in its order."""
    years = forecasts["month"].dt.year().unique().sort().to_list()
    rates = features.table("macro", years, ["month", "rf"])
    return forecasts.with_columns(
        *features.table("panel", years, ["stock", "market_cap"]),
        Exchange=features.table("descriptors", years, ["exchange"]).to_series(),
        excess_return=_month_returns(features, years),
        RiskFree=pl.col("month").replace_strict(rates["month"], rates["rf"]),
    )


def _month_returns(features: FeatureStore, years: list[int]) -> pl.Series:
    """Portfolios are held for a month, whatever the horizon of the forecasts that they are sorted on."""
    return features.table("descriptors", years, ["month_return"]).to_series()


def _returning(features: FeatureStore, last_year: int) -> list[str]:
    if not (later := [year for year in features.years if year > last_year]):
        return []
    stocks = features.table("panel", later, ["stock"]).to_series()
    return stocks.filter(_month_returns(features, later).is_not_null()).unique().to_list()


PORTFOLIOS = Portfolios()
