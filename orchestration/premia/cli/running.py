"""Commands that check, run and look after a study."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from premia.cli.terminal import Folder, Models, comma_list, print_notes, print_table, shown
from premia_schemas.errors import LeakError

if TYPE_CHECKING:
    from premia.running import RunSummary


def check(folder: Folder) -> None:
    """Read the inputs, test the features for look-ahead, and print the planned split.

    Passing rules out strong leaks, not weak ones.
    """
    from premia.study import Study

    found = Study(folder).check()
    print_table("Row accounting", found.accounting, found.simulated)
    print_table("Planned split", found.split, found.simulated)
    print_notes(found.notes)
    typer.echo(f"The inputs are valid, with {len(found.features)} features.")
    largest = found.leak_check["rank_correlation"].abs().max()
    if isinstance(largest, float):
        typer.echo(f"The largest rank correlation of a feature with its own month's return is {largest:.3f}.")


def audit(
    folder: Folder,
    months: Annotated[
        str | None,
        typer.Option(metavar="YYYY-MM,...", help="By default, the first test month and a late one."),
    ] = None,
    models: Models = None,
) -> None:
    """Scramble later data, and check that no feature, forecast or weight moves.

    It scrambles all that came after a month began, and takes the files' own dates on trust.
    """
    from premia.study import Study

    result = Study(folder).audit(comma_list(months), comma_list(models))
    print_table("Rows that moved when the future was scrambled", result.table, result.simulated)
    print_notes(result.notes)
    if not result.passed:
        raise LeakError("The audit failed: values made for a month depend on what came after it began.")
    typer.echo("The audit passed.")


def run(
    folder: Folder,
    models: Models = None,
    years: Annotated[str | None, typer.Option(metavar="1987-1990", help="Only these test years.")] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Send the fits to this dask scheduler.")
    ] = None,
    device: Annotated[str | None, typer.Option(metavar="cpu|gpu", help="Fit trees and networks there.")] = None,
) -> None:
    """Bring the study up to date, doing only what is stale."""
    from premia.study import Study
    from premia_study.periods import parse_years

    study = Study(folder)
    try:
        chosen_years = None if years is None else parse_years(years)
        summary = study.run(comma_list(models), chosen_years, cluster=cluster, device=device)
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished fits are kept; run again to go on.", err=True)
        raise
    r2 = summary.r2.pivot("group", index="model", values="r2")
    r2 = r2.rename({"all": "all stocks", "top": "largest", "bottom": "smallest"}, strict=False)
    horizon = next(iter(summary.r2["horizon"]), "monthly")
    print_table(f"Out-of-sample {horizon} R², in percent", r2, summary.simulated)
    _print_sharpe_ratios(summary)
    print_notes(summary.notes)
    fits = len(summary.fitted)
    typer.echo(
        "Everything was up to date." if summary.was_up_to_date else f"Made {fits} {'fit' if fits == 1 else 'fits'}."
    )
    typer.echo(f"Report: {study.report_path}")
    typer.echo(f"Next: `premia forecast {shown(folder)}` ranks the newest month, and `premia --help` lists the rest.")


def _print_sharpe_ratios(summary: "RunSummary") -> None:
    import polars as pl

    base = summary.portfolio_summary.filter(scenario="base", universe="all").drop_nulls("sharpe")
    if len(ratios := base.select("model", "weighting", gross="sharpe", net="net_sharpe")):
        columns = ratios.unpivot(index=["model", "weighting"]).sort("weighting", maintain_order=True)
        named = columns.select("model", "value", column=pl.format("{}, {}", "weighting", "variable"))
        side_by_side = named.pivot("column", index="model")
        print_table("Long-short Sharpe ratio by weighting, gross and net of costs", side_by_side, summary.simulated)
    if summary.strategy_summary is not None and len(traded := summary.strategy_summary.drop_nulls("sharpe")):
        shown = traded.select("model", "strategy", "sharpe", "net_sharpe", "turnover", "largest_position")
        print_table("Strategies", shown, summary.simulated)


def status(folder: Folder) -> None:
    """Show what is fresh, stale or missing, and why."""
    from premia.stored import status_summary
    from premia.study import Study

    print_table("Status", status_summary(Study(folder).status()))


def ui(
    folder: Folder, port: Annotated[int, typer.Option(min=1, max=65535, help="On this computer only.")] = 3000
) -> None:
    """Serve the Dagster UI, with the daemon that updates the study."""
    from premia.folder.workspace import Workspace
    from premia.ui.server import serve

    serve(Workspace(folder.resolve()), port, announce=typer.echo)


def clean(folder: Folder) -> None:
    """Remove superseded artefacts from the store."""
    from premia.study import Study

    removed, size = Study(folder).clean()
    typer.echo(f"Removed {removed} superseded {'artefact' if removed == 1 else 'artefacts'}, {size / 1e6:,.1f} MB.")


Name = Annotated[str, typer.Argument(metavar="NAME", help="The model's name in the study.")]


def add_forecasts(
    folder: Folder,
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table of stock, month and forecast.")],
    *,
    column: Annotated[str | None, typer.Option(metavar="COL", help="The column of forecasts.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Of text that is not UTF-8, as cp1252.")] = None,
    lag: Annotated[int, typer.Option(help="Months from a row's date to the month that it forecasts.")] = 0,
    percent: Annotated[bool, typer.Option("--percent", help="The forecasts are in percent.")] = False,
    fill_missing: Annotated[
        bool, typer.Option("--fill-missing", help="Give rows that the file lacks the constant's forecast.")
    ] = False,
    ensembles: Annotated[bool, typer.Option("--ensembles", help="Make it a member of the ensembles.")] = False,
) -> None:
    """Add your own forecasts to a study, as a model."""
    from premia.study import Study

    accounting = Study(folder).add_forecasts(
        name,
        file,
        column=column,
        sheet=sheet,
        encoding=encoding,
        lag=lag,
        percent=percent,
        fill_missing=fill_missing,
        ensembles=ensembles,
    )
    print_table("Rows", accounting)
    typer.echo(f"Added {name}. Next: premia run {shown(folder)}")


def remove_model(folder: Folder, name: Name) -> None:
    """Take a model of your own out of a study."""
    from premia.study import Study

    Study(folder).remove_model(name)
    typer.echo(f"Removed {name}. Next: premia run {shown(folder)}")
