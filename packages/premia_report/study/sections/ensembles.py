"""What there is to gain by combining the models, and what the ensembles did."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Figure, Heading, Paragraph, Sentences, Subplot, Table
from premia_report.charts.heat_map import HeatMap
from premia_report.columns import names, numbers, scores
from premia_report.formatting import counted, decimal, listed
from premia_report.study.content import ReportContent
from premia_schemas.records import EnsembleRecord
from premia_schemas.result_tables import CONSTANT_MODEL

VOTES = ("vote", "overrule")
CORRELATIONS = {"forecasts": "Forecasts, within the month", "gains": "Monthly gains over the constant"}


def ensembles(study: ReportContent) -> Iterator[Block]:
    if not study.has(EnsembleRecord):
        return
    yield Heading("Ensembles", "how alike the models are, and what combining them gains")
    if study.ensembles:
        yield from _against_members(study)
    else:
        yield Paragraph("This study has no ensemble. To add one, put blend, say, under models in study.toml.")
    yield Sentences("caveats", study.record(EnsembleRecord).caveats)
    for name, blocks in (
        ("model_correlations", _correlations),
        ("ensemble_weights", _weights),
        ("hit_rates", _hit_rates),
        ("distillation", _distillation),
    ):
        if name in study.tables:
            yield from blocks(study.tables[name])


def _against_members(study: ReportContent) -> Iterator[Block]:
    r2 = study.r2.filter(group="all").drop_nulls("r2")
    members = r2.filter(~pl.col("model").is_in([CONSTANT_MODEL, *study.ensembles])).sort("r2")
    if members.is_empty():
        return
    best, median = members.row(-1, named=True), members.select(pl.col("r2").median()).item()
    scored = [f"{name} {decimal(value)}" for name, value in r2.select("model", "r2").rows() if name in study.ensembles]
    yield Paragraph(
        f"The median single model has an R² of {decimal(median)}%, and the best, {best['model']}, has "
        f"{decimal(best['r2'])}%, though only hindsight could pick it. Combining them gives: {listed(scored)}."
    )


def _correlations(pairs: pl.DataFrame) -> Iterator[Block]:
    models = list(dict.fromkeys([*pairs["model_a"], *pairs["model_b"]]))
    both_ways, panels = pl.concat([pairs, pairs.with_columns(model_a="model_b", model_b="model_a")]), []
    for kind, title in CORRELATIONS.items():
        cells = both_ways.select(row="model_a", column="model_b", value=kind)
        panels.append(Subplot(HeatMap(cells, models, "Model", 1, column_order=models), title))
    low, high = pairs.select(low=pl.col("errors").min(), high=pl.col("errors").max()).row(0)
    yield Figure(
        "How alike the models are",
        panels,
        f"The models' errors correlate at {decimal(low, 4)} to {decimal(high, 4)}: nearly all of an error is the part "
        "of the return that no model foresees. These two correlations show where they differ: whether they favour the "
        "same stocks, and whether they do well in the same months. The lower they are, the more combining can gain.",
    )
    columns = [numbers("Errors", pairs["errors"], 4), *(numbers(kind.title(), pairs[kind]) for kind in CORRELATIONS)]
    yield Table(
        "Correlations of every pair",
        [names("Model", pairs["model_a"]), names("Model", pairs["model_b"]), *columns],
        for_reference=True,
    )


def _weights(weights: pl.DataFrame) -> Iterator[Block]:
    years = [str(year) for year in sorted(set(weights["test_year"]))]
    unchanging: dict[str, list[str]] = {}
    for (model,), rows in weights.group_by("model", maintain_order=True):
        shares = rows.group_by("member", "weight", maintain_order=True).len()
        if (shares["len"] == len(years)).all():
            each = [f"{member} {decimal(weight)}" for member, weight, _ in shares.rows()]
            equally = f"equal for {listed(shares['member'].to_list())}"
            unchanging.setdefault(equally if rows["weight"].n_unique() == 1 else listed(each), []).append(model)
            continue
        cells = rows.select(row="member", column="test_year", value="weight")
        members = rows["member"].unique(maintain_order=True).to_list()
        yield Figure(
            f"Weights of {model} by test year",
            [Subplot(HeatMap(cells, members, "Member", 1, column_order=years))],
            "Each year's weights are set before it begins. Weight on mean shrinks the forecast towards the constant.",
        )
    sentences = [f"In {listed(models)} the weights are always {shares}." for shares, models in unchanging.items()]
    if len(best := weights.filter("best").unique("test_year")):
        times = best["member"].value_counts().sort("count", "member", descending=[True, False])
        leaders = [f"{member} in {counted(count, 'year')}" for member, count in times.rows()]
        sentences.append(f"The best voter on validation, which decides unless outvoted, was {listed(leaders)}.")
    if sentences:
        yield Paragraph(" ".join(sentences))


def _hit_rates(rates: pl.DataFrame) -> Iterator[Block]:
    caption = "How often a model puts a stock on the right side of the month's median, averaged over months."
    caption += " A coin scores 50."
    if rates["model"].is_in(VOTES).any():
        caption += " Judge a vote by this: its forecast holds only its verdict, so its deciles are two halves."
    yield Table(
        "Hit rates",
        [
            names("Model", rates["model"]),
            scores("Hit rate, %", rates["hit_rate"]),
            numbers("Standard error", rates["standard_error"]),
        ],
        caption,
    )


def _distillation(years: pl.DataFrame) -> Iterator[Block]:
    speed = years["teacher_seconds"] / years["student_seconds"]
    yield Table(
        f"distil against its teacher, {years['teacher'][0]}",
        [
            names("Test year", years["test_year"]),
            numbers("Correlation", years["correlation"], 3),
            numbers("Within the month", years["within_month"], 3),
            numbers("Size, kB", years["student_bytes"] / 1000, 0),
            numbers("Teacher's, kB", years["teacher_bytes"] / 1000, 0),
            numbers("Times faster", speed, 1),
        ],
        "Correlations are between the two models' forecasts for the test year. The speed is a rough timing, taken "
        "on the last validation year when distil was fitted.",
    )
