"""What the section concludes from made-up importance and SHAP tables."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from premia_report.blocks import Table
from premia_report.formatting import p_value
from premia_report.study.sections.explanations.explained import Explained
from premia_report.study.sections.explanations.size import large_against_small, size_answer
from premia_schemas.records import EnsembleRecord, ExplanationRecord
from tests.report.studies import study_of

BASE = study_of(["mean", "pls"], months=12)
THEMES = {"ep": "value", "agr": "investment"}
STEADY = (-0.02, 0, 0.01, 0.01)


def explained(models, ensembles=(), swings=STEADY):
    """`models` maps each to {characteristic: {group: (zero-out share, mean absolute SHAP value)}}.

    There is a test year for each of the `swings`, which is added to that year's shares among large stocks.
    """
    rows = pl.DataFrame(
        {"model": model, "variable": name, "theme": THEMES[name], "group": group, "share": share, "mean_abs": size}
        for model, shares in models.items()
        for name, groups in shares.items()
        for group, (share, size) in groups.items()
    ).with_columns(method=pl.lit("zero"), kind=pl.lit("characteristic"), level=pl.lit("theme"))
    yearly = pl.concat(
        rows.with_columns(pl.col("share") + pl.when(group="top").then(swing).otherwise(0.0), test_year=year)
        for year, swing in enumerate(swings, 2010)
    )
    tables = dict.fromkeys(("importance_by_group", "shap", "shap_by_theme"), rows) | {
        "importance": rows.filter(group="all"),
        "importance_by_year": yearly,
        "shap_by_year": yearly.rename({"theme": "name"}),
        "features": pl.DataFrame({"feature": list(THEMES), "meaning": "", "theme": THEMES.values()}),
    }
    records = [BASE.panel, ExplanationRecord(), EnsembleRecord(ensembles=ensembles)]
    return Explained(replace(BASE, tables=BASE.tables | tables, records=records))


def evenly(ep):
    return {
        name: dict.fromkeys(("all", "top", "bottom"), (share, 1.0)) for name, share in (("ep", ep), ("agr", 1 - ep))
    }


def test_an_ensemble_does_not_count_its_members_again():
    lopsided = evenly(0.8) | {"ep": {"all": (0.8, 1.0), "top": (1.0, 9.0), "bottom": (0.0, 1.0)}}
    found = explained({"pls": evenly(0.8), "rf": evenly(0.4), "blend": lopsided}, ensembles=["blend"])
    assert dict(found.mean_shares("characteristic").rows()) == pytest.approx({"ep": 0.6, "agr": 0.4})
    assert "no theme clearly matters more" in next(size_answer(found))
    assert found.averaged_over == "Averaged over the models, ensembles aside"


@pytest.mark.parametrize(
    ("agr_in_large", "swings", "outcome", "expected"),
    [
        ((0.2, 1.0), STEADY, "matters more for small", "investment (60% against 20%) matters more for small"),
        ((-0.2, 2.0), STEADY, "matters more for small", "investment (60% against −20%) matters more for small"),
        ((0.2, 2.0), STEADY, "SHAP no larger", "no theme clearly matters more"),
        ((0.58, 1.0), STEADY, "gap too narrow", "no theme clearly matters more"),
        ((0.2, 1.0), (-0.3, -0.3, 0.3, 0.3), "not steady", "no theme clearly matters more"),
        ((0.2, 1.0), (0.0,), "too few years", "needs 3 test years"),
    ],
)
def test_a_theme_is_named_only_if_it_passes_every_test_that_its_table_shows(agr_in_large, swings, outcome, expected):
    # Value's share is higher among large stocks only because investment's is lower.
    ep = {"all": (0.6, 1.0), "top": (0.8, 1.0), "bottom": (0.4, 1.0)}
    agr = {"all": (0.4, 1.5), "top": agr_in_large, "bottom": (0.6, 2.0)}
    found = explained({"pls": {"ep": ep, "agr": agr}}, swings=swings)
    sentence = next(size_answer(found))
    assert expected in sentence
    assert "value" not in sentence
    table = next(block for block in large_against_small(found) if isinstance(block, Table))
    shown = {column.title: column.cells[table.columns[0].cells.index("investment")] for column in table.columns}
    assert shown["Outcome"] == outcome
    if len(swings) > 1:
        gaps = agr_in_large[0] - 0.6 + np.array(swings)
        assert shown["p"] == p_value(min(1, len(THEMES) * stats.ttest_1samp(gaps, 0).pvalue))
