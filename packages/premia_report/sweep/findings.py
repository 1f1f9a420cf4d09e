"""What a sweep's tables say, in sentences."""

from collections.abc import Iterator, Mapping

import polars as pl

from premia_report.blocks import KeyFigure, Verdict
from premia_report.formatting import SIGNIFICANT_T, chance, counted, decimal, percent, span
from premia_schemas.result_tables.sweep import SWEEP


def choice_columns(sweep: pl.DataFrame) -> list[str]:
    """The columns that tell a sweep's rows apart."""
    varied = [name for name in sweep.columns if name not in (*SWEEP.columns, "models")]
    return [*varied, *(name for name in ("model", "strategy") if sweep[name].n_unique() > 1)] or ["model"]


def as_words(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).fill_null("none")


def _clear_and_profitable(designs: pl.DataFrame) -> tuple[int, int]:
    """How many designs have a significant return before costs, and how many make money after them."""
    return int((designs["t"] > SIGNIFICANT_T).sum()), int((designs["net_sharpe"] > 0).sum())


def sweep_verdict(tables: Mapping[str, pl.DataFrame]) -> Verdict:
    if (designs := tables["sweep"].drop_nulls("sharpe")).is_empty():
        return Verdict("No design has a Sharpe ratio.")
    spread = tables["non_standard_errors"].filter(figure="sharpe").row(-1, named=True)
    (clear, profitable), total = _clear_and_profitable(designs), len(designs)
    who = "Every design" if clear == total else f"{clear:,} of the {total:,} designs" if clear else "No design"
    ends, error = span(spread["lowest"], spread["highest"]), decimal(spread["standard_error"])
    figures = [
        KeyFigure("Median Sharpe ratio", decimal(spread["median"]), f"from {ends}"),
        KeyFigure("Non-standard error", decimal(spread["non_standard_error"]), f"the standard error is {error}"),
        KeyFigure("Make money after costs", f"{profitable:,} of {total:,}", "designs"),
    ]
    grounds = (
        f"Significant means that the Newey-West t of the mean return is above {SIGNIFICANT_T}. The intervals below are "
        "of the Sharpe ratio, and can be narrower or wider."
    )
    return Verdict(f"{who} earned a significant return before costs.", grounds, figures)


def sweep_findings(tables: Mapping[str, pl.DataFrame], trials: int) -> Iterator[str]:
    designs = tables["sweep"].drop_nulls("sharpe")
    if designs.is_empty():
        yield "No design has a Sharpe ratio: their forecasts are flat, or there are too few months or stocks."
        return
    spread = tables["non_standard_errors"].filter(figure="sharpe").row(-1, named=True)
    if spread["non_standard_error"] is None:
        yield f"Every design gives the same portfolio, with a Sharpe ratio of {decimal(spread['median'])}."
    else:
        yield (
            f"Over {counted(spread['designs'], 'distinct result')}, the Sharpe ratio before costs runs from "
            f"{span(spread['lowest'], spread['highest'])}, with a median of {decimal(spread['median'])}."
        )
        yield (
            f"Their standard deviation, the non-standard error, is {decimal(spread['non_standard_error'])}. One "
            f"design's standard error, from the luck of the sample, is {decimal(spread['standard_error'])}."
        )
    clear, profitable = (percent(count / len(designs)) for count in _clear_and_profitable(designs))
    yield f"Of the designs, {clear} have a t above {SIGNIFICANT_T}, and {profitable} make money after costs."
    yield from _weightiest_choice(tables["choices"])
    best = designs.sort("sharpe", descending=True, maintain_order=True).head(1)
    chosen = ", ".join(f"{name}={best.select(as_words(name)).item()}" for name in choice_columns(designs))
    yield (
        f"The best is {chosen}. This study has tried {counted(trials, 'distinct design')}, and the chance that this "
        f"one is better than the best of them by luck is {chance(best['deflated_probability'].item())}."
    )


def _weightiest_choice(choices: pl.DataFrame) -> Iterator[str]:
    # A cost changes nothing before costs.
    for figure, words in (("sharpe", "Sharpe ratio"), ("net_sharpe", "net Sharpe ratio")):
        keys = [rows.sort(figure) for _, rows in choices.drop_nulls(figure).group_by("key", maintain_order=True)]
        widest = max(keys, key=lambda rows: rows[figure][-1] - rows[figure][0], default=None)
        if widest is not None and widest[figure][-1] - widest[figure][0] >= 0.005:
            low, high = (f"{decimal(widest[figure][end])} with {widest['value'][end]}" for end in (0, -1))
            yield f"{widest['key'][0]} matters most: the mean {words} is {low}, and {high}."
            return
