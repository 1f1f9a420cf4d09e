"""The report of made-up results, in a browser."""

import shutil
import subprocess
from dataclasses import replace

import pytest

from premia_report.blocks import Figure, Table
from premia_report.formatting import signed
from premia_report.study.page import SECTIONS, render_report
from tests.report.browser import DESKTOP, OVERFLOW, PHONE, TABLET, draw, offline_page, settled, visit
from tests.report.studies import (
    HOSTILE,
    MANY_MODELS,
    scored_market,
    study_of,
    with_panel,
    with_portfolios,
    with_ranking,
)

MARKS_PER_CHART = """[...document.querySelectorAll('.chart')].map(chart =>
    [...chart.querySelectorAll('.role-mark > path')].filter(mark => mark.getBBox().width > 0).length)"""
TABLES_FIT = "[...document.querySelectorAll('.scroll')].every(s => s.scrollWidth <= s.clientWidth)"
SHOWN = "section:not([hidden])"
LONG_NAMES = ["trees_on_the_ranks_of_returns_v1", "trees_on_the_ranks_of_returns_v2"]
STUDY = with_ranking(with_portfolios(), [f"S{number}" for number in range(1, 51)])


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    (file := tmp_path_factory.mktemp("report") / "report.html").write_text(render_report(STUDY), encoding="utf-8")
    return file


@pytest.fixture
def show(chromium, tmp_path):
    file = tmp_path / "report.html"

    def open_report(study, width):
        file.write_text(render_report(study), encoding="utf-8")
        return draw(page, file, width)

    with offline_page(chromium, file) as page:
        yield open_report


def is_in_sight(page, selector):
    box = page.locator(selector).first.bounding_box()
    width, height = page.viewport_size.values()
    return min(box["x"], box["y"]) >= 0 and box["x"] + box["width"] <= width and box["y"] + box["height"] <= height


def test_on_a_phone_the_verdict_comes_first_and_a_finger_reaches_the_rest(chromium, report):
    with offline_page(chromium, report, has_touch=True, is_mobile=True) as page:
        visit(page, report, 390)
        assert all(is_in_sight(page, part) for part in (".headline", ".key-figures", ".chart svg"))
        assert page.locator(".chart svg").count() == 1

        june = STUDY.tables["long_short"].filter(model="pls", weighting="value", universe="all", scenario="base")[5]
        page.locator(".chart .mark-rect.role-mark > path").nth(5).tap()
        said = page.inner_text("#tooltip")
        assert "June 1987" in said and f"After costs: {signed(100 * june['net_spread'].item(), 1)}%" in said
        assert is_in_sight(page, "#tooltip")

        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        assert is_in_sight(page, "#menu")
        page.tap("#menu")
        assert min(link.bounding_box()["height"] for link in page.locator("#links a").all()) >= 44
        page.tap("#links >> text=Portfolios")
        page.wait_for_selector(f"{SHOWN}#portfolios .chart svg")
        assert (page.locator(SHOWN).count(), page.is_visible("#links"), page.is_visible("#tooltip")) == (
            1,
            False,
            False,
        )
        page.tap("summary >> text=Every model")
        page.wait_for_selector(".part[open] .chart svg")
        assert settled(page).evaluate(OVERFLOW) == 0


def test_the_keyboard_reaches_sections_folds_and_the_search(chromium, report):
    with offline_page(chromium, report) as page:
        visit(page, report, DESKTOP)
        assert all(is_in_sight(page, part) for part in ("#links", ".chart svg"))
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        page.wait_for_selector("#ranking h2:focus")
        assert page.locator(".stock").all_inner_texts()[9:11] == ["S10", "S41"]
        page.keyboard.press("Tab")
        page.keyboard.type("s25")
        found = " ".join(page.inner_text(".ranking tbody").split())
        assert found == "25 S25 −0.40 6 −1.40 ep: middling, percentile 51earnings over market value"
        page.keyboard.type("x")
        assert "No stock" in page.inner_text(".ranking [role=status]")
        for key in ("Tab", "Enter"):
            page.keyboard.press(key)
        assert page.get_by_role("table", name="What the forecasts rest on").is_visible()

        page.go_back()
        page.wait_for_selector(f"{SHOWN}#findings")
        page.set_viewport_size({"width": TABLET, "height": 800})
        page.press("#menu", "Enter")
        assert page.is_visible("#links")
        page.keyboard.press("Escape")
        assert (page.is_visible("#links"), settled(page).evaluate(OVERFLOW)) == (False, 0)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on PATH")
