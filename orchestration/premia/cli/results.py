"""Commands that show a study's results."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from premia.cli.terminal import Folder, print_lines, print_notes, print_table

if TYPE_CHECKING:
    import polars as pl

    from premia_study.ranking import MonthForecast

_BAR_WIDTH = 14
_FIGURE_TITLES = {
    "expected_return": "Expected return for the month, before costs and over any benchmark's",
    "volatility": "Volatility for the month",
    "tracking_error": "Tracking error for the month",
    "cost": "Cost of the trades, and of the month's borrowing",
    "turnover": "Turnover",
    "leverage": "Long and short together",
    "largest_position": "Largest position",
}


def forecast(
    folder: Folder,
    model: Annotated[str | None, typer.Option(metavar="M", help="By default, chosen on the validation years.")] = None,
    month: Annotated[str | None, typer.Option(metavar="YYYY-MM", help="By default, the newest.")] = None,
    stock: Annotated[
        list[str] | None, typer.Option(metavar="S", help="Show this stock's rank and drivers. It may be repeated.")
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many stocks to show at each end.")] = 10,
    drivers: Annotated[int, typer.Option(metavar="N", min=0, help="How many to name for each stock.")] = 3,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Every stock, as .csv, .xlsx and so on.")] = None,
) -> None:
    """Rank the stocks for the newest month, fitting only what that needs."""
    from premia.stored import table_path
    from premia.study import Study
    from premia_report.export import write_table

    study = Study(folder)
    target = table_path(study.folder, out) if out else None
    made = study.forecast(model and model.strip().lower(), month, drivers=drivers)
    span = f"{made.month:%B %Y}" if made.horizon == 1 else f"the {made.horizon} months from {made.month:%B %Y}"
    title, stocks = f"Forecast returns for {span}", len(made.table)
    if stock:
        _print_stocks(made, stock, span)
    elif (made.table["rank"] == 1).all():
        each = made.table.select("forecast").head(1) * 100
        print_table(f"{title}, in percent: the same for all {stocks:,} stocks", each, made.simulated)
    elif stocks <= 2 * top:
        print_table(f"{title}, in percent", _readable(made.table), made.simulated)
    else:
        for end, rows in (("highest", made.table.head(top)), ("lowest", made.table.tail(top))):
            print_table(f"{title}, in percent: the {top} {end} of {stocks:,}", _readable(rows), made.simulated)
    print_lines(made.sources)
    print_notes(made.notes)
    if target:
        write_table(made.table, target, title, made.simulated)
    typer.echo(f"Every stock: {target}" if target else "For every stock, add --out FILE.")


def _print_stocks(made: "MonthForecast", asked: list[str], span: str) -> None:
    import polars as pl

    from premia_schemas.errors import SettingsError
    from premia_sources.cells.codes import match_stocks
    from premia_study.ranking import describe_place

    stocks, label = match_stocks(pl.Series(asked), made.table["stock"]), " (simulated data)" if made.simulated else ""
    if stocks.has_nulls():
        unknown, examples = asked[stocks.index_of(None) or 0], ", ".join(made.table["stock"].head(3))
        raise SettingsError(f"No stock {unknown!r} is ranked for {made.month:%Y-%m}. The first are {examples}.")
    for stock in stocks:
        forecast = f"{100 * made.table.filter(stock=stock)['forecast'].item():.3f}% for {span}{label}"
        print_lines({"Stock": stock, "Forecast return": forecast, "Rank": describe_place(made.table, stock)})
        if len(drivers := made.drivers.filter(stock=stock)):
            shown = drivers.select(
                "driver", "meaning", pl.col("percentile").cast(int), adds=100 * pl.col("contribution")
            )
            print_table("Its main drivers: its percentile on each, and what that adds in percent", shown)


def _readable(rows: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    shown = rows.select("rank", "stock", pl.col("forecast") * 100, "decile")
    if drivers := rows.select(pl.selectors.starts_with("driver_", "contribution_")).rows():
        pairs = (zip(row[::2], row[1::2], strict=True) for row in drivers)
        named = [", ".join(f"{name} {100 * size:+.2f}" for name, size in row if name) for row in pairs]
        shown = shown.with_columns(pl.Series("main drivers", named)) if any(named) else shown
    return shown


def trade(
    folder: Folder,
    holdings: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Each stock now held, with its weight or value. By default, cash."),
    ] = None,
    capital: Annotated[float | None, typer.Option(metavar="N", help="The fund's size, for price impact.")] = None,
    strategy: Annotated[str, typer.Option(metavar="S", help="optimal, long_only, banded or deciles.")] = "optimal",
    model: Annotated[str | None, typer.Option(metavar="M", help="By default, the one that the study trades.")] = None,
    month: Annotated[str | None, typer.Option(metavar="YYYY-MM", help="By default, the newest.")] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many trades to show.")] = 10,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Every stock, as .csv, .xlsx and so on.")] = None,
) -> None:
    """Give next month's weights, and the trades from the holdings that you have."""
    import polars as pl

    from premia.stored import table_path
    from premia.study import Study
    from premia_report.export import write_table

    study = Study(folder)
    target = table_path(study.folder, out) if out else None
    made = study.trade(holdings, capital=capital, strategy=strategy, model=model and model.strip().lower(), month=month)
    trades = made.table.filter(pl.col("trade") != 0)
    shown = trades.head(top).with_columns(pl.col("held", "weight", "trade", "expected_return", "cost") * 100)
    shown = shown.with_columns(pl.selectors.by_name("trade_value", require_all=False).round().cast(pl.Int64))
    print_table(f"{made.title}. {len(shown)} of {len(trades):,}, in percent of capital", shown, made.simulated)
    print_lines({_FIGURE_TITLES[name]: f"{value:.2%}" for name, value in made.figures.items()})
    print_notes(made.notes)
    if target:
        write_table(made.table, target, made.title, made.simulated)
    typer.echo(f"Every stock: {target}" if target else "For every stock, add --out FILE.")


