"""What a fund could have earned with the forecasts: the strategies, their risk, and how much money they can hold."""

import math
from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Column, Figure, Heading, Paragraph, Sentences, Subplot, Table
from premia_report.charts.growth import running_totals
from premia_report.charts.style import BLUE, GREY, ORANGE
from premia_report.columns import names, numbers, scores
from premia_report.formatting import counted, decimal, listed
from premia_report.study.content import ReportContent
from premia_schemas.portfolio_settings import PortfolioSettings
from premia_schemas.records import StrategyRecord
from premia_schemas.result_tables import TABLES

_PERCENT_A_YEAR = 100 * math.sqrt(12)
_FACTORS_SHOWN = 10
_WEIGHTS = {"equal": "equal", "value": "value", "capped": "capped value"}
_LUMPED = {
    "industry": "industries, together",
    "country": "countries, together",
    "specific": "stocks' own",
    "forecast": "the forecast itself",
}
_Tables = dict[str, pl.DataFrame]


def strategies(study: ReportContent) -> Iterator[Block]:
    if not study.has(StrategyRecord):
        return
    record = study.record(StrategyRecord)
    if record.why_no_tables or study.tables["strategy_summary"].is_empty():
        yield Paragraph(f"No strategy was traded. {record.why_no_tables or 'No test month has returns yet.'}")
        return
    yield Paragraph(
        f"These portfolios trade the forecasts of {listed(record.models)}, with costs. Whatever they estimate comes "
        "from earlier months only. They are backtests, not investment advice."
    )
    yield Sentences("caveats", [*study.panel.caveats, *record.caveats])
    shown = ("strategy_summary", "strategy_returns", "strategy_years", "risk_calibration", "attribution", "capacity")
    for model in record.models:
        tables = {name: study.tables[name].filter(model=model) for name in shown if name in study.tables}
        of = f" of {model}" if len(record.models) > 1 else ""
        yield Heading(f"Returns{of}", is_open=model == record.models[0])
        yield _summary(tables["strategy_summary"], of)
        yield _growth(tables["strategy_returns"], of)
        yield _years(tables["strategy_years"], of)
        yield Heading(f"Risk{of}", "forecast against realised, and its sources")
        yield from _risk(tables, record, of)
        yield Heading(f"Capacity{of}", "how much money the strategies could hold")
        yield _capacity(tables, of)
    yield Heading("Rules and costs", "what each strategy does, and what it is charged")
    rules = Column("Its rule", [_rule(name, record.settings) for name in record.settings.strategies], "text")
    yield Table("The strategies", [names("Strategy", record.settings.strategies), rules])
    yield Paragraph(" ".join(record.costs))


def strategy_findings(study: ReportContent) -> Iterator[str]:
    if "strategy_summary" not in study.tables:
        return
    rows = study.tables["strategy_summary"].drop_nulls("net_sharpe")
    weights = _WEIGHTS[study.record(StrategyRecord).settings.weighting]
    for row in rows.filter(strategy="optimal").head(1).to_dicts():
        plain = rows.filter(model=row["model"], strategy="deciles")["net_sharpe"]
        beside = f" At the same costs, its deciles at {weights} weights have {decimal(plain[0])}." if len(plain) else ""
        yield (
            f"With risk, trading costs and borrowing fees inside an optimiser, the forecasts of {row['model']} have a "
            f"Sharpe ratio of {decimal(row['net_sharpe'])} after costs (t {decimal(row['net_t'])}).{beside}"
        )
    for row in rows.filter(strategy="long_only").drop_nulls("information_ratio").head(1).to_dicts():
        yield (
            "With no short sales, the information ratio over the benchmark is "
            f"{decimal(row['information_ratio'])} after costs."
        )


def _rule(strategy: str, settings: PortfolioSettings) -> str:
    neutral = f" It is neutral to {listed(settings.neutral)}." if settings.neutral else ""
    return {
        "deciles": f"Buys the top tenth and sells the bottom tenth short, at {_WEIGHTS[settings.weighting]} weights.",
        "banded": f"Enters the top or bottom tenth, and stays until a stock leaves that {settings.band:.0%}.",
        "optimal": "Long and short in equal amounts, weighing return against risk and costs, at a volatility of "
        f"{100 * settings.target_volatility:g}% a year.{neutral}",
        "long_only": "Fully invested with no short sale, and optimised at a tracking error of "
        f"{100 * settings.tracking_error:g}% a year around its benchmark.{neutral}",
    }[strategy]


def _summary(rows: pl.DataFrame, of: str) -> Table:
    columns = [
        names("Strategy", rows["strategy"]),
        numbers("Gross Sharpe", rows["sharpe"]),
        scores("Net Sharpe", rows["net_sharpe"]),
        numbers("Net t", rows["net_t"]),
        numbers("Net mean (%)", 1200 * rows["net_mean"], 1),
        numbers("Volatility (%)", _PERCENT_A_YEAR * rows["volatility"], 1),
        numbers("Max drawdown (%)", 100 * rows["max_drawdown"], 1),
        numbers("Turnover (%)", 100 * rows["turnover"], 0),
        numbers("Leverage", rows["leverage"], 1),
        numbers("Largest position (%)", 100 * rows["largest_position"], 1),
    ]
    caption = f"Over {counted(rows['months'][0], 'month')}. Means and volatilities are yearly; turnover is monthly."
    for ratio in rows["information_ratio"].drop_nulls():
        caption += (
            f" long_only earns the market's return too; over its benchmark, its information ratio is {decimal(ratio)}."
        )
    return Table(f"The strategies{of}, before and after costs", columns, caption)


