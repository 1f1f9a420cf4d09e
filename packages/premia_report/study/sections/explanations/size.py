"""Which themes matter more for large stocks than for small?"""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Column, Figure, Heading, Paragraph, Subplot, Table
from premia_report.charts.rankings import ranking
from premia_report.columns import names, numbers, p_values
from premia_report.formatting import decimal, listed
from premia_report.study.sections.diebold_mariano import SIGNIFICANCE
from premia_report.study.sections.explanations.explained import GROUP_NAMES, Explained

_LEAST_GAP, _FEWEST_YEARS = 3, 3
# A share also rises when other themes' shares fall, so the theme's own SHAP values must be this many times larger.
_LEAST_RATIO = 1.1
_LEANINGS = {side: f"matters more for {side}" for side in ("large", "small")}


def _comparisons(explained: Explained) -> dict[str, pl.DataFrame]:
    """By each measure that has both groups and two themes: every figure that the rule uses, and its outcome."""

    def zero_out(table: str) -> pl.DataFrame:
        falls = explained.to_average(table).filter(method="zero", kind="characteristic")
        return falls.with_columns(name=pl.col("variable").replace_strict(explained.theme_of, return_dtype=pl.String))

    shap = explained.to_average("shap_by_theme").rename({"theme": "name"})
    large, small = (pl.col("mean_abs").filter(group=group).mean() for group in ("top", "bottom"))
    ratios = shap.group_by("name").agg(ratio=pl.when(small > 0).then(large / small))
    measures = {
        "zero-out importance": _compared(zero_out("importance_by_group"), zero_out("importance_by_year")),
        "SHAP values": _compared(shap, explained.to_average("shap_by_year").filter(level="theme")),
    }
    return {
        measure: shares.join(ratios, "name", "left", maintain_order="left").with_columns(outcome=_outcome())
        for measure, shares in measures.items()
        if len(shares) > 1
    }


def _compared(pooled: pl.DataFrame, yearly: pl.DataFrame) -> pl.DataFrame:
    """name; its shares in percent, averaged over the models; their gap; the years, and the p of their gaps."""
    from scipy import stats

    def by_group(table: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
        sums = table.drop_nulls("share").group_by(*keys, "group", "model", maintain_order=True).agg(pl.sum("share"))
        shares = sums.group_by(keys, maintain_order=True).agg(
            (100 * pl.col("share").filter(pl.col("group") == group).mean()).alias(name)
            for group, name in GROUP_NAMES.items()
        )
        return shares.with_columns(gap=pl.col("large") - pl.col("small")).drop_nulls("gap")

    gap = pl.col("gap")
    tests = by_group(yearly, ["name", "test_year"]).group_by("name")
    tests_by_name = tests.agg(years=pl.len(), t=(gap.mean() / gap.std() * pl.len().sqrt()).fill_nan(None))
    shares = by_group(pooled, ["name"]).join(tests_by_name, "name", maintain_order="left")
    # Two-sided and Bonferroni's. Yearly gaps on the other side than the pooled one count against it.
    p = 2 * len(shares) * stats.t.sf((shares["t"] * shares["gap"].sign()).to_numpy(), shares["years"].to_numpy() - 1.0)
    tested = pl.when(pl.col("years") >= _FEWEST_YEARS).then(pl.Series(p, dtype=pl.Float64).fill_nan(None).clip(0, 1))
    return shares.with_columns(p=tested).sort("gap", descending=True, maintain_order=True)


def _outcome() -> pl.Expr:
    """The first test that a theme fails, or the side to which it leans."""
    gap, ratio = pl.col("gap"), pl.col("ratio")
    is_larger = pl.when(gap > 0).then(ratio >= _LEAST_RATIO).otherwise(ratio <= 1 / _LEAST_RATIO)
    failures = {
        "too few years": pl.col("years") < _FEWEST_YEARS,
        "gap too narrow": gap.abs() < _LEAST_GAP,
        "of little help to either": pl.max_horizontal("large", "small") < _LEAST_GAP,
        "not steady": pl.col("p").fill_null(1) >= SIGNIFICANCE,
        "SHAP no larger": ~is_larger.fill_null(True) & (pl.min_horizontal("large", "small") > 0),
    }
    leaning = pl.when(gap > 0).then(pl.lit(_LEANINGS["large"])).otherwise(pl.lit(_LEANINGS["small"]))
    return pl.coalesce(*(pl.when(fails).then(pl.lit(why)) for why, fails in failures.items()), leaning)


def size_answer(explained: Explained) -> Iterator[str]:
    comparisons = _comparisons(explained)
    years = max((years for shares in comparisons.values() for years in shares["years"]), default=_FEWEST_YEARS)
    if years < _FEWEST_YEARS:
        yield f"Telling what matters for large stocks from what matters for small needs {_FEWEST_YEARS} test years."
        return
    for measure, shares in comparisons.items():
        clauses = [
            f"{_named(themes.select('name', side, other))} more for {side} stocks than for {other}"
            for side, other in (("large", "small"), ("small", "large"))
            if len(themes := shares.filter(outcome=_LEANINGS[side]).sort(-pl.col("gap").abs(), maintain_order=True))
        ]
        neither = "no theme clearly matters more for large stocks or for small"
        yield f"By share of {measure}, {', and '.join(clauses) or neither}."


def _named(themes: pl.DataFrame) -> str:
    named = [f"{name} ({decimal(here, 0)}% against {decimal(other, 0)}%)" for name, here, other in themes.rows()]
    return f"{listed(named)} {'matter' if len(named) > 1 else 'matters'}"


def large_against_small(explained: Explained) -> Iterator[Block]:
    yield Heading("Large stocks against small", "which themes matter more for which")
    if not (comparisons := _comparisons(explained)):
        yield Paragraph("This needs market caps, and characteristics of two themes or more.")
        return
    yield Paragraph(
        "Zero-out importance says where a theme makes the forecasts better. SHAP values say where it moves them, "
        "rightly or not, and are larger in a group whose characteristics are more extreme. A theme matters more on one "
        f"side if its share there is {_LEAST_GAP} points above both zero and its other share, and the gap is steady "
        f"over {_FEWEST_YEARS} test years or more, with p under {SIGNIFICANCE:g}. Shares are relative, so one theme's "
        f"rise lowers the rest. Its SHAP values must therefore also be {_LEAST_RATIO - 1:.0%} larger on that side, "
        "unless it is of no help on the other."
    )
    panels = []
    for measure, shares in comparisons.items():
        rows = shares.with_columns(meaning=pl.col("name").replace_strict(explained.themes))
        panels.append(Subplot(ranking(rows, "Share, %", "all", ["large", "small"]), measure))
    yield Figure("Each theme's share in large and small stocks", panels, f"{explained.averaged_over}.")
    for measure, shares in comparisons.items():
        columns = [
            names("Theme", shares["name"]),
            *(numbers(column.capitalize(), shares[column], 1) for column in ("large", "small", "gap")),
            p_values("p", shares["p"]),
            numbers("SHAP, large over small", shares["ratio"]),
            Column("Outcome", shares["outcome"].to_list(), bold=shares["outcome"].is_in(_LEANINGS.values()).to_list()),
        ]
        caption = (
            f"Shares in percent. {explained.averaged_over}. p is from a t-test of the test years' gaps, times the "
            "number of themes. The years' fits share their data, so a steady gap describes the models, and may not "
            "be the market's."
        )
        yield Table(f"Themes by share of {measure}", columns, caption)
