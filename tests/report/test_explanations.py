"""What the section concludes from made-up importance and SHAP tables."""

from dataclasses import replace

import polars as pl
import pytest

from premia_report.study.sections.explanations.explained import Explained
from premia_report.study.sections.explanations.size import size_answer
from premia_schemas.records import EnsembleRecord, ExplanationRecord
from tests.report.studies import study_of

BASE = study_of(["mean", "pls"], months=12)
THEMES = {"ep": "value", "agr": "investment"}


def explained(models, ensembles=()):
    """`models` maps each to {characteristic: {group: (zero-out share, mean absolute SHAP value)}}."""
    rows = pl.DataFrame(
        {"model": model, "variable": name, "theme": THEMES[name], "group": group, "share": share, "mean_abs": size}
        for model, shares in models.items()
        for name, groups in shares.items()
        for group, (share, size) in groups.items()
    ).with_columns(method=pl.lit("zero"), kind=pl.lit("characteristic"), level=pl.lit("theme"), test_year=2016)
    tables = dict.fromkeys(("importance_by_group", "importance_by_year", "shap", "shap_by_theme"), rows) | {
        "importance": rows.filter(group="all"),
        "shap_by_year": rows.rename({"theme": "name"}),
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
    assert "no theme steadily matters more" in next(size_answer(found))
    assert found.averaged_over == "Averaged over the models, ensembles aside"


@pytest.mark.parametrize(
    ("agr_in_large", "expected"),
    [
        ((0.2, 1.0), "investment (60% against 20%) matters more for small"),
        ((-0.2, 2.0), "investment (60% against −20%) matters more for small"),
        ((0.2, 2.0), "no theme steadily matters more"),
    ],
)
def test_a_theme_is_not_named_for_a_share_that_only_another_theme_moved(agr_in_large, expected):
    ep = {"all": (0.6, 1.0), "top": (0.8, 1.0), "bottom": (0.4, 1.0)}
    agr = {"all": (0.4, 1.5), "top": agr_in_large, "bottom": (0.6, 2.0)}
    sentence = next(size_answer(explained({"pls": {"ep": ep, "agr": agr}})))
    assert expected in sentence
    assert "value" not in sentence
