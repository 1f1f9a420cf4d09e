"""The command that says what to hold now."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from premia.cli.options import Folder

if TYPE_CHECKING:
    import polars as pl


def forecast(
    folder: Folder,
    model: Annotated[str | None, typer.Option(metavar="M", help="By default, chosen on the validation years.")] = None,
    month: Annotated[str | None, typer.Option(metavar="YYYY-MM", help="By default, the newest.")] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many stocks to show at each end.")] = 10,
    drivers: Annotated[int, typer.Option(metavar="N", min=0, help="How many to name for each stock.")] = 3,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Every stock, as .csv, .xlsx and so on.")] = None,
) -> None:
    """Rank the stocks for the newest month, fitting only what that needs."""
    from premia.actions.exporting import check_output
    from premia.cli.printing import print_facts, print_notes, print_table
    from premia.folder.workspace import Workspace, absolute
    from premia.outputs.tables import check_target, write_table
    from premia.study import Study

    study = Study(folder)
    if out:
        check_target(absolute(out))
        check_output(Workspace(study.folder), absolute(out))
    made = study.forecast(model and model.strip().lower(), month, drivers=drivers)
    span = f"{made.month:%B %Y}" if made.horizon == 1 else f"the {made.horizon} months from {made.month:%B %Y}"
    title, stocks = f"Forecast returns for {span}", len(made.table)
    if (made.table["rank"] == 1).all():
        each = made.table.select("forecast").head(1) * 100
        print_table(f"{title}, in percent: the same for all {stocks:,} stocks", each, made.simulated)
    elif stocks <= 2 * top:
        print_table(f"{title}, in percent", _readable(made.table), made.simulated)
    else:
        for end, rows in (("highest", made.table.head(top)), ("lowest", made.table.tail(top))):
            print_table(f"{title}, in percent: the {top} {end} of {stocks:,}", _readable(rows), made.simulated)
    print_facts(made.sources)
    print_notes(made.notes)
    if out:
        write_table(made.table, absolute(out), title, made.simulated)
    typer.echo(f"Every stock: {absolute(out)}" if out else "For every stock, add --out FILE.")


def _readable(rows: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    shown = rows.select("rank", "stock", pl.col("forecast") * 100, "decile")
    if drivers := rows.select(pl.selectors.starts_with("driver_", "contribution_")).rows():
        pairs = (zip(row[::2], row[1::2], strict=True) for row in drivers)
        named = [", ".join(f"{name} {100 * size:+.2f}" for name, size in row if name) for row in pairs]
        shown = shown.with_columns(pl.Series("main drivers", named)) if any(named) else shown
    return shown
