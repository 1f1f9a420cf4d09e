"""Commands that put a study's features and design to the test."""

import re
from pathlib import Path
from typing import Annotated

import typer

from premia.cli.terminal import Folder, comma_list, print_notes, print_table

_DESIGNS_SHOWN = 20


def signal(
    folder: Folder,
    name: Annotated[str, typer.Argument(metavar="NAME", help="One of the study's features.")],
    out: Annotated[Path | None, typer.Option(metavar="FOLDER", help="By default, DIR/signals/NAME.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar="M", help="The model to refit. By default the study's most elaborate.")
    ] = None,
    refits: Annotated[int, typer.Option(metavar="N", help="How many placebos to refit it with; 0 fits nothing.")] = 3,
    figures: Annotated[bool, typer.Option("--figures", help="Write each figure as a PDF too.")] = False,
) -> None:
    """Test whether one feature adds anything, as a referee would."""
    from premia.stored import output_path
    from premia.study import Study
    from premia_report.folders import check_results
    from premia_study.signals import PAGE

    study = Study(folder)
    target = output_path(study.folder, out or study.folder / "signals" / re.sub(r"[^\w-]", "_", name.strip().lower()))
    check_results(target / PAGE)
    found = study.signal(name, model=model, refits=refits)
    page = found.save(target, figures)
    typer.echo(f"Verdict{' (simulated data)' if found.record.simulated else ''}: {found.verdict}")
    typer.echo("\n".join([*found.findings, ""]))
    print_table("Fama-MacBeth slopes, in percent", found["slopes"].with_columns(100 * found["slopes"]["slope"]))
    print_notes(found.notes)
    typer.echo(f"Page, with its tables beside it as CSV and LaTeX: {page}")


def sweep(
    folder: Folder,
    vary: Annotated[
        list[str], typer.Option(metavar="KEY=A,B", help="A setting and its values, as in fitting.target=excess,rank.")
    ],
    models: Annotated[str | None, typer.Option(metavar="A,B", help="These models, in place of the study's.")] = None,
    plan: Annotated[bool, typer.Option("--plan", help="Say how long it would take, and stop.")] = False,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Send the fits to this dask scheduler.")
    ] = None,
    device: Annotated[str | None, typer.Option(metavar="cpu|gpu", help="Fit trees and networks there.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FOLDER", help="By default, DIR/sweep.")] = None,
    figures: Annotated[bool, typer.Option("--figures", help="Write the curve as a PDF too.")] = False,
) -> None:
    """Try a grid of settings and seeds, and see how far the results depend on them."""
    from premia.steps.designs import SWEEP_FOLDER
    from premia.stored import output_path
    from premia.study import Study
    from premia_report.folders import check_results
    from premia_study.grid import parse_grid
    from premia_study.sweeps import PAGE

    study, grid = Study(folder), parse_grid(vary)
    target = output_path(study.folder, out or study.folder / SWEEP_FOLDER)
    check_results(target / PAGE, [target / "sweep.csv"])
    if plan:
        typer.echo(study.plan_sweep(grid, comma_list(models)))
        return
    try:
        found = study.sweep(grid, comma_list(models), cluster=cluster, device=device)
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished fits are kept; run the sweep again to go on.", err=True)
        raise
    page, table = found.save(target, figures), found.table()
    shown = table.drop("months", "sharpe_se", "turnover", "deflated_probability", "models", strict=False)
    if len(shown) > _DESIGNS_SHOWN:
        best = shown.sort("sharpe", descending=True, nulls_last=True, maintain_order=True).head(_DESIGNS_SHOWN)
        print_table(f"The {_DESIGNS_SHOWN} highest Sharpe ratios of {len(table):,}", best, found.simulated)
    else:
        print_table("Designs", shown, found.simulated)
    typer.echo("\n".join(found.findings))
    print_notes(found.notes)
    typer.echo(f"Made {found.fitted:,} {'fit' if found.fitted == 1 else 'fits'}. Specification curve: {page}")
