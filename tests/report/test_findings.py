from dataclasses import replace

import polars as pl
import pytest

from premia_report.blocks import Sentences
from premia_report.study.sections.findings import findings
from tests.evaluation.frames import by_hand
from tests.report.studies import study_of, with_panel

BASE = study_of(["mean", "pls", "rf"], compounded=True)


def said(study, tone="findings"):
    blocks = [block for block in findings(study) if isinstance(block, Sentences) and block.tone == tone]
    return " ".join(sentence for block in blocks for sentence in block.sentences)


def with_results(
    mean=0.2, pls=0.5, rf=0.3, statistic=3.0, p=0.003, p_holm=0.009, months=360, simulated=False, **changes
):
    """The test is of pls against the constant. On the compounded figure rf always wins by far."""
    monthly = pl.col("model").replace_strict({"mean": mean, "pls": pls, "rf": rf})
    compounded = pl.col("model").replace_strict({"rf": 50.0}, default=0.0)
    # As a thesis study of 0.1.0 has them, in one table.
    stored = pl.concat([BASE.tables["r2"], BASE.tables["r2"].with_columns(horizon=pl.lit("compounded"))])
    r2 = stored.with_columns(r2=pl.when(horizon="monthly").then(monthly).otherwise(compounded))
    tests = [("mean", "pls", statistic, p, p_holm, months), ("mean", "rf", 0.1, 0.9, 1.0, months)]
    dm = pl.DataFrame(tests, schema=BASE.tables["dm"].schema, orient="row")
    return replace(with_panel(BASE, simulated=simulated), tables=BASE.tables | {"r2": r2, "dm": dm}, **changes)


def test_names_the_best_model_by_monthly_r2_and_its_significance():
    text = said(with_results())
    assert "The most accurate model is pls, with an out-of-sample R² of 0.50% against 0.20%" in text
    assert "pls is significantly more accurate than the constant (Diebold-Mariano 3.00;" in text
    assert "Of the others" not in text
    assert "too few" not in text


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        (
            {"p": 0.03, "p_holm": 0.09},
            "not significant at 5% (Diebold-Mariano 3.00; Holm-adjusted p-value 0.090). It",
        ),
        ({"mean": 0.5 - 1e-7}, "No model beats the constant"),
        ({"mean": 0.9, "statistic": -3.0}, "Month by month, pls is significantly less accurate"),
        ({"statistic": -3.0}, "Yet with months weighed equally, pls is significantly less accurate"),
        ({"rf": 0.6}, "Of the others, pls is significantly more accurate than the constant."),
        ({"months": 12}, "only 12 months, too few"),
        ({"statistic": None, "p": None, "p_holm": None, "months": 1}, "cannot be tested on 1 month."),
    ],
)
def test_claims_no_more_than_the_tables_show(results, expected):
    assert expected in said(with_results(**results))


def test_the_constants_place_among_the_models_does_not_change_the_findings():
    last = said(study_of(["pls", "rf", "mean"]))
    assert "significantly more accurate" in last
    assert last == said(BASE)


def test_a_lead_of_over_two_points_is_suspect_on_real_data_only():
    assert "Suspect a leak: the R² of pls is more than 2 points" in said(with_results(pls=2.3), "warning")
    assert said(with_results(pls=2.1), "warning") == ""
    assert said(with_results(pls=2.3, simulated=True), "warning") == ""


def test_says_when_a_few_rows_decide_the_result():
    study = study_of(["mean", "pls"], scored=by_hand([0.3] * 10 + [0.1] * 10, pls=0.1))
    assert "10 rows hold 90.0% of all squared returns. Without them the R² of pls is 100.00%." in said(study)


@pytest.mark.parametrize(("p_holm", "is_level"), [(0.06, True), (0.04, False)])
def test_says_which_models_the_best_cannot_be_told_from(p_holm, is_level):
    study = with_results()
    pair = pl.DataFrame([("pls", "rf", -2.5, 0.01, p_holm, 360)], schema=study.tables["dm"].schema, orient="row")
    study = replace(study, tables=study.tables | {"dm": pl.concat([study.tables["dm"], pair])})
    assert ("The lead of pls over rf is not significant." in said(study)) == is_level
