"""`premia sweep`, the count of trials, and the noise from refitting that `compare` shows."""

import shutil

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import premia
from premia import OutOfDateWarning, PremiaError, Study
from premia.steps import designs
from premia_study.grid import as_text, parse_grid
from premia_study.refit_noise import refitting_noise
from tests.evaluation.frames import cell
from tests.markets import UNEXPLAINED, make_frame, set_setting, store_contents
from tests.report.browser import OVERFLOW, PHONE, draw, offline_page

FRAME = make_frame()
COLUMNS = {"stock": "firm", "date": "period", "ret": "gain", "market_cap": "worth"}
DATING = {"known_at": "month_end", "return_month": "next"}
SETTINGS = {"first_test_year": 2014, "validation_years": 1, "progress": False, **UNEXPLAINED}
SETTINGS |= {"model": {"rf": {"trees": 3, "features_per_split": [2]}}, "portfolios": {"strategies": []}}
YEARS = 2


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    entry = {"frame": FRAME, "columns": COLUMNS, "return_kind": "total", **DATING}
    study = Study.init(tmp_path_factory.mktemp("swept"), [entry], models=["pls", "rf", "average"], **SETTINGS)
    study.run(progress=False)
    return study


@pytest.fixture
def study(ran, tmp_path):
    return Study(shutil.copytree(ran.folder, tmp_path / "study"))


@pytest.fixture
def fitted(monkeypatch):
    """The models that are fitted, in order."""
    made, fit = [], designs.fit
    monkeypatch.setattr(designs, "fit", lambda spec, *rest: made.append(spec.name) or fit(spec, *rest))
    return made


def walked(models, panel=(), **settings):
    made = premia.Panel.from_frame(FRAME, **COLUMNS, **DATING, **dict(panel))
    return premia.walk_forward(made, models, **SETTINGS | settings)


def headline(result, model, weighting="equal"):
    traded = result.table("portfolio_summary").filter(model=model, weighting=weighting, universe="all", scenario="base")
    accuracy = (
        cell(result.table("r2"), "r2", model=model, group="all"),
        cell(result.table("r2_within"), "r2", model=model),
    )
    ranks = cell(result.table("rank_correlation"), "rank_correlation", model=model)
    return pytest.approx((*accuracy, ranks, *traded["sharpe", "t", "turnover", "net_sharpe"].row(0)))


def figures(table, **keys):
    return table.filter(**keys)["r2", "r2_within", "rank_correlation", "sharpe", "t", "turnover", "net_sharpe"].row(0)


def test_each_design_equals_a_study_with_those_settings_and_shares_every_fit_it_can(study, fitted):
    before = store_contents(study), study.report_path.read_bytes()
    vary = {"seed": np.arange(2), "portfolios.cost_bps": [25, 5], "portfolios.weighting": ["equal", "value"]}
    table = study.sweep(vary, progress=False).table()
    assert (table.columns[:4], table.height) == ([*vary, "model"], 8 * 3)
    assert sorted(fitted) == ["average"] * YEARS + ["rf"] * YEARS
    other = walked(["pls", "rf", "average"], seed=1, portfolios={"cost_bps": 5})
    for model in ("pls", "rf", "average"):
        assert figures(table, model=model) == headline(study, model)
        chosen = dict(zip(vary, (1, 5, "value"), strict=True))
        assert figures(table, model=model, **chosen) == headline(other, model, "value")
    assert (store_contents(study), study.report_path.read_bytes()) == before
    assert set(study.status()["state"]) == {"fresh"}
    assert_frame_equal(study.table("sweep"), table)


def test_it_varies_the_panel_the_window_and_the_strategy(study):
    vary = {"features.horizon": [1, 3], "split.training_years": ["none", 1], "portfolios.strategies": ["banded"]}
    found = study.sweep(vary, "ridge", progress=False)
    assert found.table()["split.training_years"].to_list() == [None, 1, None, 1]
    settings = {"split": {"training_years": 1}, "portfolios": {"strategies": ["banded"]}}
    expected = walked(["ridge"], {"features": {"horizon": 3}}, **settings)
    assert found.table()["r2", "net_sharpe"].row(-1) == pytest.approx(
        (
            cell(expected.table("r2"), "r2", model="ridge", group="all"),
            expected.table("strategy_summary")["net_sharpe"].item(),
        )
    )
    assert "not scored on the same rows" in found.notes[0]


def test_it_says_what_is_left_and_resumes(study, fitted, monkeypatch):
    def interrupted(*arguments, fit=designs.fit):
        if len(fitted) == 7:
            raise KeyboardInterrupt
        return fit(*arguments)

    vary = {"fitting.target": ["demeaned", "rank", "standardised"], "models": ["pls", "ridge"]}
    plan = study.plan_sweep(vary, progress=False)
    assert (plan.designs, plan.fits, plan.to_fit, plan.seconds > 0) == (6, 6 * YEARS, 5 * YEARS, True)
    with monkeypatch.context() as stopping, pytest.raises(KeyboardInterrupt):
        stopping.setattr(designs, "fit", interrupted)
        study.sweep(vary, progress=False)
    first = study.sweep(vary, progress=False)
    again = study.sweep(vary, progress=False)
    assert (len(fitted), again.fitted) == (5 * YEARS, 0)
    assert_frame_equal(first.table(), again.table())
    spread = first["non_standard_errors"].filter(model="all", figure="sharpe").row(0, named=True)
    assert spread["non_standard_error"] == pytest.approx(first.table()["sharpe"].unique().std())


