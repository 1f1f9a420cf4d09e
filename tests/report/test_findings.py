from dataclasses import replace

import polars as pl
import pytest

from premia_report import classification
from premia_report.blocks import Answer, Sentences, Verdict
from premia_report.study.sections.comparisons import comparisons
from premia_report.study.sections.findings import findings
from tests.evaluation.frames import by_hand
from tests.report.studies import study_of, with_panel, with_portfolios

BASE = study_of(["mean", "pls", "rf"], compounded=True)


def said(study):
    blocks = [block for block in findings(study) if isinstance(block, Answer)]
    return " ".join(sentence for block in blocks for sentence in block.sentences)


def warned(study):
    return " ".join(next(block for block in findings(study) if isinstance(block, Sentences)).sentences)


def verdict(study):
    return next(block for block in findings(study) if isinstance(block, Verdict))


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


def test_gives_the_lead_models_monthly_r2_and_its_significance():
    text = said(with_results())
    assert "pls has an out-of-sample R² of 0.50%, against 0.20% for the constant" in text
    assert "it is significantly more accurate (Diebold-Mariano 3.00;" in text
    assert "too few" not in text


def test_the_findings_stay_with_the_lead_model_when_another_scores_higher():
    study = replace(BASE, lead="pls" if BASE.most_accurate == "rf" else "rf")
    assert verdict(study).text.startswith(study.lead)
    assert f"{study.lead} has an out-of-sample R²" in said(study)
    assert f"With hindsight, {BASE.most_accurate} has the highest R²" in said(study)


def test_one_test_year_supports_no_claim_of_significance():
    study = with_portfolios(months=12)
    assert verdict(study).text == "It is too early to judge pls, on 12 test months."
    compared = [block.sentences for block in comparisons(study) if isinstance(block, Sentences)]
    assert "significant" not in f"{said(study)} {compared}"
    assert "significant" in said(with_portfolios(months=24))


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        (
            {"p": 0.03, "p_holm": 0.09},
            "not significant at 5% (Diebold-Mariano 3.00; Holm-adjusted p-value 0.090). It",
        ),
        ({"mean": 0.5 - 1e-7}, "0.50%, no better than the 0.50% of the constant"),
        ({"mean": 0.9, "statistic": -3.0}, "Month by month, it is significantly less accurate"),
        ({"statistic": -3.0}, "Yet with months weighed equally, it is significantly less accurate"),
        ({"months": 30}, "only 30 months, too few"),
        ({"statistic": None, "p": None, "p_holm": None}, "differ too little to be tested"),
    ],
)
def test_claims_no_more_than_the_tables_show(results, expected):
    assert expected in said(with_results(**results))


def test_the_constants_place_among_the_models_does_not_change_the_findings():
    last = said(study_of(["pls", "rf", "mean"]))
    assert "significantly more accurate" in last
    assert last == said(BASE)


def test_a_lead_of_over_two_points_is_suspect_on_real_data_only():
    assert "Suspect a leak: the R² of pls is more than 2 points" in warned(with_results(pls=2.3))
    assert warned(with_results(pls=2.1)) == ""
    assert warned(with_results(pls=2.3, simulated=True)) == ""
    assert verdict(with_results(pls=2.3)).text == "pls looks too good to be true."


def test_says_when_a_few_rows_decide_the_result():
    study = study_of(["mean", "pls"], scored=by_hand([0.3] * 10 + [0.1] * 10, pls=0.1))
    assert "10 rows hold 90.0% of all squared returns. Without them the R² of pls is 100.00%." in said(study)


@pytest.mark.parametrize(
    ("statistic", "p_holm", "expected"),
    [
        (-2.5, 0.06, "In accuracy, pls cannot be told from rf."),
        (-2.5, 0.04, "rf is significantly less accurate than pls."),
        (2.5, 0.04, "rf is significantly more accurate than pls."),
    ],
)
def test_says_how_the_lead_model_stands_against_the_others(statistic, p_holm, expected):
    study = with_results()
    pair = pl.DataFrame([("pls", "rf", statistic, 0.01, p_holm, 360)], schema=study.tables["dm"].schema, orient="row")
    study = replace(study, tables=study.tables | {"dm": pl.concat([study.tables["dm"], pair])})
    assert expected in said(study)
    assert "pls is significantly more accurate than the constant." in next(comparisons(study)).sentences


@pytest.mark.parametrize(
    ("aucs", "expected"),
    [([0.545], "m0 tells the events"), ([0.545, *[0.5] * 9], "No model is clearly"), ([0.5, 0.6], "m1 tells")],
)
def test_a_classifier_is_named_only_if_it_beats_chance_among_all_that_were_tried(aucs, expected):
    table = pl.DataFrame({"model": [f"m{n}" for n in range(len(aucs))], "auc": aucs, "caught_in_top_tenth": 0.1})
    table = table.with_columns(low=pl.col("auc") - 0.04, high=pl.col("auc") + 0.04, rows=800, events=400)
    assert classification.verdict(table).text.startswith(expected)