def explain(
    folder: Folder,
    model: Annotated[str, typer.Option(metavar="M", help="One of the study's models.")],
    stock: Annotated[str, typer.Option(metavar="S", help="Its permno or ticker.")],
    month: Annotated[str, typer.Option(metavar="YYYY-MM", help="A month of a test year.")],
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many characteristics to name.")] = 10,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The waterfall, as .svg, .pdf or .png.")] = None,
) -> None:
    """Show what drove one stock's forecast in one month."""
    from premia.folder.workspace import Workspace
    from premia.reading import results_with
    from premia_explain.summaries import largest
    from premia_report.export import PICTURE_EXTENSIONS, check_file, write_waterfall
    from premia_study.explanations import waterfall_steps
    from premia_study.periods import as_month
    from premia_study.ranking import place_in_month
    from premia_study.system import absolute

    if out:
        check_file(absolute(out), PICTURE_EXTENSIONS)
    results = results_with(Workspace(absolute(folder)), model, as_month(month).year)
    explained, simulated = results.explain_month(model, stock, month), results.panel.record.simulated
    (drivers,), (stock, day, earned, forecast) = explained.drivers(), explained.rows.row(0)
    steps = waterfall_steps(drivers, largest(drivers, top), results.panel)
    title = f"{model.strip().lower()}'s forecast for {stock} in {day:%B %Y}"
    print_table(f"{title}, in percent", _waterfall_rows(steps, forecast), simulated)
    rank = place_in_month(results.fit(model, day.year), day, stock)
    print_lines({"Rank": rank, "Excess return earned": "not known" if earned is None else f"{100 * earned:.3f}%"})
    if out:
        write_waterfall(steps, title, simulated, absolute(out))
    typer.echo(f"Waterfall: {absolute(out)}" if out else "For the waterfall as a picture, add --out FILE.")


