"""The sections of a sweep's page."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from premia_report.blocks import Block, Column, Figure, Sentences, Subplot, Table
from premia_report.charts.specification_curve import specification_curve
from premia_report.columns import names, numbers
from premia_report.folders import Page
from premia_report.formatting import chance
from premia_report.sweep.findings import as_words, choice_columns, sweep_findings, sweep_verdict

_FIGURES = {
    "sharpe": "Sharpe ratio",
    "net_sharpe": "Net Sharpe ratio",
    "r2_within": "R² within the month, %",
    "rank_correlation": "Rank correlation",
}
_MOST_VALUES_DRAWN = 12


def sweep_page(
    name: str, tables: Mapping[str, pl.DataFrame], trials: int, notes: Sequence[str], simulated: bool
) -> Page:
    sweep = tables["sweep"]
    summary = {"Varied": ", ".join(choice_columns(sweep)), "Results": f"{len(sweep):,}"}
    sections: dict[str, list[Block]] = {
        "Findings": [
            sweep_verdict(tables),
            *_curve(sweep),
            Sentences("findings", list(sweep_findings(tables, trials))),
            Sentences("caveats", notes),
        ],
        "Non-standard errors": list(_disagreement(tables["non_standard_errors"], tables["choices"])),
        "Designs": [_designs(sweep)],
    }
    return Page(name, "a sweep of designs", summary, sections, simulated)


def _curve(sweep: pl.DataFrame) -> Iterator[Block]:
    if (designs := sweep.drop_nulls("sharpe")).is_empty():
        return
    keys = [key for key in choice_columns(sweep) if sweep[key].n_unique() <= _MOST_VALUES_DRAWN]
    choices = designs.select(
        pl.format("{} = {}", pl.lit(_short_name(key, keys)), as_words(key)).alias(key) for key in keys
    )
    chart = specification_curve(
        designs.select(value="sharpe", error="sharpe_se", net="net_sharpe"), choices, "Sharpe ratio"
    )
    caption = (
        "Each column is a design, from the lowest Sharpe ratio to the highest. Blue is before costs, with its 95% "
        "interval, and orange is after them. The marks below show each design's choices."
    )
    yield Figure("The Sharpe ratio of every design", [Subplot(chart)], caption)


def _short_name(key: str, keys: Sequence[str]) -> str:
    """fitting.target is shown as target, unless another of the keys ends in that word too."""
    word = key.rpartition(".")[2]
    return word if sum(other.rpartition(".")[2] == word for other in keys) == 1 else key


def _disagreement(errors: pl.DataFrame, choices: pl.DataFrame) -> Iterator[Block]:
    titles = {
        "lowest": "Lowest",
        "median": "Median",
        "highest": "Highest",
        "non_standard_error": "Non-standard error",
        "interquartile_range": "Interquartile range",
        "standard_error": "Standard error",
    }
    yield Table(
        "How far the designs disagree",
        [
            names("Model", errors["model"]),
            names("Figure", errors["figure"].replace(_FIGURES)),
            numbers("Designs", errors["designs"], 0),
            *(numbers(title, errors[name], 3) for name, title in titles.items()),
        ],
        "The non-standard error is the standard deviation across designs. Those with the same result count once.",
    )
    figures = (numbers(title, choices[name], 3) for name, title in _FIGURES.items())
    columns = [names("Setting", choices["key"]), names("Value", choices["value"]), *figures]
    yield Table("Each choice, averaged over the others", columns)


def _designs(sweep: pl.DataFrame) -> Table:
    return Table(
        "Every design",
        [
            *(names(key, sweep.select(as_words(key)).to_series()) for key in choice_columns(sweep)),
            numbers("R², %", sweep["r2"]),
            numbers("Within, %", sweep["r2_within"]),
            numbers("Rank corr.", sweep["rank_correlation"], 3),
            numbers("Sharpe", sweep["sharpe"]),
            numbers("t", sweep["t"]),
            numbers("Turnover, %", 100 * sweep["turnover"], 0),
            numbers("Net Sharpe", sweep["net_sharpe"]),
            Column("Deflated", list(map(chance, sweep["deflated_probability"])), "number"),
        ],
        "Deflated is the chance that the true Sharpe ratio is above the best that luck would give so many designs.",
    )
