"""What a factor model gives besides forecasts: factors, loadings, total R² and a tangency portfolio."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date

import numpy as np

from premia_features.design.regressions import least_squares
from premia_features.threads import one_blas_thread
from premia_models.factors.forecaster import FactorModel, instruments
from premia_schemas.arrays import Doubles
from premia_schemas.records import AnalysisRecord
from premia_schemas.result_tables.factor_models import FACTOR_MODEL_TABLES
from premia_study.fits import SingleFit, YearFit
from premia_study.panel import Panel
from premia_study.scoring import Analysis, Fits, Outcome

# Features are named in lower case, so this collides with none.
CONSTANT = "Constant"


def factor_returns(model: FactorModel, panel: Panel, year: int) -> dict[date, Doubles]:
    """For each month that has returns. Factors are held for a month, whatever the horizon."""
    returns = panel.rows("descriptors", [year], ["month_return"]).to_series().to_numpy()
    rows = replace(panel.to_forecast(year), returns=returns)
    months = panel.rows("panel", [year], ["month"]).to_series().gather(rows.starts[:-1])
    known = rows.month_means(np.isfinite(returns).astype(float)) > 0
    return dict(zip(months.filter(known), model.factors(rows)[known], strict=True))


def total_r2(models: Mapping[int, FactorModel], panel: Panel) -> float | None:
    """In percent, over the rows with a return, each year by its own model."""
    unexplained = squares = 0.0
    for year, model in models.items():
        if panel.years[year].scored_rows:
            # Any year past the next has every target complete.
            rows = panel.scored([year], year + 2)
            unexplained += float(np.sum(np.square(rows.returns - model.explained(rows))))
            squares += float(np.sum(np.square(rows.returns)))
    return 100 * (1 - unexplained / squares) if squares else None


def _loading_slopes(model: FactorModel, panel: Panel, year: int) -> Doubles:
    """Of the loadings on the characteristics and a constant, in the year's rows. For IPCA that is Γ."""
    if (gamma := model.gamma) is not None:
        return gamma
    rows = panel.to_forecast(year)
    z = instruments(rows.characteristics)
    return least_squares(z.T @ z, z.T @ model.loadings(rows))[0]


def _factor_models(fits: Iterable[YearFit]) -> dict[int, FactorModel]:
    # Only these two are asked, since loading another model can be slow.
    able = (
        fit
        for fit in fits
        if isinstance(fit, SingleFit) and getattr(fit.spec.method, "load", None) == FactorModel.from_bytes
    )
    return {fit.year.year: model for fit in able if isinstance(model := fit.final.forecaster, FactorModel)}


@one_blas_thread()
def _analyse(study: Fits) -> Outcome[AnalysisRecord]:
    from premia_evaluation.portfolios.performance import performance

    panel, lines = study.panel, {table.name: list[tuple[object, ...]]() for table in FACTOR_MODEL_TABLES}
    for name, fits in study.fits.items():
        models, earned = _factor_models(fits[year] for year in study.test_years), []
        for year, model in models.items():
            mix, slopes = model.tangency, _loading_slopes(model, panel, year)
            for k, moments in enumerate(zip(model.premia, np.sqrt(model.covariance.diagonal()), mix, strict=True)):
                lines["factor_premia"].append((name, year, k + 1, *map(float, moments)))
                named = zip([*panel.features, CONSTANT], slopes[:, k].tolist(), strict=True)
                lines["factor_loadings"] += [(name, year, k + 1, *pair) for pair in named]
            for month, factors in factor_returns(model, panel, year).items():
                lines["factor_returns"] += [(name, month, *pair) for pair in enumerate(factors.tolist(), 1)]
                earned.append(float(factors @ mix))
                lines["tangency"].append((name, month, earned[-1]))
        if models:
            figures = performance(np.array(earned))[:3] if earned else (None,) * 3
            lines["factor_summary"].append((name, total_r2(models, panel), len(earned), *figures))
    tables = {table.name: table.of(lines[table.name]) for table in FACTOR_MODEL_TABLES if lines["factor_summary"]}
    return Outcome(AnalysisRecord(), tables)


FACTOR_MODELS = Analysis(
    "factor_models",
    "The latent factors, loadings, total R² and tangency portfolio of ipca and autoencoder.",
    version=1,
    settings=(),
    record=AnalysisRecord,
    compute=_analyse,
)
