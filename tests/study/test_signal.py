"""`premia signal`, from a frame, a result and a folder."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import premia
from premia import Panel, PremiaError, Study
from premia_evaluation.portfolios.performance import FEWEST_MONTHS
from premia_report.signal.page import signal_page
from premia_schemas.result_tables.signal import SIGNAL_TABLES
from tests.evaluation.frames import cell, month_ends
from tests.markets import UNEXPLAINED, make_frame, store_contents
from tests.report.browser import OVERFLOW, PHONE, draw, offline_page

DATING = {"known_at": "month_start", "return_month": "same"}
FRAME_KEYS = {"stock": "firm", "date": "period", "ret": "gain", "known_at": "month_end", "return_month": "next"}
MARKUP = "<b>=x&y_%"


def made_up(months=96, stocks=120):
    """Returns follow `real`, and the square of `bent`."""
    random, count = np.random.default_rng(0), months * stocks
    real, bent, noise, blur = random.normal(size=(4, count))
    return pl.DataFrame(
        {
            "stock": np.tile(np.arange(stocks), months),
            "month": month_ends(months, 2000).gather(np.repeat(np.arange(months), stocks)),
            "ret": -0.008 * real + 0.008 * bent**2 + random.normal(0, 0.08, count),
            "market_cap": random.lognormal(5, 1, count),
            "real": np.where(random.random(count) < 0.1, np.nan, real),
            "copy": real + blur,
            "bent": bent,
            MARKUP: noise,
        }
    ).fill_nan(None)


FRAME = made_up()


@pytest.fixture(scope="module")
def panel():
    return Panel.from_frame(FRAME, **DATING)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    entry = {"frame": FRAME, "return_kind": "total", **DATING}
    return Study.init(tmp_path_factory.mktemp("signal"), [entry], models=["pls"], progress=False, **UNEXPLAINED)


def examined(data, name, **options):
    return premia.signal(data, name, progress=False, **options)


@pytest.mark.parametrize(("name", "verdict"), [("real", "useful"), (MARKUP, "no evidence"), ("bent", "no evidence")])
def test_the_verdicts_of_least_squares(panel, name, verdict):
    assert examined(panel, name).verdict == verdict


def test_a_noisy_copy_and_an_exact_one_are_spanned():
    frame = FRAME.drop_nulls().with_columns(twin=-pl.col("bent").exp())
    panel = Panel.from_frame(frame, **DATING)
    noisy, exact = examined(panel, "copy"), examined(panel, "twin")
    assert (noisy.verdict, exact.verdict) == ("spanned", "spanned")
    assert cell(noisy["slopes"], "t", controls="none") < -3
    assert noisy["closest"]["feature"][0] == "real"
    assert "They leave nothing of it to test." in exact.findings


def test_a_signal_whose_deciles_pay_is_never_said_to_have_no_evidence():
    """The planted returns last a month, so little of them shows in a year's."""
    found = examined(make_frame(months=120), "value", **FRAME_KEYS, features={"horizon": 12})
    assert abs(cell(found["slopes"], "t", controls="none")) < 1 < 3 < found["portfolio_summary"]["t"][0]
    assert found.verdict == "unproven"


def test_a_refitted_model_finds_a_signal_that_no_straight_line_does(panel):
    found = examined(panel, "bent", model="glm", refits=1)
    assert found.verdict == "useful"
    assert found["forecasts"].filter(model="glm")["version"].to_list() == ["without", "with", "placebo 1"]


def test_the_refit_without_the_signal_is_the_study_without_that_column(panel):
    result = premia.walk_forward(panel, ["mean", "ols"], progress=False)
    lacking = premia.walk_forward(Panel.from_frame(FRAME.drop("real"), **DATING), ["ols"], progress=False)
    gain = result.signal("real", refits=1, progress=False)["gain"].filter(model="ols")
    expected = [cell(study.table("r2_within"), "r2", model="ols") for study in (lacking, result)]
    assert list(gain["r2_without", "r2_with"].row(0)) == pytest.approx(expected, abs=1e-4)


def test_a_slow_model_is_refitted_only_when_named(panel, monkeypatch):
    monkeypatch.setattr("premia_study.signals._UNASKED_SECONDS", 0)
    found = premia.walk_forward(panel, ["pls"], progress=False).signal("real", progress=False)
    assert found["gain"]["model"].to_list() == ["least squares"]
    assert found.notes[0].startswith("Refitting pls would take about")