def test_printed_at_once_every_chart_is_there_under_its_title_with_every_table(chromium, report, tmp_path):
    with offline_page(chromium, report) as page:
        visit(page, report, PHONE).locator(".chart .mark-rect.role-mark > path").nth(5).hover()
        page.pdf(path=tmp_path / "report.pdf", format="A4")
        assert all(page.evaluate(MARKS_PER_CHART))
        assert (settled(page).locator(SHOWN).count(), page.locator("#portfolios [open]").count()) == (1, 0)
    text = subprocess.run(["pdftotext", "-raw", tmp_path / "report.pdf", "-"], capture_output=True, check=True).stdout
    pages = [" ".join(page.split()) for page in text.decode().split("\f")]
    assert not any("so far" in page or "Print the whole" in page for page in pages)
    # Only a drawn chart has this on its axis.
    assert sum(page.count("Sum (%)") for page in pages) == 3
    for block in (block for section in SECTIONS.values() for block in section(STUDY)):
        if isinstance(block, Figure | Table):
            assert any(block.title in page and block.caption[:20] in page for page in pages), block.title


def test_the_print_button_draws_every_chart_first_and_the_page_returns_to_one_section(chromium, report):
    with offline_page(chromium, report) as page:
        visit(page, report, DESKTOP)
        # A headless browser has no dialog, so the page's state is noted where the dialog would open.
        page.evaluate(f"() => {{ window.print = () => (window.printed = {MARKS_PER_CHART}); }}")
        page.click("#print")
        marks = page.wait_for_function("window.printed").json_value()
        assert len(marks) > 1 and all(marks)
        assert page.locator("section[hidden]").count() == 0
        page.evaluate("dispatchEvent(new Event('afterprint'))")
        assert (settled(page).locator(SHOWN).count(), page.locator(".paper").count()) == (1, 0)


def test_with_17_models_and_30_years_a_phone_and_paper_keep_every_name_and_number(show):
    study = study_of([*MANY_MODELS, *LONG_NAMES], 360, compounded=True, simulated=True)
    page = show(study, PHONE)
    marks = page.evaluate(MARKS_PER_CHART)
    assert (len(marks), all(marks), page.evaluate(OVERFLOW)) == (20, True, 0)
    assert set(LONG_NAMES) <= set(page.locator("#accuracy .role-axis-label text").all_text_contents())
    cells = page.locator("#accuracy .heat td").all_inner_texts()
    assert sum(map(bool, cells)) == len(study.tables["r2_by_year"]) == 17 * 30

    page.evaluate("charts.length = 0; dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert page.evaluate(TABLES_FIT)
    assert "Too long to print" in page.inner_text("summary:has-text('p-values of every pair') >> nth=0")


def test_one_month_of_two_models_is_drawn_with_its_year_labelled_once(show):
    page = show(study_of(["mean", "pls"], 1), PHONE)
    marks = page.evaluate(MARKS_PER_CHART)
    assert (len(marks), all(marks), page.evaluate(OVERFLOW)) == (7, True, 0)
    assert page.locator("#models .role-axis-label").first.locator("text").all_text_contents() == ["1987"]


def test_portfolios_are_drawn_before_any_annual_forecast_can_be_scored(show):
    models = ["mean", "pls"]
    traded = with_portfolios(models, 6)
    unscored = study_of(models, scored=scored_market(models, 6).with_columns(excess_return=None))
    page = show(with_panel(replace(traded, tables=traded.tables | unscored.tables), horizon=12), PHONE)
    assert "no findings" in page.inner_text("#findings")
    assert "held for one" in page.inner_text("#portfolios")
    assert page.evaluate("document.body.scrollHeight") < 20_000


def test_users_text_stays_text_in_the_page_its_charts_and_their_tooltips(show):
    study = with_portfolios(["mean", HOSTILE], 12, text=HOSTILE)
    page = show(with_ranking(study, [HOSTILE, "other"], driver=HOSTILE), PHONE)
    assert page.inner_text("h1") == page.text_content("pre") == page.inner_text(".stock >> nth=0") == HOSTILE
    assert HOSTILE in page.inner_text(".headline")
    assert f"deciles of {HOSTILE}" in page.inner_text("#portfolios")
    page.locator("#accuracy .mark-rect.role-mark > path").nth(1).hover()
    assert HOSTILE in page.text_content("#tooltip")
    assert all(page.evaluate(MARKS_PER_CHART))
    assert page.evaluate("[window.attacked, document.images.length]") == [None, 0]
    assert page.evaluate(OVERFLOW) == 0
