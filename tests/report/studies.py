"""Made-up studies of any shape, scored by the real evaluation."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import polars as pl

from premia_evaluation import evaluate
from premia_evaluation.portfolios import backtest
from premia_report.study.content import ReportContent
from premia_schemas.portfolio_settings import PortfolioSettings
from premia_schemas.records import PanelRecord, RankingRecord
from premia_schemas.registry import THESIS_CHARACTERISTICS
from tests.evaluation.frames import french_factors, market, tradable

THESIS_MODELS = ("mean", "pls", "pcr", "rf", "xgb", "nn1", "nn2")
MANY_MODELS = (*THESIS_MODELS, "ols_h", "ols3_h", "enet_h", "glm_h", "gbrt_h", "nn3", "nn4", "rank_average")
HOSTILE = "</script><script>window.attacked=1</script><!--<img src=x onerror=window.attacked=1>\"'{{7*7}}\\"


def chosen_settings(model, random):
    def draw(high):
        return int(random.integers(1, high))

    if model in ("pls", "pcr"):
        return {"components": draw(12) - 1}
    if model == "rf":
        return {"depth": draw(7), "features_per_split": draw(50)}
    if model == "xgb":
        return {"depth": draw(7), "trees": draw(400), "eta": random.uniform(0.1, 0.3)}
    if model.startswith("nn"):
        return {"widths": [draw(150), draw(150)], "l1": 1.23456e-5, "rate": 0.001, "epochs": draw(50)}
    return {}


def scored_market(models, months):
    random = np.random.default_rng(1)
    scored = market(months, stocks=60).with_columns(signal=pl.col("good") - 0.01)
    forecasts = {
        model: scored["mean"]
        + random.uniform(0, 0.1) * scored["signal"]
        + random.normal(0, 0.04 if model == "ols_h" else 0.004, scored.height)
        for model in models
        if model != "mean"
    }
    return scored.with_columns(**forecasts)


def study_of(models=THESIS_MODELS, months=96, *, scored=None, compounded=False, text=None, simulated=False, **changes):
    """`text` replaces every name and note that comes from a user."""
    random = np.random.default_rng(0)
    scored = scored_market(models, months) if scored is None else scored
    years = scored["month"].dt.year().unique().sort().to_list()
    files = [text or "datashare.csv", "crsp_monthly_1957_2016.csv"]
    features = [text or "size", *THESIS_CHARACTERISTICS]
    digest = "0123456789abcdef" * 2
    fit = {"fingerprint": digest[:16], "fitted_at": datetime(2026, 1, 2, tzinfo=UTC), "seconds": 1.25}
    tables = {
        "accounting": {
            "input": [files[0]] * 2 + [files[1]] * 2,
            "outcome": ["kept", text or "dropped: no macro row for the month", "kept", "dropped: repeated"],
            "rows": [3_700_000, 1234, 3_650_000, 17],
        },
        "fits": [
            {"model": model, "test_year": year, "validation_mse": 0.0123456, **fit}
            | {"settings": json.dumps(chosen_settings(model, random))}
            for model in models
            for year in years
        ],
        "split": [
            {"test_year": year, "first_training_year": 1957, "first_validation_year": year - 12}
            | {"training_rows": 475_000, "validation_rows": 770_000, "test_rows": 83_000}
            for year in years
        ],
        "leak_check": {"feature": features, "months": 720}
        | {"rank_correlation": [0.05, *random.normal(0, 0.015, 19), None]},
        "inputs": {"input": files, "layout": [text or "datashare", "crsp"], "hash": digest},
    }
    note = text or "Delisting returns were not given, so the last month of each stock is missing."
    study = ReportContent(
        name=text or "US stocks",
        preset=text or "thesis",
        tables=evaluate(scored, models, compounded) | {name: pl.DataFrame(t) for name, t in tables.items()},
        leak_threshold=0.15,
        records=[
            PanelRecord(
                features=features,
                macro_variables=[],
                horizon=1,
                years={},
                spans={},
                simulated=simulated,
                notes=[note],
                caveats=[],
            )
        ],
        accuracy_notes=[text or "These characteristics were picked with hindsight."],
        settings_text=text or '# The study.\npreset = "thesis"\n\n[split]\nfirst_test_year = 1987\n',
        versions={text or "premia": text or "0.1.0", "polars": "2.2.0"},
        lead=next((model for model in models if model != "mean"), ""),
        why_lead="the default model",
    )
    return replace(study, **changes)


def with_panel(study, **changes):
    return replace(study, records=[study.panel.model_copy(update=changes), *study.records[1:]])


def with_portfolios(models=("mean", "pls", "rf"), months=36, *, scored=None, exchanges=True, factors=True, **changes):
    """A study, and the portfolios of its forecasts."""
    scored = scored_market(models, months) if scored is None else scored
    study, settings = study_of(models, scored=scored, **changes), PortfolioSettings()
    found = backtest(tradable(scored, exchanges), models, settings, french_factors(months) if factors else None)
    return replace(study, tables=study.tables | found.tables, records=[*study.records, found.record])


def with_ranking(study, stocks, driver="ep"):
    """The stocks in this order. The first is at the top on the one driver, and the last at the bottom."""
    place = pl.int_range(len(stocks), eager=True)
    forecasts, percentiles = 0.02 - place / 1000, 100 * (1 - (place + 0.5) / len(stocks))
    ranking = {"rank": place + 1, "stock": stocks, "forecast": forecasts, "decile": (percentiles // 10 + 1).cast(int)}
    drivers = {"stock": stocks, "driver": driver, "contribution": forecasts - 0.01, "percentile": percentiles}
    tables = {"ranking": ranking, "ranking_drivers": drivers | {"meaning": "earnings over market value"}}
    record = RankingRecord(model=study.lead, month="June 1990", sources={"Model": study.lead})
    return replace(
        study,
        tables=study.tables | {name: pl.DataFrame(table) for name, table in tables.items()},
        records=[*study.records, record],
    )
