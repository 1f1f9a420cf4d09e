"""Commands that read a study's stored tables."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from premia.cli.options import Folder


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
    from premia.outputs.tables import write_delimited
    from premia.study import Study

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
    table, simulated = first.compare(second), first.simulated or second.simulated
    traded = ["weighting", "sharpe_a", "sharpe_b", "spread_t"]
    print_table(f"R² in percent of {a} (a) and {b} (b)", table.drop(traded), simulated)
    print_table("Long-short portfolios", table.select("model", *traded), simulated)
    print_notes(
        [
            "The statistic is Diebold-Mariano's: positive means that b is more accurate.",
            "spread_t is the Newey-West t of b's monthly long-short return less a's.",
        ]
    )
