"""Whole tables, through the function and the command."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.metrics import roc_auc_score

from premia import PremiaError, classify

MODELS = ["logit", "lasso", "enet", "svc", "xgb", "average", "rank_average", "vote", "overrule", "blend", "stack"]
MODELS += ["stack_features", "distil"]


def firms(rows=600, share=0.2):
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, 3))
    risk = 2 * values[:, 0] + random.logistic(size=rows)
    table = pl.DataFrame(values, ["a", "b", "c"])
    return table.with_columns(
        b=pl.when(pl.col("c") < 1).then("b"),
        auditor=pl.Series(random.choice(["big", "small"], rows)),
        year=2000 + np.arange(rows) % 6,
        event=(risk > np.quantile(risk, 1 - share)).astype(int),
    )


def quietly(table, label="event", **options):
    return classify(table, label, progress=False, **options)


def test_the_command_on_a_real_table_gives_scikit_learns_auc_and_a_page_that_draws(cli, tmp_path, chromium):
    table = pl.from_pandas(load_breast_cancer(as_frame=True).frame).with_row_index("id")
    hidden = pl.col("id") % 10 == 0
    table.with_columns(target=pl.when(~hidden).then("target")).write_csv(tmp_path / "<b>.csv")
    status, output, errors = cli("classify", tmp_path / "<b>.csv", "--label", "Target", "--folds", 2, "--out", tmp_path)
    assert (status, "Unlabelled rows: 57" in output, "Fitted 15 of 15" in errors) == (0, True, True)
    scores, auc = pl.read_csv(tmp_path / "scores.csv"), pl.read_csv(tmp_path / "auc.csv")
    assert scores.columns == ["line", "id", "target", "fold", *MODELS]
    tested, new = scores.drop_nulls("fold"), scores.filter(hidden)
    for model, area in auc.select("model", "auc").rows():
        assert area == pytest.approx(roc_auc_score(tested["target"], tested[model]))
        assert min(area, roc_auc_score(table.filter(hidden)["target"], new[model])) > 0.9, model

    page, faults = chromium.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.goto((tmp_path / "classify.html").as_uri())
    page.wait_for_selector("body[data-charts=drawn]")
    assert (faults, page.inner_text("h1"), page.locator(".chart svg").count()) == ([], "<b>.csv", 2)


def test_one_class_of_several_is_told_from_the_rest():
    wine = load_wine(as_frame=True).frame
    result = quietly(wine, "target", positive=2, models="lasso")
    assert result.auc.select("model", "events").rows() == [("lasso", 48)]
    assert result.auc["auc"].item() > 0.98


def test_a_label_of_one_percent_works():
    result = quietly(firms(3000, share=0.01), folds=2)
    assert result.auc["events"][0] == 30
    assert result.auc["auc"].min() > 0.8
    assert result.scores["stack"].mean() == pytest.approx(0.01, abs=0.004)


def test_no_score_depends_on_a_label_or_a_predictor_of_its_own_period_or_later():
    table = firms()
    before = quietly(table, time="year", folds=2).scores
    late = pl.col("year") >= 2003
    changed = table.with_columns(
        event=pl.when(pl.col("year") >= 2002).then(1 - pl.col("event")).otherwise("event"),
        a=pl.when(late).then(50 - pl.col("a")).otherwise("a"),
        auditor=pl.when(late).then(pl.lit("new")).otherwise("auditor"),
    )
    after = quietly(changed, time="year", folds=2).scores
    # Ranks are taken among all the rows that a fold scores.
    first = [scores.filter(year=2002).drop("event", "rank_average") for scores in (before, after)]
    assert first[0].null_count().sum_horizontal().item() == 0
    assert_frame_equal(*first, check_exact=True)
    assert not before.filter(year=2005)["stack"].equals(after.filter(year=2005)["stack"])


def test_on_noise_that_could_be_memorised_nothing_beats_chance():
    random = np.random.default_rng(1)
    noise = pl.DataFrame(random.normal(size=(200, 40))).with_columns(event=random.integers(0, 2, 200))
    assert quietly(noise, folds=3).auc["auc"].max() < 0.6


def test_grouping_stops_a_firms_other_rows_from_giving_its_label_away():
    random = np.random.default_rng(0)
    once = pl.DataFrame(random.normal(size=(80, 30))).with_columns(event=np.arange(80) % 2, gvkey=np.arange(80))
    repeated = pl.concat([once] * 5)
    unusual = repeated.rename({"gvkey": "borrower_id"}).with_columns(loan_id=np.arange(400))
    loose, grouped = (quietly(unusual, models="logit", group=group) for group in ("loan_id", "borrower_id"))
    assert loose.auc["auc"].item() > 0.7 > grouped.auc["auc"].item()
    assert quietly(unusual, models="logit").auc.equals(grouped.auc)
    few = quietly(unusual.with_columns(pl.col("borrower_id") % 10), models="logit")
    assert ("Use --time, or --group" in " ".join(few.notes), "--group" in " ".join(grouped.notes)) == (True, False)
    guessed = quietly(repeated.rename({"gvkey": "Company"}), models="logit")
    assert guessed.auc.equals(grouped.auc) and "same Company were held out together" in " ".join(guessed.notes)
    gapped = quietly(repeated.with_columns(pl.col("gvkey").replace(0, None)), models="logit")
    assert gapped.scores["fold"][::80].n_unique() > 1 == gapped.scores["fold"][1::80].n_unique()
    in_time = quietly(repeated.with_columns(year=2000 + np.arange(400) // 80), time="year", models="logit")
    assert "100% have a gvkey that had an event" in " ".join(in_time.notes)


def test_scores_of_ones_own_are_combined_and_ranks_ignore_their_scale():
    table = firms().select("event", good=1 / (1 + (2 - pl.col("a")).exp()), poor=1 / (1 + pl.col("c").exp()))
    result = quietly(table, scores=["good", "poor"])
    assert result.auc["auc"][0] == pytest.approx(roc_auc_score(table["event"], table["good"]))
    np.testing.assert_allclose(result.scores["average"], (table["good"] + table["poor"]) / 2)
    assert result.weights.filter(ensemble="blend", member="good")["weight"].min() > 0.8
    rescaled = quietly(table.with_columns(good=300 + 500 * pl.col("good") ** 3), scores=["good", "poor"])
    assert_frame_equal(*(each.scores.select("rank_average") for each in (result, rescaled)), check_exact=True)


def test_a_column_that_is_the_label_again_is_named():
    result = quietly(firms().with_columns(fine=pl.when(event=1).then(pl.col("c").abs())), models="logit")
    assert "gives the label away: fine." in result.notes[-1]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"event": 0}, {}, "every label is 0"),
        ({"event": None}, {}, "no row has a label"),
        ({"event": pl.col("a") > 2.5}, {}, "At least 10 of each"),
        ({"event": pl.col("year")}, {}, "row 6.*one of 6 values.*--positive"),
        ({}, {"positive": "maybe"}, "no row is maybe"),
        ({"year": 2000}, {"time": "year"}, "too little history"),
        ({}, {"scores": ["a", "b"]}, r"column b, row \d+: no score"),
        ({}, {"scores": ["auditor"]}, "must be numbers"),
        ({}, {"group": "auditor"}, "Too few groups"),
        ({}, {"models": ["rf"]}, "no classifier 'rf'"),
        ({}, {"gap": 1}, "--time"),
    ],
)
def test_refusals_name_the_cause(change, options, message):
    with pytest.raises(PremiaError, match=message):
        quietly(firms().with_columns(**change), **options)


def test_the_results_never_replace_the_table(cli, tmp_path):
    firms().write_csv(tmp_path / "scores.csv")
    status, _, errors = cli("classify", tmp_path / "scores.csv", "--label", "event", "--out", tmp_path)
    assert (status, "would replace" in errors) == (1, True)


def test_a_predictor_with_cells_marked_not_meaningful_is_learnt_from():
    table = firms()
    is_marked = pl.int_range(pl.len()) % 5 == 0
    marked = table.with_columns(a=pl.when(is_marked).then(pl.lit("NM")).otherwise(pl.col("a").cast(pl.String)))
    emptied = table.with_columns(a=pl.when(~is_marked).then("a"))
    assert_frame_equal(quietly(marked, models="logit").auc, quietly(emptied, models="logit").auc)


@pytest.mark.parametrize("name", ["scores.csv", "weights.csv", "classify.html"])
def test_only_premias_own_results_are_replaced(cli, tmp_path, name):
    firms(200).write_csv(tmp_path / "firms.csv")
    command = ("classify", tmp_path / "firms.csv", "--label", "event", "--models", "logit", "--out", tmp_path)
    assert cli(*command)[0] == cli(*command)[0] == 0
    (tmp_path / name).write_text("my,own\n1,2\n")
    status, _, errors = cli(*command)
    assert status and name in errors
    assert (tmp_path / name).read_text() == "my,own\n1,2\n"
