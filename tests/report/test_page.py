import re
from dataclasses import replace

import altair as alt
import polars as pl
import pytest

from premia_report.blocks import Figure, Table
from premia_report.charts.bars import axis_limits, cut_note
from premia_report.formatting import decimal, p_value
from premia_report.study.page import SECTIONS, render_report
from premia_schemas.registry import OWN_FEATURE_MEANING
from tests.evaluation.frames import cell
from tests.report.studies import scored_market, study_of, with_panel, with_ranking

STUDY = study_of()


def markup(study):
    return re.sub(r"<(script|style)\b.*?</\1>", "", render_report(study), flags=re.DOTALL)


def block(study, kind, title):
    blocks = (block for section in SECTIONS.values() for block in section(study))
    return next(block for block in blocks if isinstance(block, kind) and block.title.startswith(title))


def columns(study, title):
    return {column.title: list(column.cells) for column in block(study, Table, title).columns}


def test_the_r2_table_shows_each_figure_under_its_model_and_group():
    shown = columns(STUDY, "Out-of-sample R²")
    titles = {"all": "All stocks", "top": "Largest", "bottom": "Smallest"}
    for model, _, group, r2, _ in STUDY.tables["r2"].rows():
        assert shown[titles[group]][shown["Model"].index(model)] == decimal(r2)


def test_the_matrix_and_heat_map_put_the_second_model_in_the_column():
    shown = columns(STUDY, "Diebold-Mariano statistics")
    drawn = block(STUDY, Figure, "Diebold-Mariano statistics").panels[0].chart.cells
    for a, b, statistic, _, p_holm, _ in STUDY.tables["dm"].rows():
        assert shown[b][shown["Model"].index(a)] == decimal(statistic) + ("*" if p_holm < 0.05 else "")
        assert cell(drawn, "value", row=a, column=b) == statistic == -cell(drawn, "value", row=b, column=a)


def test_a_networks_size_is_the_sum_of_its_widths():
    fits = STUDY.tables["fits"].filter(model="nn2").with_columns(settings=pl.lit('{"widths": [32, 16]}'))
    (panel,) = block(replace(STUDY, tables=STUDY.tables | {"fits": fits}), Figure, "Chosen complexity").panels
    assert (panel.title, set(panel.chart.data["value"])) == ("nn2: hidden units", {48})


def test_the_stacks_slopes_are_not_drawn_as_a_count():
    fits = STUDY.tables["fits"].filter(model="pls").with_columns(settings=pl.lit('{"slopes": [0.02, -0.01]}'))
    assert "non-zero slopes" not in markup(replace(STUDY, tables=STUDY.tables | {"fits": fits}))


def test_drivers_have_a_heading_even_if_none_has_a_meaning():
    study = with_ranking(STUDY, ["a", "b"])
    drivers = study.tables["ranking_drivers"].with_columns(meaning=pl.lit(OWN_FEATURE_MEANING))
    assert "Main drivers" in markup(replace(study, tables=study.tables | {"ranking_drivers": drivers}))
    assert "Main drivers" not in markup(replace(study, tables=study.tables | {"ranking_drivers": drivers.clear()}))


def test_each_inputs_rows_are_totalled_above_their_outcomes():
    assert columns(STUDY, "What became")["Rows"][:3] == ["3,701,234", "3,700,000", "1,234"]


def test_simulated_results_are_labelled_at_the_top_and_on_every_table_and_chart():
    page = markup(with_panel(STUDY, simulated=True))
    assert "Simulated data" in page.partition("</header>")[0]
    assert page.count(">Simulated</span>") == page.count("<table aria-label") + page.count('class="panels"') > 10
    assert "simulated" not in markup(STUDY).lower()


def test_the_compounded_figure_appears_only_when_computed_and_under_its_warning():
    assert "compounded" not in markup(STUDY).lower()
    page = markup(study_of(compounded=True))
    assert page.index("This figure leaks") < page.index("R² of compounded forecasts")


def test_the_constant_alone_gets_a_page():
    assert "Only the constant forecast, mean, was scored." in markup(study_of(["mean"], 12))


def test_says_why_there_are_no_size_groups():
    scored = scored_market(["mean", "pls"], 24).with_columns(market_cap=None)
    assert "There are no size groups" in markup(study_of(["mean", "pls"], scored=scored))
    assert "There are no size groups" not in markup(STUDY)


def test_caveats_stand_in_the_section_that_they_concern():
    sections = dict(re.findall(r'<section id="(.*?)">(.*?)</section>', markup(STUDY), flags=re.DOTALL))
    assert STUDY.accuracy_notes[0] in sections["accuracy"]
    assert STUDY.panel.notes[0] in sections["data"]


def test_the_leak_check_admits_a_feature_over_the_limit_or_that_it_saw_nothing():
    assert "inside the limit" in markup(STUDY)
    assert "over the limit" in markup(replace(STUDY, leak_threshold=0.01))
    unchecked = STUDY.tables | {"leak_check": STUDY.tables["leak_check"].clear()}
    assert "so it shows nothing" in markup(replace(STUDY, tables=unchecked))


def test_the_same_study_gives_the_same_page_whatever_altair_was_told_elsewhere():
    expected = render_report(STUDY)
    with alt.data_transformers.enable("default", max_rows=1), alt.theme.enable("dark"):
        is_same = render_report(STUDY) == expected
    assert is_same


@pytest.mark.parametrize(
    ("values", "limits", "is_cut"),
    [
        ([0.2, 0.4, -0.1], (-0.1, 0.4), False),
        ([0.2, 0.4, -11.0], (-0.8, 0.4), True),
        ([-1.0, -2.0, -3.0], (-3, 0), False),
        ([0.0, None], (-1, 1), False),
    ],
)
def test_a_hopeless_model_does_not_flatten_the_other_bars(values, limits, is_cut):
    assert (axis_limits(pl.Series(values)), bool(cut_note(pl.Series(values)))) == (limits, is_cut)


def test_numbers_have_no_negative_zero_and_p_is_never_zero():
    assert [decimal(value) for value in (-0.001, -1234.5, None)] == ["0.00", "−1,234.50", "–"]
    assert [p_value(p) for p in (0.0, 0.0312)] == ["< 0.001", "0.031"]


def test_the_scored_models_are_described_in_their_order():
    study = replace(STUDY, descriptions={"rf": "A forest.", "pls": "Least squares.", "nn5": "Not scored."})
    assert columns(study, "The models") == {"Model": ["pls", "rf"], "What it is": ["Least squares.", "A forest."]}
