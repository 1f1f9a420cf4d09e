"""Writes docs/api.md from the docstrings, the options' help and the schemas: `python -m tests.docs.reference`."""

import inspect
import re
import textwrap
from itertools import starmap

from typer.main import get_command

import premia
from premia.cli import app
from premia_schemas.registry import PAST_SIGNALS
from premia_schemas.result_tables import TABLES
from premia_schemas.result_tables.signal import SIGNAL_TABLES
from premia_schemas.result_tables.sweep import CHOICES, NON_STANDARD_ERRORS
from premia_study.estimators import FactorEstimator
from tests.docs.pages import ROOT

PATH = ROOT / "docs/api.md"
INTRODUCTION = """# API reference

This page is generated from the code. It has every public call of `premia`, every
[command's options](#options-of-the-commands), and every [table's columns](#tables-of-a-study). [Python](python.md)
shows the calls at work, and `help()` gives the same text."""
COMMANDS = get_command(app).commands
# The members for users. Every one of Study's is.
MEMBERS = {
    "Panel": ["from_frame", "table"],
    "Results": ["table", "model", "explain", "forecast", "trade", "signal", "audit", "report", "export"],
    "models": ["fit", "predict", "coefficients", "factor_returns", "loadings", "total_r2", "tangency_weights"],
    "Study": [name for kind in premia.Study.__mro__ for name in vars(kind) if not name.startswith("_")],
}


def markdown(heading, rows):
    first, *rest = (" ".join(f"| {' | '.join(map(str, row))} |".split()) for row in (heading, *rows))
    return "\n".join([first, "|---" * len(heading) + "|", *rest])


def signature(name, thing):
    if isinstance(thing, property):
        return name
    found = inspect.signature(thing)
    bare = [each.replace(annotation=each.empty) for each in found.parameters.values() if each.name != "self"]
    text = f"{name}{inspect.Signature(bare)}".replace("'", '"')
    return textwrap.fill(text, 100, subsequent_indent="    ")


def described(thing):
    """A docstring as Markdown: its lists of arguments become tables, and its example becomes code."""
    prose, *sections = re.split(r"^(Args|Attributes|Returns|Example):\n", inspect.getdoc(thing), flags=re.MULTILINE)
    yield prose.strip()
    for title, body in zip(sections[::2], map(textwrap.dedent, sections[1::2]), strict=True):
        if title == "Example":
            yield f"```\n{body.strip()}\n```"
        elif title == "Returns":
            yield f"Returns: {body.strip()}"
        else:
            lines = (line.split(": ", 1) for line in re.sub(r"\n +", " ", body.strip()).splitlines())
            heading = ("argument" if title == "Args" else "attribute", "meaning")
            yield markdown(heading, [(f"`{name}`", meaning) for name, meaning in lines])


def entry(level, name, thing):
    yield f"{'#' * level} {name}"
    if not inspect.isclass(thing) or thing is premia.Study:
        yield f"```\n{signature(name, thing)}\n```"
    yield from described(thing)


def calls():
    first = ["Panel", "walk_forward", "Results", "evaluate", "backtest", "models", "Study"]
    for name in dict.fromkeys([*first, *premia.__all__]):
        thing = getattr(premia, name)
        if name == "models":
            yield from ("## models", inspect.getdoc(thing))
            for member in MEMBERS[name]:
                yield from entry(3, f"model.{member}", getattr(FactorEstimator, member))
        elif not (inspect.isclass(thing) and issubclass(thing, Exception)):
            yield from entry(2, name, thing)
            for member in MEMBERS.get(name, ()):
                yield from entry(3, f"{name}.{member}", getattr(thing, member))


def commands():
    yield "## Options of the commands"
    for name, command in COMMANDS.items():
        yield from (f"### premia {name}", command.help)
        rows = []
        for each in command.params:
            shown = each.opts[0] if each.opts[0].startswith("--") else each.opts[0].upper()
            default = "" if each.default is None or each.default is False else each.default
            rows.append((f"`{shown}`", default, each.help or ""))
        yield markdown(("argument", "default", "meaning"), rows)


def tables(heading, schemas):
    def column(name, schema):
        return f"`{name}` ({', '.join(schema.choices)})" if schema.choices else f"`{name}`"

    def meaning(table):
        return f"{table.title}. {table.notes} {f'It needs {table.needs}.' if table.needs else ''}"

    yield f"## {heading}"
    rows = [(f"`{table.name}`", ", ".join(starmap(column, table.columns.items())), meaning(table)) for table in schemas]
    yield markdown(("table", "columns", "what it holds"), rows)


def reference():
    parts = [
        INTRODUCTION,
        *calls(),
        *commands(),
        *tables("Tables of a study", TABLES.values()),
        *tables("Tables of a signal", SIGNAL_TABLES.values()),
        *tables("Further tables of a sweep", (NON_STANDARD_ERRORS, CHOICES)),
        "## Signals from past returns",
        markdown(("signal", "for each stock"), [(f"`{name}`", meaning) for name, meaning in PAST_SIGNALS.items()]),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PATH.write_text(reference(), encoding="utf-8")
