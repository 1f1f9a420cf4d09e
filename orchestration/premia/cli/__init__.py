"""The command line. Commands import what they use when called, so that `--help` is instant."""

import sys
import warnings
from collections.abc import Callable
from typing import Annotated

import typer

from premia.cli import research, results, running, standalone, starting
from premia_schemas.errors import OutOfDateWarning, PartialResultsWarning, PremiaError
from premia_study.system import explaining_os_errors

app = typer.Typer(
    help="Forecast the cross-section of stock returns, and test it for look-ahead. Start with `premia demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS: tuple[Callable[..., None], ...] = (
    starting.demo,
    starting.simulate,
    starting.init,
    running.check,
    running.run,
    running.status,
    running.ui,
    results.forecast,
    results.trade,
    results.explain,
    running.add_forecasts,
    running.remove_model,
    results.export,
    results.features,
    results.compare,
    research.signal,
    research.sweep,
    running.audit,
    running.clean,
    standalone.classify,
    standalone.cluster,
    standalone.montecarlo,
)
for command in _COMMANDS:
    # Left to itself, typer cuts each summary off at the edge of the list.
    app.command(short_help=(command.__doc__ or "").partition("\n")[0])(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"premia {version('premia')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("always", OutOfDateWarning)
        warnings.simplefilter("always", PartialResultsWarning)
        warnings.showwarning = lambda message, *_, **__: typer.echo(f"Warning: {message}", err=True)
        try:
            with explaining_os_errors():
                app(arguments)
        except PremiaError as error:
            typer.echo(f"Error: {error}", err=True)
            sys.exit(1)
