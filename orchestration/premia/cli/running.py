"""Commands that run a study and look after its store."""

import warnings
from typing import TYPE_CHECKING, Annotated

import typer

from premia.cli.options import Folder, Models, comma_list, shown
from premia_schemas.errors import PartialResultsWarning

if TYPE_CHECKING:
    from premia.study import Study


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
    from premia.cli.printing import print_notes, print_table
    from premia.periods import parse_years
    from premia.study import Study

    study = Study(folder)
    try:
        chosen_years = None if years is None else parse_years(years)
        summary = study.run(comma_list(models), chosen_years, cluster=cluster, device=device)
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished fits are kept; run again to go on.", err=True)
        raise
    r2 = summary.r2.remove(horizon="compounded").pivot("group", index="model", values="r2")
    r2 = r2.rename({"all": "all stocks", "top": "largest", "bottom": "smallest"}, strict=False)
    horizon = "annual" if "annual" in summary.r2["horizon"] else "monthly"
    print_table(f"Out-of-sample {horizon} R², in percent", r2, summary.simulated)
    _print_sharpe_ratios(study, summary.simulated)
    print_notes(summary.notes)
    fits = len(summary.fitted)
    typer.echo("Everything was up to date." if summary.was_up_to_date else f"Made {fits} fit{'s' * (fits != 1)}.")
    typer.echo(f"Report: {study.report_path}")
    typer.echo(f"Next: `premia forecast {shown(folder)}` ranks the newest month, and `premia --help` lists the rest.")


def _print_sharpe_ratios(study: "Study", simulated: bool) -> None:
    import polars as pl

    from premia.cli.printing import print_table

    # The run's own notes say what is left out.
    with warnings.catch_warnings(action="ignore", category=PartialResultsWarning):
        summary = study.table("portfolio_summary").filter(scenario="base", universe="all")
    if len(ratios := summary.drop_nulls("sharpe").select("model", "weighting", gross="sharpe", net="net_sharpe")):
        columns = ratios.unpivot(index=["model", "weighting"]).sort("weighting", maintain_order=True)
        named = columns.select("model", "value", column=pl.format("{}, {}", "weighting", "variable"))
        side_by_side = named.pivot("column", index="model")
        print_table("Long-short Sharpe ratio by weighting, gross and net of costs", side_by_side, simulated)


def status(folder: Folder) -> None:
    """Show what is fresh, stale or missing, and why."""
    import polars as pl

    from premia.cli.printing import print_table
    from premia.periods import describe_years
    from premia.study import Study

    tasks = Study(folder).status().group_by("asset", "state", "reason", maintain_order=True).agg("test_year")
    years = pl.Series([describe_years(years.drop_nulls()) for years in tasks["test_year"]])
    print_table("Status", tasks.select("asset", years.alias("test years"), "state", "reason"))


def ui(
    folder: Folder, port: Annotated[int, typer.Option(min=1, max=65535, help="On this computer only.")] = 3000
) -> None:
    """Serve the Dagster UI, with the daemon that updates the study."""
    from premia.folder.workspace import Workspace
    from premia.ui.serving import serve

    serve(Workspace(folder.resolve()), port, announce=typer.echo)


def clean(folder: Folder) -> None:
    """Remove superseded artefacts from the store."""
    from premia.study import Study

    removed, size = Study(folder).clean()
    typer.echo(f"Removed {removed} superseded artefact{'s' * (removed != 1)}, {size / 1e6:,.1f} MB.")
