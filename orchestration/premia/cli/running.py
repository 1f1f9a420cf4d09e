"""Commands that run a study and look after its store."""

from typing import Annotated

import typer

from premia.cli.options import Folder, Models, comma_list


def run(
    folder: Folder,
    models: Models = None,
    years: Annotated[str | None, typer.Option(metavar="1987-1990", help="Only these test years.")] = None,
) -> None:
    """Bring the study up to date, doing only what is stale."""
    from premia.cli.printing import print_notes, print_table
    from premia.study import Study
    from premia.years import parse_years

    study = Study(folder)
    try:
        summary = study.run(comma_list(models), None if years is None else parse_years(years))
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished fits are kept; run again to go on.", err=True)
        raise
    r2 = summary.r2.remove(horizon="compounded").pivot("group", index="model", values="r2")
    horizon = "annual" if "annual" in summary.r2["horizon"] else "monthly"
    print_table(f"Out-of-sample {horizon} R², in percent", r2, summary.simulated)
    print_notes(summary.notes)
    fits = len(summary.fitted)
    typer.echo("Everything was up to date." if summary.was_up_to_date else f"Made {fits} fit{'s' * (fits != 1)}.")
    typer.echo(f"Report: {study.report_path}")


def status(folder: Folder) -> None:
    """Show what is fresh, stale or missing, and why."""
    import polars as pl

    from premia.cli.printing import print_table
    from premia.study import Study
    from premia.years import describe_years

    tasks = Study(folder).status().group_by("asset", "state", "reason", maintain_order=True).agg("test_year")
    years = pl.Series([describe_years(years.drop_nulls()) for years in tasks["test_year"]])
    print_table("Status", tasks.select("asset", years.alias("test years"), "state", "reason"))


def ui(
    folder: Folder, port: Annotated[int, typer.Option(min=1, max=65535, help="On this computer only.")] = 3000
) -> None:
    """Serve the Dagster UI, with the daemon that updates the study."""
    from premia.ui import serve
    from premia.workspace import Workspace

    serve(Workspace(folder.resolve()), port, announce=typer.echo)


def clean(folder: Folder) -> None:
    """Remove superseded artefacts from the store."""
    from premia.study import Study

    removed, size = Study(folder).clean()
    typer.echo(f"Removed {removed} superseded artefact{'s' * (removed != 1)}, {size / 1e6:,.1f} MB.")