def test_the_deflated_ratio_counts_earlier_runs_and_sweeps_even_after_cleaning(study):
    def trials():
        return cell(study.table("deflated_sharpe"), "trials", model="rf", weighting="equal")

    first = trials()
    assert first == study.table("deflated_sharpe").filter(weighting="equal")["sharpe"].n_unique()
    assert study.sweep({"seed": [0, 1, 2]}, "rf", progress=False).trials == trials() == first + 2
    set_setting(study, 'target = "demeaned"', 'target = "rank"')
    study.run(["rf"], progress=False)
    study.clean()
    assert trials() == first + 3
    assert not list((study.folder / "sweep/store").glob("fit_*/*/*"))
    with pytest.warns(OutOfDateWarning, match="changed since this sweep"):
        assert study.table("sweep").height == 3


def test_the_command_says_how_long_it_will_take_and_draws_the_curve(study, cli, chromium):
    status, output, progress = cli("sweep", study.folder, "--vary", "seed=0..1", "--vary", "fitting.clip=0,0.01")
    assert (status, "the non-standard error, is" in output, "will take about" in progress) == (0, True, True)
    file = study.folder / "sweep/sweep.html"
    assert pl.read_csv(file.with_suffix(".csv")).columns[:3] == ["seed", "fitting.clip", "model"]
    with offline_page(chromium, file) as page:
        draw(page, file, PHONE)
        assert (page.evaluate(OVERFLOW), "clip = 0.01" in page.inner_text("figure")) == (0, True)


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ("fitting.targit=rank", "Did you mean target?"),
        ("fitting.target=rank,rnak", "With fitting.target=rnak: "),
        ("target=rank", "not a setting that a sweep can vary"),
        ("explain.enabled=true", "not a setting that a sweep can vary"),
        ("seed", "Write --vary as KEY=a,b"),
        ("seed=,", "Give seed a list of values"),
        ("seed=0..999999999", "up to 2,000"),
        ("seed=1..50 portfolios.cost_bps=1..50", "That makes 2,500 designs"),
        ("universe.min_price=1..25", "25 different panels"),
        ("model.xgb.trees=5,10", "does not fit xgb"),
        ("model.rf.depth=[1,2", "do not pair up"),
        ("models=pls,nonesuch", "There is no model 'nonesuch'"),
        ("portfolios.neutral=value,zz", "names zz, which is no feature"),
        ("models=pls,ols3", "ols3 needs"),
        ("split.validation_years=1,9", "With split.validation_years=9: Too few years"),
    ],
)
def test_a_bad_grid_is_refused_before_any_fit(ran, cli, fitted, vary, message):
    status, _, error = cli("sweep", ran.folder, *(part for text in vary.split() for part in ("--vary", text)))
    assert (status, message in error, fitted) == (1, True, []), error
    assert not (ran.folder / "sweep").exists()


def test_the_table_needs_a_sweep(ran):
    with pytest.raises(PremiaError, match="It needs a sweep"):
        ran.table("sweep")


SCALARS = st.one_of(st.integers(-9, 99), st.booleans(), st.floats(0.001, 9), st.sampled_from(["rank", "nn1", "none"]))


@given(st.lists(st.one_of(SCALARS, st.lists(SCALARS, max_size=3)), min_size=1, max_size=4))
def test_values_are_read_as_they_are_written(values):
    assert parse_grid([f"key = {', '.join(map(as_text, values))}"]) == {"key": values}


def test_compare_shows_the_noise_of_a_seed(ran, study, cli):
    set_setting(study, "seed = 0", "seed = 5")
    study.run(progress=False)
    before = store_contents(ran)
    noise = dict(ran.compare(study, progress=False)["model", "sharpe_noise"].rows())
    assert (noise["pls"], noise["rf"] > 0, noise["average"] > 0) == (0, True, True)
    assert "A change of seed could explain the whole gap" in cli("compare", ran.folder, study.folder)[1]
    assert "The noise of rf, average was not measured" in cli("compare", ran.folder, study.folder, "--seeds", 0)[1]
    assert store_contents(ran) == before


def test_the_noise_from_one_more_run_is_close_to_the_spread_of_many(study):
    runs = study.sweep({"seed": range(25)}, "rf", progress=False).table()
    # Each estimate is itself noisy, so it is their typical size that is held to the spread.
    estimates = [refitting_noise(walked(["rf"], seed=seed), ["rf"], "equal").row(0)[1:] for seed in range(0, 10, 2)]
    r2, sharpe = np.sqrt(np.mean(np.square(estimates), axis=0))
    for estimate, figure in ((r2, "r2"), (sharpe, "sharpe")):
        assert 0.5 < estimate / (np.sqrt(2) * runs[figure].std()) < 2