def _waterfall_rows(steps: "pl.DataFrame", forecast: float) -> "pl.DataFrame":
    import polars as pl

    edges: list[float] = [*steps["start"], *steps["end"]]
    low, span = min(edges), max(edges) - min(edges) or 1

    def bar(start: float, end: float) -> str:
        left, right = sorted(round(_BAR_WIDTH * (edge - low) / span) for edge in (start, end))
        return " " * left + (("+" if end > start else "-") * (right - left) or "|")

    def total(name: str, at: float) -> pl.DataFrame:
        return pl.DataFrame({"name": name, "start": at, "end": at})

    first, last = total("Base", steps["start"][0]), total("Forecast", 100 * forecast)
    rows = pl.concat([first, steps, last], how="diagonal")
    bars = pl.Series(list(map(bar, rows["start"], rows["end"])))
    return rows.select("name", "value", adds="contribution", total="end", waterfall=bars, meaning="meaning")


def export(
    folder: Folder,
    table: Annotated[
        str,
        typer.Argument(metavar="TABLE", help="r2, dm, forecasts, fits...; or report, for all its tables and figures."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A .csv, .tsv, .parquet, .xlsx or .tex file; for report, a folder."),
    ] = None,
    figures: Annotated[Literal["pdf", "svg"], typer.Option(help="The format of the report's figures.")] = "pdf",
) -> None:
    """Write a table to the screen or a file, or the report's tables and figures for a paper."""
    from premia.study import Study
    from premia_report.export import write_delimited

    study = Study(folder)
    if table == "report":
        *parts, document = study.export_report(out or study.folder / "paper", figures)
        tables = sum(part.suffix == ".tex" for part in parts)
        typer.echo(f"Wrote {tables} tables and {len(parts) - tables} figures, gathered in {document}")
    elif out:
        study.export(table, out)
    else:
        write_delimited(study.table(table), sys.stdout.buffer)
        sys.stdout.flush()
    if study.simulated:
        typer.echo(f"This {'report' if table == 'report' else 'table'} comes from simulated data.", err=True)


def features(folder: Folder) -> None:
    """List each feature's meaning, theme, source, coverage and version."""
    from premia.study import Study

    study = Study(folder)
    study.build_features()
    print_table("Features", study.table("features").drop("first_month", "last_month"), study.simulated)


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help="One study's folder.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="The other's.")],
    seeds: Annotated[
        int | None, typer.Option(metavar="N", help="Whole runs of A with other seeds, to measure their noise; or 0.")
    ] = None,
) -> None:
    """Set two studies side by side on their common rows."""
    from premia.study import Study

    first, second = Study(a), Study(b)
    table, simulated = first.compare(second, seeds=seeds), first.simulated or second.simulated
    traded = ["weighting", "sharpe_a", "sharpe_b", "spread_t", "sharpe_noise"]
    print_table(f"R² in percent of {a} (a) and {b} (b)", table.drop(traded), simulated)
    print_table("Long-short portfolios", table.select("model", *traded), simulated)
    print_notes(
        [
            "The statistic is Diebold-Mariano's: positive means that b is more accurate.",
            "spread_t is the Newey-West t of b's monthly long-short return less a's.",
            *_noise_notes(table),
        ]
    )


def _noise_notes(table: "pl.DataFrame") -> list[str]:
    import polars as pl

    notes = ["The noise is the standard deviation of the gap that refitting a with another seed would make by itself."]
    for figure, words in (("r2", "R²"), ("sharpe", "Sharpe ratio")):
        gap = (pl.col(f"{figure}_b") - pl.col(f"{figure}_a")).abs()
        if within := table.filter(gap > 0, gap < 2 * pl.col(f"{figure}_noise"))["model"].to_list():
            notes.append(f"A change of seed could explain the whole gap in {words} for {', '.join(within)}.")
    if unmeasured := table.filter(pl.col("r2_noise").is_null())["model"].to_list():
        notes.append(
            f"The noise of {', '.join(unmeasured)} was not measured. If a is up to date and premia can refit them, "
            "--seeds 1 does so, in the time of one run."
        )
    return notes
