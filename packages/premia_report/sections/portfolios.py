"""What each model's deciles earned before costs."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Figure, Heading, Panel, Paragraph, Sentences, Table
from premia_report.charts.bars import axis_limits, bars, cut_note
from premia_report.charts.growth import running_totals
from premia_report.charts.heat_map import heat_map
from premia_report.columns import names, numbers, scores
from premia_report.content import ReportContent
from premia_report.sections.portfolio_checks import alphas, costs, robustness
from premia_report.strategies import by_weighting, cost_text
from premia_report.wording import counted, decimals, listed
from premia_schemas.result_tables import CONSTANT_MODEL

MEAN_TITLE = "Mean (%)"
ROUNDING = 1e-9


def portfolios(study: ReportContent) -> Iterator[Block]:
    if "portfolio_summary" not in study.tables:
        return
    summaries = by_weighting(study, "portfolio_summary", universe="all", scenario="base")
    if not summaries:
        yield Paragraph(
            f"Portfolios need a model other than {CONSTANT_MODEL}, and a test month with returns and at least "
            "ten stocks. This study has none."
        )
        return
    yield Paragraph(
        "Each month the stocks are sorted into ten groups by a model's forecasts. The long-short portfolio buys "
        "the top tenth and sells the bottom tenth short. Tied stocks are shared among the groups, so a constant "
        "forecast holds nothing and has no Sharpe ratio. Returns are monthly, and Sharpe ratios are annualised."
    )
    yield Sentences("caveats", [*study.data_caveats, *_caveats(study), *_idle_months(study)])
    yield from _long_short(summaries)
    yield _growth(study)
    yield from _deciles(study)
    yield from costs(study, summaries)
    yield from robustness(study)
    yield from alphas(study)


def _caveats(study: ReportContent) -> Iterator[str]:
    counts = study.facts["portfolios"]["counts"]
    if study.horizon_name == "annual":
        yield (
            "The forecasts are of 12-month returns, but these portfolios are sorted afresh on them every month and "
            "held for one. Holding for a year would trade less, and is not shown."
        )
    if counts["rows_without_cap"] == counts["rows"]:
        yield (
            "The data gives no market caps, so there are no value weights and microcaps cannot be left out. "
            "Equal weights lean on small stocks, which cost the most to trade."
        )
    elif counts["rows_without_cap"]:
        yield (
            f"Stock-months with no market cap: {counts['rows_without_cap']:,} of {counts['rows']:,}. They have no "
            "value weight, and are left out along with the microcaps."
        )
    if months := counts.get("months_too_small"):
        yield f"Left out, having fewer than ten stocks: {counted(months, 'month')}."
    if months := counts.get("months_without_returns"):
        yield f"Left out, having no returns: {counted(months, 'month')}."


def _idle_months(study: ReportContent) -> Iterator[str]:
    # Deciles with the same mean forecast hold the same stocks.
    is_idle = (pl.col("forecast").max() - pl.col("forecast").min()) <= ROUNDING * pl.col("forecast").abs().max()
    deciles = study.tables["portfolios"].filter(pl.col("model") != CONSTANT_MODEL, weighting="equal", universe="all")
    idle = deciles.group_by("model", "month", maintain_order=True).agg(idle=is_idle).filter("idle")
    if counts := idle.group_by("model", maintain_order=True).len().rows():
        models = listed([f"{model} ({counted(months, 'month')})" for model, months in counts])
        yield f"A model that gave every stock the same forecast held nothing, and earned zero: {models}."


def _long_short(summaries: dict[str, pl.DataFrame]) -> Iterator[Block]:
    every = pl.concat(summaries.values())["sharpe"]
    panels = [
        Panel(bars(part.select(name="model", value="sharpe"), "Sharpe ratio", axis_limits(every)), weighting)
        for weighting, part in summaries.items()
    ]
    caption = "Value weights are market caps at the end of the month before." if len(panels) > 1 else ""
    yield Figure("Sharpe ratio of the long-short portfolio, before costs", panels, caption + cut_note(every))
    for weighting, part in summaries.items():
        yield Table(
            f"{weighting} long-short portfolios, before costs",
            [
                names("Model", part["model"]),
                scores(MEAN_TITLE, 100 * part["mean"]),
                numbers("t", part["t"]),
                numbers("Volatility (%)", 100 * part["volatility"]),
                scores("Sharpe", part["sharpe"]),
                numbers("Worst month (%)", 100 * part["worst_month"], 1),
                numbers("Max drawdown (%)", 100 * part["max_drawdown"], 1),
            ],
            f"Over {counted(max(part['months']), 'month')}. Each t is Newey-West's, with no allowance for how many "
            "models were tried.",
        )


def _growth(study: ReportContent) -> Figure:
    best, panels = study.best_model or "", []
    picked = [f"{best}, before costs", f"{best}, after costs"]
    for weighting, part in by_weighting(study, "long_short", universe="all", scenario="base").items():
        own = part.filter(model=best)
        lines = [
            part.filter(pl.col("model") != best).select("month", name="model", value=100 * pl.col("spread")),
            own.select("month", name=pl.lit(picked[0]), value=100 * pl.col("spread")),
            own.select("month", name=pl.lit(picked[1]), value=100 * pl.col("net_spread")),
        ]
        panels.append(Panel(running_totals(pl.concat(lines), picked if best else [], "Sum (%)"), weighting))
    caption = f"Monthly returns added up, not compounded. Costs are {cost_text(study)} of every amount traded."
    if best and len(study.models) > 2:
        caption += f" {best} has the highest R²; the other models are grey, before costs."
    return Figure("Cumulative long-short return (%)", panels, caption)


def _deciles(study: ReportContent) -> Iterator[Block]:
    parts = by_weighting(study, "decile_summary", universe="all")
    # The market's own return is in every decile, and would colour them all alike.
    lead = 100 * (pl.col("mean") - pl.col("mean").mean().over("model"))
    cells = {
        weighting: part.select(row="model", column=pl.col("decile").cast(pl.String), value=lead)
        for weighting, part in parts.items()
    }
    limit = pl.concat(cells.values())["value"].abs().quantile(0.95, "higher") or 1
    panels = []
    for weighting, own in cells.items():
        labelled = own.with_columns(label=pl.Series(decimals(own["value"], 1)))
        models, deciles = own["row"].unique(maintain_order=True).to_list(), [str(d) for d in range(1, 11)]
        titles = ("Model", "Decile", "Over the deciles' average (%)")
        chart = heat_map(labelled, models, deciles, titles=titles, limit=limit, every_column_named=True)
        panels.append(Panel(chart, weighting))
    yield Heading("Decile by decile")
    yield Figure(
        "Mean return of each decile, less the average of the ten (%)",
        panels,
        "Decile 10 has the highest forecasts. A model that ranks well runs from orange to blue.",
    )
    for weighting, part in parts.items():
        if len(own := part.filter(model=study.best_model or "")):
            columns = [
                names("Decile", own["decile"]),
                numbers("Forecast (%)", 100 * own["forecast"]),
                numbers(MEAN_TITLE, 100 * own["mean"]),
                numbers("Volatility (%)", 100 * own["volatility"]),
                numbers("Sharpe", own["sharpe"]),
            ]
            caption = "The forecast is of 12 months' return." if study.horizon_name == "annual" else ""
            yield Table(f"{weighting} deciles of {study.best_model}", columns, caption, half_width=True)
