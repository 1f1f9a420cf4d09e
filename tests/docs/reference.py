"""Writes docs/api.md from the docstrings: `python -m tests.docs.reference`."""

import inspect
import re
import textwrap

import premia
from premia_study.estimators import FactorEstimator
from tests.docs.pages import ROOT

PATH = ROOT / "docs/api.md"
INTRODUCTION = """# API reference

Every public call of `premia`. [Python](python.md) shows them at work, and `help()` gives the same text.
Any failure that you can act on is a `PremiaError`."""
# The members for users. Every one of Study's is.
MEMBERS = {
    "Panel": ["from_frame", "table"],
    "Results": ["table", "model", "explain", "forecast", "trade", "signal", "audit", "report", "export"],
    "Study": [name for kind in premia.Study.__mro__ for name in vars(kind) if not name.startswith("_")],
}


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
            rows = "\n".join(f"| `{name}` | {meaning} |" for name, meaning in lines)
            yield f"| {'argument' if title == 'Args' else 'attribute'} | meaning |\n|---|---|\n{rows}"


def entry(level, name, thing):
    yield f"{'#' * level} {name}"
    if not inspect.isclass(thing) or thing is premia.Study:
        yield f"```\n{signature(name, thing)}\n```"
    yield from described(thing)


def reference():
    parts = [INTRODUCTION]
    first = ["Panel", "walk_forward", "Results", "evaluate", "backtest", "models", "Study"]
    for name in dict.fromkeys([*first, *premia.__all__]):
        thing = getattr(premia, name)
        if name == "models":
            parts += ["## models", inspect.getdoc(thing)]
            for member in (
                "fit",
                "predict",
                "coefficients",
                "factor_returns",
                "loadings",
                "total_r2",
                "tangency_weights",
            ):
                parts += entry(3, f"model.{member}", getattr(FactorEstimator, member))
        elif not (inspect.isclass(thing) and issubclass(thing, Exception)):
            parts += entry(2, name, thing)
            for member in MEMBERS.get(name, ()):
                parts += entry(3, f"{name}.{member}", getattr(thing, member))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PATH.write_text(reference(), encoding="utf-8")
