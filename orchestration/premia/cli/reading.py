"""Commands that read a study's stored tables."""

from pathlib import Path
from typing import Annotated

import typer

from premia.cli.options import Folder


def export(
    folder: Folder,
    table: Annotated[str, typer.Argument(metavar="TABLE", help="r2, dm, forecasts, fits, panel, macro, accounting...")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A .csv, .tsv or .parquet file.")] = None,
) -> None:
    """Write a table as CSV to the screen, or to a file."""
    from premia.exporting import delimited_text
    from premia.study import Study

    study = Study(folder)
    if out:
        study.export(table, out)
    else:
        typer.echo(delimited_text(study.table(table)), nl=False)
    if study.simulated:
        typer.echo("This table comes from simulated data.", err=True)


def features(folder: Folder) -> None:
    """List each feature's meaning, theme, source, coverage and version."""
    from premia.cli.printing import print_table
    from premia.study import Study

    study = Study(folder)
    study.build_features()
    print_table("Features", study.table("features").drop("first_month", "last_month"), study.simulated)


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help="One study's folder.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="The other's.")],
) -> None:
    """Set two studies side by side on their common rows."""
    from premia.cli.printing import print_notes, print_table
    from premia.study import Study

    first, second = Study(a), Study(b)
    table = first.compare(second)
    print_table(f"R² in percent of {a} (a) and {b} (b)", table, first.simulated or second.simulated)
    print_notes(["The statistic is Diebold-Mariano's: positive means that b is more accurate."])
