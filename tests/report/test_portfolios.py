"""The portfolio sections, their findings, and the published figures."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from premia_report.blocks import Figure, Table
from premia_report.formatting import decimal, signed
from premia_report.study.sections.findings import findings
from premia_report.study.sections.portfolios import portfolios
from premia_report.study.sections.portfolios.findings import portfolio_findings
from premia_report.study.sections.published import published
from tests.evaluation.frames import cell
from tests.report.studies import scored_market, with_panel, with_portfolios

STUDY = with_portfolios()
SUMMARY = STUDY.tables["portfolio_summary"]
PLS = {"model": "pls", "weighting": "value"}


def changed(study, **tables):
    return replace(study, tables=study.tables | tables)


def text(blocks):
    return " ".join(str(block) for block in blocks if not isinstance(block, Figure))


def row_of_pls(blocks, title):
    table = next(block for block in blocks if isinstance(block, Table) and block.title.startswith(title))
    return {column.title: column.cells[table.columns[0].cells.index("pls")] for column in table.columns}


def test_each_harder_rule_shows_its_own_sharpe_ratio():
    shown = row_of_pls(portfolios(STUDY), "Value-weighted Sharpe ratios")
    for title, (column, universe, scenario) in {
        "Before costs": ("sharpe", "all", "base"),
        "After costs": ("net_sharpe", "all", "base"),
        "Without microcaps": ("sharpe", "no_microcaps", "base"),
        "Without them, after costs": ("net_sharpe", "no_microcaps", "base"),
        "A month late": ("sharpe", "all", "late"),
        "Delisting stress": ("sharpe", "all", "delisting"),
    }.items():
        assert shown[title] == decimal(cell(SUMMARY, column, **PLS, universe=universe, scenario=scenario))


def test_alphas_are_shown_in_percent_with_their_t():
    alpha, t = STUDY.tables["alphas"].filter(**PLS, universe="all", factors="ff5").select("alpha", "t").row(0)
    assert (
        row_of_pls(portfolios(STUDY), "Value-weighted alphas")["5 factors"] == f"{decimal(100 * alpha)} ({decimal(t)})"
    )


def test_the_cumulative_line_ends_at_the_sum_of_the_spreads():
    figure = next(block for block in findings(STUDY) if isinstance(block, Figure))
    years, totals = figure.panels[0].chart.layer[0].data.filter(name="After costs").select("year", "total").row(0)
    mean = cell(SUMMARY, "net_mean", **PLS, universe="all", scenario="base")
    assert (years[0], totals[0], years[-1], totals[-1]) == (1987, 0, 1990, round(100 * 36 * mean, 1))


def test_the_years_are_compounded_and_the_worst_year_month_and_fall_are_dated():
    net = np.full(36, 0.01)
    net[[13, 14]] = -0.2, -0.1
    months = STUDY.tables["long_short"].filter(**PLS, universe="all", scenario="base")
    study = changed(STUDY, long_short=months.with_columns(spread=net + 0.005, net_spread=net))
    table = next(block for block in portfolios(study) if isinstance(block, Table))
    shown = {column.title: column.cells for column in table.columns}
    assert (shown["Before costs"][0], shown["After costs"]) == ("19.6", ["12.7", "−20.5", "12.7"])
    worst = next(findings(study)).figures[2]
    assert (worst.value, worst.note) == (signed(100 * (0.72 * 1.01**10 - 1), 1) + "%", "1988")
    said = text(findings(study))
    assert "lost money in 1 of its 3 years. The worst was 1988" in said
    assert "February 1988, at −20.0%. Its deepest fall from a peak was 28.0%, by March 1988." in said


@pytest.mark.parametrize(
    ("t", "verdict", "expected"),
    [
        ((3, 2, 3, 2), "return after costs.", ["that is significantly", "survives costs", "gain, even after"]),
        ((3, 1.9, 3, 1), "but not after.", ["No significant gain is left after costs", "gain, but not after costs"]),
        ((3, 2, 1, 0), "but not without microcaps.", ["survives costs", "after: no significant gain is left"]),
        ((1, -3, 1, -3), "earned no significant return.", ["that is not significantly", "no gain is clear"]),
        ((-3, -4, -3, -4), "earned no significant return.", ["lost 3.00% a month (t −3.00) before costs"]),
    ],
)
def test_the_findings_claim_no_more_than_the_t_statistics_show(t, verdict, expected):
    gross, net = (pl.when(universe="all").then(float(t[i])).otherwise(float(t[i + 2])) for i in (0, 1))
    summary = SUMMARY.with_columns(t=gross, net_t=net, mean=gross / 100, net_mean=net / 100)
    study = changed(STUDY, portfolio_summary=summary)
    said = " ".join(portfolio_findings(study))
    assert [phrase for phrase in expected if phrase not in said] == []
    assert ("survives" in said) == (t[1] >= 2)
    assert next(findings(study)).text.endswith(verdict)


def test_says_what_is_missing():
    models = ["mean", "pls"]
    scored = scored_market(models, 12)
    bare = with_portfolios(models, scored=scored.with_columns(market_cap=None), factors=False)
    assert "no market caps" in text(portfolios(bare))
    assert "Alphas need monthly factor returns among the inputs" in text(portfolios(bare))
    assert "outside microcaps is unknown" in text(portfolio_findings(bare))
    unlisted = text(portfolios(with_portfolios(models, 12, exchanges=False)))
    assert "Without the smaller half" in unlisted
    assert "at least 24 of the test months" in unlisted
    assert "need a model other than mean" in text(portfolios(with_portfolios(["mean"], 12)))
    flat = with_portfolios(models, scored=scored.with_columns(pls=0.01))
    assert "earned zero: pls (12 months)." in text(portfolios(flat))
    assert "earned zero" not in unlisted
    assert "has no Sharpe ratio" in text(portfolio_findings(flat))


def test_the_deciles_say_when_the_forecast_is_of_several_months():
    assert "The forecast is of 3 months' return" in text(portfolios(with_panel(STUDY, horizon=3)))
    assert "The forecast is of" not in text(portfolios(STUDY))


def test_a_caveat_about_the_data_stands_beside_the_portfolios():
    study = with_panel(STUDY, caveats=["Survivors only."])
    assert "Survivors only." in text(portfolios(study))


def test_published_figures_stand_beside_ours_with_how_the_studies_differ():
    ours = cell(SUMMARY, "sharpe", **PLS, universe="all", scenario="base")
    sharpe = row_of_pls(published(STUDY), "Long-short Sharpe")
    assert (sharpe["Value: ours"], sharpe["Value: GKX"], sharpe["Equal: GKX"]) == (decimal(ours), "0.72", "1.47")
    assert row_of_pls(published(STUDY), "Monthly R²")["Largest: GKX"] == "−0.14"
    assert "test years, 1987–1989, are not theirs" in text(published(STUDY))


@pytest.mark.parametrize(
    "study",
    [
        with_panel(STUDY, simulated=True),
        changed(STUDY, inputs=STUDY.tables["inputs"].with_columns(layout=pl.lit("prices"))),
        changed(STUDY, split=STUDY.tables["split"].with_columns(test_rows=7000)),
        changed(STUDY, split=STUDY.tables["split"].with_columns(pl.col("test_year") + 30)),
        with_panel(STUDY, horizon=12),
    ],
    ids=["simulated", "prices", "few stocks", "later years", "annual"],
)
def test_published_figures_never_appear_on_other_data(study):
    assert list(published(study)) == []


def test_a_stress_that_could_not_bite_is_not_shown_as_passed():
    models = ["mean", "pls"]
    scored = scored_market(models, 12).with_columns(pl.col("excess_return").fill_null(0))
    blocks = list(portfolios(with_portfolios(models, scored=scored, exchanges=False)))
    assert "The delisting stress could not bite" in text(blocks)
    assert "Delisting stress" not in row_of_pls(blocks, "Value-weighted Sharpe ratios")
    assert "NYSE breakpoints could not be tried" in text(blocks)
