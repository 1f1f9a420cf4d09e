"""Which differences between the models are more than chance, once it is allowed that many were compared."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Column, Heading, Sentences, Table
from premia_report.columns import names, numbers, p_values
from premia_report.formatting import UNDEFINED, chance, counted, decimal, listed
from premia_report.study.content import ReportContent
from premia_report.study.sections.diebold_mariano import both_ways, diebold_mariano
from premia_report.study.sections.portfolios.findings import highest_sharpe
from premia_schemas.result_tables import CONSTANT_MODEL


def comparisons(study: ReportContent) -> Iterator[Block]:
    # Results that an earlier release stored have none of these tables.
    models = study.tables.get("confidence_set", pl.DataFrame())
    deflated = study.tables.get("deflated_sharpe", pl.DataFrame())
    if not study.is_short:
        kept, luck = _kept(models) if len(models) > 1 else (), _deflated(deflated) if len(deflated) else ()
        yield Sentences("findings", [*kept, *_against_the_constant(study), *luck])
    elif study.months:
        months = counted(study.months, "test month")
        yield Sentences(
            "caveats", [f"These tests rest on {months}. That is too few to trust their stars and p-values."]
        )
    yield from diebold_mariano(study)
    if len(models) > 1:
        yield Heading("Which may be the most accurate", "the confidence set, Clark-West and Romano-Wolf")
        yield from _accuracy(study, models)
    if len(deflated):
        yield Heading("Sharpe ratios against luck", "deflated for the number of designs tried")
        yield _deflated_table(deflated)
        if len(pairs := study.tables["sharpe_differences"]):
            yield _sharpe_differences(pairs)


def rival_findings(study: ReportContent) -> Iterator[str]:
    lead, best = study.lead, study.most_accurate
    rivals = both_ways(study.tables["dm"]).filter(pl.col("model_a") != CONSTANT_MODEL, model_b=lead)
    if rivals.is_empty():
        return
    r2 = dict(study.r2.filter(group="all").select("model", "r2").rows())
    if decimal(r2[best]) == decimal(r2[lead]):
        said = [f"No other model has a higher R² than {lead}."]
    else:
        said = [
            f"With hindsight, {best} has the highest R²: {decimal(r2[best])}%, against {decimal(r2[lead])}% for {lead}."
        ]
    if not study.is_short:
        said += [f"{clause} than {lead}." for clause in _significantly(rivals, "model_a", ("less", "more"))]
        if level := rivals.filter(~pl.col("significant"))["model_a"].to_list():
            said.append(f"In accuracy, {lead} cannot be told from {listed(level)}.")
    yield " ".join(said)
    yield from highest_sharpe(study)


def _against_the_constant(study: ReportContent) -> Iterator[str]:
    tests = both_ways(study.tables["dm"]).filter(model_a=CONSTANT_MODEL)
    return (f"{clause} than the constant." for clause in _significantly(tests, "model_b", ("more", "less")))


def _significantly(tests: pl.DataFrame, column: str, words: tuple[str, str]) -> Iterator[str]:
    """`words` are for the models in `column` with a positive statistic, and with a negative one."""
    for word, sign in zip(words, (1, -1), strict=True):
        if models := tests.filter("significant", sign * pl.col("statistic") > 0)[column].to_list():
            yield f"{listed(models)} {'are' if models[1:] else 'is'} significantly {word} accurate"


def _kept(models: pl.DataFrame) -> Iterator[str]:
    kept = models.filter("kept")["model"].to_list()
    if not models["p"].count():
        yield "There are too few months to tell which models may be the most accurate."
    elif len(kept) == len(models):
        yield "No model can be ruled out as the most accurate: the 95% confidence set holds them all."
    else:
        yield f"With 95% confidence, the most accurate model is {'among ' if kept[1:] else ''}{listed(kept)}."


def _deflated(deflated: pl.DataFrame) -> Iterator[str]:
    weighting = "value" if "value" in deflated["weighting"] else deflated["weighting"][0]
    best = deflated.filter(weighting=weighting).sort("sharpe", maintain_order=True).row(-1, named=True)
    yield (
        f"The highest {weighting}-weighted Sharpe ratio is {best['model']}'s, {decimal(best['sharpe'])}. With "
        f"{counted(best['trials'], 'design')} tried, luck alone would give the best about "
        f"{decimal(best['best_by_luck'])}. The chance that its true ratio is above that is "
        f"{chance(best['probability'])}."
    )


def _accuracy(study: ReportContent, models: pl.DataFrame) -> Iterator[Block]:
    nested = study.tables["clark_west"].rename({"p": "nested_p"})
    models = models.join(nested, "model", "left", maintain_order="left")
    answers = [UNDEFINED if p is None else "yes" if kept else "no" for p, kept in models["p", "kept"].rows()]
    yield Table(
        "Model confidence set, and Clark-West tests",
        [
            names("Model", models["model"]),
            names("In the set", answers),
            p_values("Its p", models["p"]),
            numbers("Clark-West t", models["statistic"]),
            p_values("One-sided p", models["nested_p"]),
        ],
        "The set holds the most accurate model with 95% confidence. Clark and West's test asks whether a model "
        "knows anything that the constant does not, which it can even when its errors are larger.",
    )
    pairs = study.tables["dm"].join(
        study.tables["romano_wolf"].rename({"p": "joint"}), ["model_a", "model_b"], maintain_order="left"
    )
    yield Table(
        "Romano-Wolf p-values of every pair",
        [
            names("First", pairs["model_a"]),
            names("Second", pairs["model_b"]),
            numbers("Diebold-Mariano", pairs["statistic"]),
            p_values("Holm", pairs["p_holm"]),
            p_values("Romano-Wolf", pairs["joint"]),
        ],
        "Positive favours the second. Romano and Wolf's adjustment allows for the pairs' moving together, and here "
        "for a short sample.",
        for_reference=True,
    )


def _deflated_table(deflated: pl.DataFrame) -> Table:
    return Table(
        "Deflated Sharpe ratios",
        [
            names("Model", deflated["model"]),
            names("Weights", deflated["weighting"]),
            numbers("Sharpe ratio", deflated["sharpe"]),
            numbers("Designs tried", deflated["trials"], 0),
            numbers("Best by luck", deflated["best_by_luck"]),
            Column("Chance it is above", list(map(chance, deflated["probability"])), "number"),
        ],
        "Long-short portfolios of all stocks, before costs. The designs are these models, and those of a stored "
        "study's earlier runs and sweeps when this page was written.",
    )


def _sharpe_differences(pairs: pl.DataFrame) -> Table:
    return Table(
        "Differences of Sharpe ratios",
        [
            names("Weights", pairs["weighting"]),
            names("First", pairs["model_a"]),
            names("Second", pairs["model_b"]),
            numbers("Difference", pairs["sharpe_b"] - pairs["sharpe_a"]),
            numbers("t", pairs["t"]),
            p_values("p", pairs["p"]),
            p_values("Romano-Wolf", pairs["p_romano_wolf"]),
        ],
        "The second's less the first's, by Ledoit and Wolf's test.",
        for_reference=True,
    )
