"""Commands for models of the user's own."""

from pathlib import Path
from typing import Annotated

import typer

from premia.cli.options import Folder, shown

Name = Annotated[str, typer.Argument(metavar="NAME", help="The model's name in the study.")]


def add_forecasts(
    folder: Folder,
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table of stock, month and forecast.")],
    *,
    column: Annotated[str | None, typer.Option(metavar="COL", help="The column of forecasts.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    lag: Annotated[int, typer.Option(help="Months from a row's date to the month that it forecasts.")] = 0,
    percent: Annotated[bool, typer.Option("--percent", help="The forecasts are in percent.")] = False,
    fill_missing: Annotated[
        bool, typer.Option("--fill-missing", help="Give rows that the file lacks the constant's forecast.")
    ] = False,
    ensembles: Annotated[bool, typer.Option("--ensembles", help="Make it a member of the ensembles.")] = False,
) -> None:
    """Add your own forecasts to a study, as a model."""
    from premia.cli.printing import print_table
    from premia.study import Study

    accounting = Study(folder).add_forecasts(
        name, file, column=column, sheet=sheet, lag=lag, percent=percent, fill_missing=fill_missing, ensembles=ensembles
    )
    print_table("Rows", accounting)
    typer.echo(f"Added {name}. Next: premia run {shown(folder)}")


def remove_model(folder: Folder, name: Name) -> None:
    """Take a model of your own out of a study."""
    from premia.study import Study

    Study(folder).remove_model(name)
    typer.echo(f"Removed {name}. Next: premia run {shown(folder)}")
