"""Commands that make a study or data for one."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from premia.cli.running import run
from premia.cli.terminal import Folder, comma_list, shown
from premia_schemas.errors import SettingsError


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
    from premia_simulate import simulate_market
    from premia_study.progress import watch

    with watch() as observer:
        observer.note("Simulating a market")
        simulate_market(folder, size, seed, observer.reach)
    typer.echo(f"Simulated data is in {folder}: datashare.csv, crsp.csv and goyal.csv.")
    typer.echo("truth.parquet holds the true expected returns; it is not an input.")


def _text(metavar: str, about: str) -> Any:
    return typer.Option(metavar=metavar, help=about, show_default=False)


def init(
    folder: Folder,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE...", help="The input files. They stay where they are."),
    ] = None,
    preset: Annotated[str | None, _text("NAME", "default, quick, thesis or gkx.")] = None,
    models: Annotated[str | None, _text("A,B", "Replaces the preset's models.")] = None,
    first_test_year: Annotated[int | None, typer.Option(help="By default, half the years are tested.")] = None,
    validation_years: Annotated[int | None, typer.Option(help="By default, a fifth of the years.")] = None,
    first_training_year: Annotated[int | None, typer.Option(help="By default, the data's first.")] = None,
    describe: Annotated[
        Path | None, _text("FILE", "The file that the options below describe. By default, each that is not recognised.")
    ] = None,
    role: Annotated[str | None, _text("NAME", "What it holds, such as characteristics, returns or signals.")] = None,
    known_at: Annotated[str | None, _text("WHEN", "month_start or month_end: when a row was known.")] = None,
    return_month: Annotated[str | None, _text("WHICH", "same or next: when a row's return was earned.")] = None,
    return_kind: Annotated[str | None, _text("KIND", "total, or in excess of the risk-free rate.")] = None,
    return_unit: Annotated[str | None, _text("UNIT", "fraction or percent.")] = None,
    lag_months: Annotated[int | None, _text("N", "Months from a signal's date until it is known.")] = None,
    max_age_months: Annotated[int | None, _text("N", "Months for which a signal is then used.")] = None,
    column: Annotated[list[str] | None, _text("KEY=NAME", "Your name for a column, as in ret=gain. Repeat it.")] = None,
    ignore: Annotated[str | None, _text("A,B", "Columns to leave unread.")] = None,
    setting: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Any other key of its entry, as in sheet=Data."),
    ] = None,
) -> None:
    """Start a study: read the files and write DIR/study.toml."""
    from premia.folder.workspace import Workspace
    from premia.study import Study

    entry = {
        "role": role,
        "known_at": known_at,
        "return_month": return_month,
        "return_kind": return_kind,
        "return_unit": return_unit,
        "lag_months": lag_months,
        "max_age_months": max_age_months,
        "columns": _pairs(column) or None,
        "ignore": comma_list(ignore),
    }
    chosen = {
        "preset": preset,
        "models": comma_list(models),
        "split": _given({"first_training_year": first_training_year}) or None,
    }
    study = Study.init(
        folder,
        _described(files or [], _given(entry) | {key: _value(text) for key, text in _pairs(setting).items()}, describe),
        first_test_year=first_test_year,
        validation_years=validation_years,
        progress=True,
        **_given(chosen),
    )
    settings = Workspace(study.folder).settings
    typer.echo(
        f"Wrote {folder / 'study.toml'}: {', '.join(settings.models)}; tested from {settings.split.first_test_year}, "
        f"with validation_years = {settings.split.validation_years}.\n"
        f"Next: premia run {shown(folder)}, or for the newest month alone, premia forecast {shown(folder)}"
    )


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _pairs(texts: list[str] | None) -> dict[str, str]:
    if odd := [text for text in texts or () if "=" not in text]:
        raise SettingsError(f"Write {odd[0]!r} as KEY=VALUE.")
    return {key.strip(): value.strip() for key, _, value in (text.partition("=") for text in texts or ())}


def _value(text: str) -> Any:
    """As study.toml would read it, or else as text."""
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text}")["value"]
    return text


def _described(files: list[Path], entry: dict[str, Any], target: Path | None) -> list[dict[str, Any]]:
    from premia_study.entries import as_entry, is_recognised

    entries = [as_entry(file) for file in files]
    if not entry:
        return entries
    if target:
        chosen = [given for given in entries if given == as_entry(target)]
    else:
        chosen = entries if len(entries) == 1 else [given for given in entries if not is_recognised(given)]
    if not chosen:
        raise SettingsError("Say which of the files those options describe, with --describe FILE.")
    return [given | entry if given in chosen else given for given in entries]
