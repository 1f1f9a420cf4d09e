"""Which themes matter more for large stocks than for small?"""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Column, Figure, Heading, Paragraph, Subplot, Table
from premia_report.charts.rankings import ranking
from premia_report.columns import names, numbers
from premia_report.formatting import decimal, listed
from premia_report.study.sections.explanations.explained import GROUP_NAMES, Explained

# A theme leans one way if its share differs by this many points, and on that side in this part of the years.
_LEAST_GAP, _LEAST_YEARS = 3, 0.75
# A share also rises when other themes' shares fall, so the theme's own SHAP values must be this many times larger.
_LEAST_RATIO = 1.1
_NAMED = 3


def _comparisons(explained: Explained) -> dict[str, pl.DataFrame]:
    """By each measure that has both groups and two themes."""

    def zero_out(table: str) -> pl.DataFrame:
        falls = explained.to_average(table).filter(method="zero", kind="characteristic")
        return falls.with_columns(name=pl.col("variable").replace_strict(explained.theme_of, return_dtype=pl.String))

    shap = explained.to_average("shap_by_theme").rename({"theme": "name"})
    measures = {
        "zero-out importance": _compared(zero_out("importance_by_group"), zero_out("importance_by_year")),
        "SHAP values": _compared(shap, explained.to_average("shap_by_year").filter(level="theme")),
    }
    return {measure: shares for measure, shares in measures.items() if len(shares) > 1}


def _compared(pooled: pl.DataFrame, yearly: pl.DataFrame) -> pl.DataFrame:
    """name; its shares in percent, averaged over the models; their gap; the years, and those with the gap's sign."""

    def by_group(table: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
        sums = table.drop_nulls("share").group_by(*keys, "group", "model", maintain_order=True).agg(pl.sum("share"))
        shares = sums.group_by(keys, maintain_order=True).agg(
            (100 * pl.col("share").filter(pl.col("group") == group).mean()).alias(name)
            for group, name in GROUP_NAMES.items()
        )
        return shares.with_columns(gap=pl.col("large") - pl.col("small")).drop_nulls("gap")

    shares = by_group(pooled, ["name"])
    signs = by_group(yearly, ["name", "test_year"]).join(shares, "name").group_by("name")
    counts = signs.agg(years=pl.len(), agreeing=(pl.col("gap") * pl.col("gap_right") > 0).sum())
    return shares.join(counts, "name", maintain_order="left").sort("gap", descending=True, maintain_order=True)


def size_answer(explained: Explained) -> Iterator[str]:
    for measure, shares in _comparisons(explained).items():
        steady = shares.filter(pl.col("agreeing") >= _LEAST_YEARS * pl.col("years"))
        large, small = (_leaning(steady, explained, *groups) for groups in (("top", "bottom"), ("bottom", "top")))
        if large.is_empty() and small.is_empty():
            yield f"By {measure}, no theme steadily matters more for large stocks or for small."
        else:
            yield (
                f"By share of {measure}, {_named(large)} more for large stocks than for small, and {_named(small)} "
                "more for small."
            )


def _leaning(shares: pl.DataFrame, explained: Explained, group: str, other: str) -> pl.DataFrame:
    """The themes that matter more in `group`, widest gap first: name, share there, and share in the other."""
    size, of = pl.col("mean_abs"), pl.col("group")
    is_larger = size.filter(of == group).mean() >= _LEAST_RATIO * size.filter(of == other).mean()
    larger = explained.to_average("shap_by_theme").filter(is_larger.over("theme"))["theme"].to_list()
    here, there = pl.col(GROUP_NAMES[group]), pl.col(GROUP_NAMES[other])
    leaning = shares.filter(here - there.clip(lower_bound=0) >= _LEAST_GAP, pl.col("name").is_in(larger) | (there <= 0))
    return leaning.sort(there - here, maintain_order=True).select("name", here, there)


def _named(themes: pl.DataFrame) -> str:
    named = [
        f"{name} ({decimal(here, 0)}% against {decimal(other, 0)}%)" for name, here, other in themes[:_NAMED].rows()
    ]
    return f"{listed(named or ['no theme'])} {'matter' if len(named) > 1 else 'matters'}"


def large_against_small(explained: Explained) -> Iterator[Block]:
    yield Heading("Large stocks against small")
    if not (comparisons := _comparisons(explained)):
        yield Paragraph("This needs market caps, and characteristics of two themes or more.")
        return
    yield Paragraph(
        "Zero-out importance says where a theme makes the forecasts better. SHAP values say where it moves them, "
        "rightly or not, and are larger in a group whose characteristics are more extreme. A theme is named above if "
        f"its shares differ by {_LEAST_GAP} points or more, on the same side in {_LEAST_YEARS:.0%} of the test years. "
        "Shares are relative, so one theme's rise lowers the rest. A named theme must therefore also have SHAP values "
        f"{_LEAST_RATIO - 1:.0%} larger on that side, or be of no help on the other. That is a description and no test."
    )
    panels = []
    for measure, shares in comparisons.items():
        rows = shares.with_columns(meaning=pl.col("name").replace_strict(explained.themes))
        panels.append(Subplot(ranking(rows, "Share, %", "all", ["large", "small"]), measure))
    yield Figure("Each theme's share in large and small stocks", panels, f"{explained.averaged_over}.")
    for measure, shares in comparisons.items():
        agreeing = [f"{some} of {years}" for some, years in shares.select("agreeing", "years").rows()]
        figures = [numbers(column.capitalize(), shares[column], 1) for column in ("large", "small", "gap")]
        yield Table(
            f"Themes by share of {measure}",
            [names("Theme", shares["name"]), *figures, Column("Years", agreeing, "number")],
            "Shares in percent, and the test years in which the gap has that sign.",
            for_reference=True,
        )
