"""Commands that make a study or data for one."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from premia.cli.options import Folder, comma_list, shown
from premia.cli.running import run


def demo(folder: Folder = Path("premia-demo")) -> None:
    """Simulate a small market and run a whole study on it."""
    from premia.demo import demo_study

    run(demo_study(folder).folder)


def simulate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write the files.")],
    size: Annotated[Literal["small", "full"], typer.Option(help="full has the papers' shape, in 4 GB.")] = "small",
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another market.")] = 0,
) -> None:
    """Write a simulated market in the vendors' layouts."""
    from premia.process.progress import watch
    from premia_simulate import simulate_market

    with watch() as observer:
        observer.note("Simulating a market")
        simulate_market(folder, size, seed, observer.reach)
    typer.echo(f"Simulated data is in {folder}: datashare.csv, crsp.csv and goyal.csv.")
    typer.echo("truth.parquet holds the true expected returns; it is not an input.")


def init(
    folder: Folder,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE...", help="The input files. They stay where they are."),
    ] = None,
    preset: Annotated[str | None, typer.Option(metavar="NAME", help="default, quick, thesis or gkx.")] = None,
    models: Annotated[str | None, typer.Option(metavar="A,B", help="Replaces the preset's models.")] = None,
    first_test_year: Annotated[int | None, typer.Option(help="By default, half the years are tested.")] = None,
    validation_years: Annotated[int | None, typer.Option(help="By default, a fifth of the years.")] = None,
) -> None:
    """Start a study: read the files and write DIR/study.toml."""
    from premia.folder.workspace import Workspace
    from premia.study import Study

    chosen = {"preset": preset, "models": comma_list(models)}
    study = Study.init(
        folder,
        files or (),
        first_test_year=first_test_year,
        validation_years=validation_years,
        progress=True,
        **{name: value for name, value in chosen.items() if value is not None},
    )
    settings = Workspace(study.folder).settings
    typer.echo(
        f"Wrote {folder / 'study.toml'}: {', '.join(settings.models)}; tested from {settings.split.first_test_year}, "
        f"with validation_years = {settings.split.validation_years}.\n"
        f"Next: premia run {shown(folder)}, or for the newest month alone, premia forecast {shown(folder)}"
    )