def test_the_command_gives_a_frames_tables_and_stores_nothing(stored, panel, cli, tmp_path, chromium):
    stored.build_features(progress=False)
    before = store_contents(stored)
    status, output, _ = cli("signal", stored.folder, MARKUP.upper(), "--model", "pls", "--refits", 1)
    assert (status, output.splitlines()[0]) == (0, "Verdict: no evidence")
    assert store_contents(stored) == before
    (folder,) = (stored.folder / "signals").iterdir()
    for name, table in examined(panel, MARKUP, model="pls", refits=1).items():
        assert table.height or name not in ("size_sorts", "spanning", "gain")
        figures = pl.read_csv(folder / f"{name}.csv", schema=SIGNAL_TABLES[name].types).select(pl.selectors.numeric())
        assert_frame_equal(figures, table.select(pl.selectors.numeric()))
    assert r"x\&y\_\%" in (folder / "tables/every-features-slope.tex").read_text()
    with offline_page(chromium, folder / "signal.html") as page:
        draw(page, folder / "signal.html", PHONE)
        assert (page.inner_text("h1"), page.evaluate(OVERFLOW)) == (MARKUP, 0)
        assert page.locator(".chart svg").count() == page.locator(".chart").count() == 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rael"], "There is no feature 'rael'. Did you mean real?"),
        (["zzz"], "Choose from "),
        (["real", "--model", "blend"], "'blend' is not a model that can be refitted"),
        (["real", "--refits", "100"], "from 0 to 99"),
        (["real", "--refits", "0", "--model", "pls"], "With no refits"),
    ],
)
def test_refusals(stored, cli, arguments, message):
    status, _, error = cli("signal", stored.folder, *arguments)
    assert (status, message in error) == (1, True), error


def test_a_users_files_are_never_replaced(panel, stored, cli, tmp_path):
    (tmp_path / "coverage.csv").write_text("mine")
    with pytest.raises(PremiaError, match=r"would replace coverage\.csv"):
        examined(panel, "real").save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert "one of the study's inputs" in cli("signal", stored.folder, "real", "--out", stored.folder / "inputs")[2]


ODD = {
    "alone, with no market caps": (FRAME.select("stock", "month", "ret", "real"), "useful"),
    "yes or no": (FRAME.with_columns(real=(pl.col("real") > 1).cast(int)).drop("copy"), "useful"),
    "recent": (
        FRAME.with_columns(real=pl.when(pl.col("month").rank("dense") > 97 - FEWEST_MONTHS).then("real")),
        "too short",
    ),
    "rare": (FRAME.with_columns(real=pl.when(pl.col("stock") < 3).then(pl.col(MARKUP))), "no evidence"),
    "more features than stocks": (
        FRAME.filter(pl.col("stock") < 20).with_columns(pl.col(MARKUP).shuffle(n).alias(f"x{n}") for n in range(20)),
        "unproven|useful|spanned",
    ),
}


@pytest.mark.parametrize("case", ODD)
def test_odd_signals_get_a_verdict_and_a_page(case, tmp_path):
    frame, verdicts = ODD[case]
    found = examined(frame, "real", model="pls", refits=1, **DATING)
    assert found.verdict in verdicts.split("|")
    assert found.findings[0] in found._repr_html_()
    assert found.save(tmp_path).exists()


def test_a_signal_with_stocks_enough_for_quintiles_alone_gets_no_chart_of_deciles():
    frame = FRAME.with_columns(real=pl.when(pl.col("stock") < 7).then("real"))
    found = examined(frame, "real", refits=0, **DATING)
    assert signal_page(found.record, found.tables).sections["Sorts"][0].title == "Quintiles"


def test_a_signal_that_is_the_same_for_every_stock_is_refused():
    with pytest.raises(PremiaError, match="never differs between stocks"):
        examined(FRAME.with_columns(real=pl.col("month").dt.month()), "real", **DATING)


def test_on_a_real_market_reversal_is_useful_and_its_noisy_copy_is_spanned(sample_data):
    frame = pl.read_parquet(sample_data / "panels/china.parquet")
    frame = frame.with_columns(copy=pl.col("rev1") + np.random.default_rng(0).normal(0, 50, len(frame)))
    panel = Panel.from_frame(frame, known_at="month_end", return_month="next")
    assert [examined(panel, name, first_test_year=2006).verdict for name in ("rev1", "copy")] == ["useful", "spanned"]
