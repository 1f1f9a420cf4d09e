"""The report of made-up results, in a browser."""

from dataclasses import replace

import pytest

from premia_report.study.page import render_report
from tests.report.browser import DESKTOP, OVERFLOW, PAPER, PHONE, draw, offline_page
from tests.report.studies import HOSTILE, MANY_MODELS, scored_market, study_of, with_panel, with_portfolios

MARKS_PER_CHART = """[...document.querySelectorAll('.chart')].map(chart =>
    [...chart.querySelectorAll('.role-mark > path')].filter(mark => mark.getBBox().width > 0).length)"""
TABLES_FIT = "[...document.querySelectorAll('.scroll')].every(s => s.scrollWidth <= s.clientWidth)"


@pytest.fixture
def show(chromium, tmp_path):
    file = tmp_path / "report.html"

    def open_report(study, width):
        file.write_text(render_report(study), encoding="utf-8")
        return draw(page, file, width)

    with offline_page(chromium, file) as page:
        yield open_report


@pytest.mark.parametrize(
    ("models", "months", "width", "charts"),
    [
        (MANY_MODELS, 360, DESKTOP, 22),
        (MANY_MODELS, 360, PHONE, 22),
        (["mean", "pls"], 1, PHONE, 8),
        (["mean"], 12, DESKTOP, 6),
    ],
)
def test_every_chart_is_drawn_and_the_page_fits_its_width(show, models, months, width, charts):
    page = show(study_of(models, months, compounded=True, simulated=True), width)
    marks = page.evaluate(MARKS_PER_CHART)
    assert len(marks) == charts
    assert all(marks)
    assert page.evaluate(OVERFLOW) == 0


def test_portfolio_charts_are_drawn_and_their_tables_fit_on_paper(show):
    page = show(with_portfolios(), PAPER)
    assert page.locator("#portfolios .chart svg").count() == 6
    assert all(page.evaluate(MARKS_PER_CHART))
    page.emulate_media(media="print")
    assert page.evaluate(TABLES_FIT)


def test_portfolios_are_drawn_before_any_annual_forecast_can_be_scored(show):
    models = ["mean", "pls"]
    traded = with_portfolios(models, 6)
    unscored = study_of(models, scored=scored_market(models, 6).with_columns(excess_return=None))
    page = show(with_panel(replace(traded, tables=traded.tables | unscored.tables), horizon=12), PHONE)
    assert "held for one" in page.inner_text("#portfolios")
    assert page.evaluate("document.body.scrollHeight") < 20_000


def test_a_study_with_no_returns_yet_says_so(show):
    scored = scored_market(["mean", "pls"], 1).with_columns(excess_return=None)
    page = show(study_of(["mean", "pls"], scored=scored), PHONE)
    assert "no findings" in page.inner_text("#findings")


def test_users_text_stays_text_in_the_page_its_charts_and_their_tooltips(show):
    page = show(with_portfolios(["mean", HOSTILE], text=HOSTILE), PHONE)
    assert page.inner_text("h1") == page.text_content("pre") == HOSTILE
    assert HOSTILE in page.inner_text("#findings")
    assert f"deciles of {HOSTILE}" in page.inner_text("#portfolios")
    page.locator("#accuracy .mark-rect.role-mark > path").nth(1).hover()
    assert HOSTILE in page.inner_text("#vg-tooltip-element.visible")
    assert all(page.evaluate(MARKS_PER_CHART))
    assert page.evaluate("[window.attacked, document.images.length]") == [None, 0]
    assert page.evaluate(OVERFLOW) == 0


def test_the_widest_tables_fit_on_paper(show):
    page = show(study_of(MANY_MODELS, 60), PAPER)
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.get_by_role("table", name="R² by test year").is_visible()
    assert page.evaluate(TABLES_FIT)


def test_a_single_test_year_is_labelled_once(show):
    page = show(study_of(["mean", "pls"], 12), DESKTOP)
    labels = page.locator("#complexity .role-axis-label").first.locator("text")
    assert labels.all_text_contents() == ["1987"]