def _growth(rows: pl.DataFrame, of: str) -> Figure:
    lines = rows.select("month", name="strategy", value=100 * pl.col("net"))
    long_only, hedged = rows.filter(strategy="long_only"), lines.remove(name="long_only")
    panels = []
    if len(hedged):
        # At one volatility, the higher line is the higher Sharpe ratio.
        spread = pl.col("value").std().over("name")
        scaled = hedged.with_columns(pl.when(spread > 0).then(pl.col("value") / spread * 10 / 12**0.5).otherwise(0))
        colours = {"optimal": BLUE, "deciles": ORANGE, "banded": GREY}
        picked = {name: colour for name, colour in colours.items() if name in hedged["name"]}
        panels.append(Subplot(running_totals(scaled, picked, "Sum (%)"), "Long-short, at 10% volatility"))
    if len(long_only):
        benchmark = long_only.select("month", name=pl.lit("its benchmark"), value=100 * pl.col("benchmark"))
        both = pl.concat([lines.filter(name="long_only"), benchmark])
        chart = running_totals(both, {"long_only": BLUE, "its benchmark": GREY}, "Sum (%)")
        panels.append(Subplot(chart, "Long only"))
    caption = "Monthly returns added up, not compounded. Long-short returns are rescaled, with hindsight, to compare."
    return Figure(f"Cumulative return{of} after costs (%)", panels, caption)


def _years(rows: pl.DataFrame, of: str) -> Table:
    parts = rows.partition_by("strategy", maintain_order=True)
    columns = [names("Year", parts[0]["year"]), numbers("Months", parts[0]["months"], 0)]
    columns += [numbers(part["strategy"][0], 100 * part["net"], 1) for part in parts]
    columns += [numbers("Its benchmark", 100 * part["benchmark"], 1) for part in parts if part["benchmark"].count()]
    return Table(f"Excess return{of} by year, after costs (%)", columns, for_reference=len(parts[0]) > 15)


def _risk(tables: _Tables, record: StrategyRecord, of: str) -> Iterator[Block]:
    rows, returns = tables["risk_calibration"], "monthly and daily" if record.months_with_days else "monthly"
    yield Paragraph(f"A factor model forecasts each month's risk from earlier {returns} returns.")
    if len(rows):
        columns = [
            names("Strategy", rows["strategy"]),
            numbers("Forecast (%)", _PERCENT_A_YEAR * rows["forecast_volatility"], 1),
            numbers("Realised (%)", _PERCENT_A_YEAR * rows["realised_volatility"], 1),
            numbers("Ratio", rows["ratio"]),
            numbers("Bias", rows["bias"]),
        ]
        caption = (
            "Bias is the standard deviation of each month's return over its forecast volatility. With a true model "
            f"and normal returns it would be 1 ± {decimal(rows['margin'][0])}, 19 times in 20."
        )
        yield Table(f"Yearly volatility{of}: forecast and realised", columns, caption)
    attributed = tables["attribution"].drop_nulls("risk_share")
    parts = {name: part for (name,), part in attributed.group_by("strategy", maintain_order=True)}
    for strategy in [name for name in parts if name in ("optimal", "long_only")] or list(parts)[:1]:
        yield _attribution(parts[strategy], f"{strategy}{of}")


def _attribution(rows: pl.DataFrame, whose: str) -> Table:
    is_minor = (pl.col("kind") == "style") & (
        pl.col("risk_share").abs().rank("ordinal", descending=True).over("kind") > _FACTORS_SHOWN
    )
    name = (
        pl.when(is_minor)
        .then(pl.lit("other features"))
        .otherwise(pl.col("kind").replace_strict(_LUMPED, default=pl.col("factor")))
    )
    lumped = (
        rows.group_by(name.alias("name"), maintain_order=True)
        .agg(pl.col("mean", "risk_share").sum(), exposure=pl.when(pl.len() == 1).then(pl.col("exposure").first()))
        .sort("risk_share", descending=True, maintain_order=True)
    )
    columns = [
        names("Factor", lumped["name"]),
        numbers("Exposure", lumped["exposure"]),
        numbers("Risk (%)", 100 * lumped["risk_share"], 1),
        numbers("Return (%)", 1200 * lumped["mean"], 1),
    ]
    caption = "Shares of forecast variance, and yearly return before costs, over any benchmark's."
    return Table(f"Sources of risk and return: {whose}", columns, caption, half_width=True)


def _capacity(tables: _Tables, of: str) -> Block:
    if "capacity" not in tables:
        return Paragraph(f"How much money the strategies could hold is unknown. That needs {TABLES['capacity'].needs}.")
    parts = tables["capacity"].partition_by("strategy", maintain_order=True)
    columns = [numbers("Capital", parts[0]["capital"], 0)]
    columns += [numbers(part["strategy"][0], part["net_sharpe"]) for part in parts]
    for part in (part for part in parts if part["strategy"][0] == "optimal"):
        columns.append(numbers("optimal's volatility (%)", _PERCENT_A_YEAR * part["volatility"], 1))
    caption = (
        "Capital is in the currency of the traded values, and the same in every year. optimal is solved afresh for "
        "each size. Trading 1% of a stock's daily value is taken to cost 0.1%, which is a rule of thumb."
    )
    return Table(f"Net Sharpe ratio{of} against capital", columns, caption)
