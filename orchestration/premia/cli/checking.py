"""Commands that examine a study and store nothing."""

from typing import Annotated

import typer

from premia.cli.options import Folder, Models, comma_list
from premia_schemas.errors import LeakError


def check(folder: Folder) -> None:
    """Validate the inputs; print the row accounting and the planned split."""
    from premia.cli.printing import print_notes, print_table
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
    """Prove that no forecast depends on later data."""
    from premia.cli.printing import print_notes, print_table
    from premia.study import Study

    result = Study(folder).audit(comma_list(months), comma_list(models))
    print_table("Rows that moved when the future was scrambled", result.table, result.simulated)
    print_notes(result.notes)
    if not result.passed:
        raise LeakError("The audit failed: values made for a month depend on what came after it began.")
    typer.echo("The audit passed.")
