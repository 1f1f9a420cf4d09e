"""Tables and figures as LaTeX floats. They need the packages booktabs and graphicx, and no others."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from premia_report.blocks import Column, Figure, Table
from premia_schemas.errors import SettingsError

_LINES_A_PAGE = 38
_CHARACTERS_A_LINE = 48
_WRAPPED = "p{20em}"
# Shrinks what is wider than the text, and leaves the rest as it is.
_FITTED = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
_COMMANDS = {
    **{sign: rf"\{sign}" for sign in "&%#_{}"},
    # Bare, these three would be read as options of the line break before them.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    "$": r"$\mathdollar$",
    "\\": r"$\backslash$",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "–": "--",
    "—": "---",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
    "…": r"\dots{}",
    "²": "$^2$",
    "−": "$-$",
    "×": r"$\times$",
    "±": r"$\pm$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≈": r"$\approx$",
    "·": r"$\cdot$",
    "→": r"$\rightarrow$",
    "√": r"$\surd$",
    **{
        unicodedata.lookup(f"greek {'capital' if name.istitle() else 'small'} letter {name}"): rf"$\{name}$"
        for name in ("alpha", "beta", "gamma", "delta", "mu", "rho", "sigma", "Delta", "Sigma")
    },
}
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]|[ßæÆøØłŁœŒ]")
_LAST_LATIN_LETTER = "ž"


def slug(title: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", title.lower().replace("²", "2").replace("'", ""))[:8]) or "untitled"


def latex_table(table: Table, label: str, simulated: bool) -> str:
    """A table longer than a page is continued on the next."""
    floats = []
    for page, rows in enumerate(_pages(table)):
        lines = [
            r"\small",
            _FITTED + "{%",
            rf"\begin{{tabular}}{{{''.join(map(_alignment, table.columns))}}}",
            r"\toprule",
            _row([escape(column.title) for column in table.columns]),
            r"\midrule",
            *(_row([_cell(column, row) for column in table.columns]) for row in rows),
            r"\bottomrule",
            r"\end{tabular}}",
        ]
        if page:
            floats.append("\\clearpage\n\\addtocounter{table}{-1}\n")
        title = f"{table.title}, continued" if page else table.title
        floats.append(_float("table", title, "" if page else f"tab:{label}", lines, table.caption, simulated))
    return "% Needs \\usepackage{booktabs,graphicx}\n" + "".join(floats)


def latex_figure(figure: Figure, path: str, label: str, simulated: bool) -> str:
    size = r"width=0.6\linewidth" if figure.half_width else r"width=\linewidth"
    graphic = rf"\includegraphics[{size},height=0.8\textheight,keepaspectratio]{{{path}}}"
    return _float("figure", figure.title, f"fig:{label}", [graphic], figure.caption, simulated)


def latex_document(title: str, sections: Mapping[str, Sequence[str]]) -> str:
    """`sections` hold LaTeX."""
    lines = [
        r"\documentclass{article}",
        r"\usepackage{booktabs,graphicx}",
        r"\usepackage[margin=2.5cm]{geometry}",
        r"\begin{document}",
        rf"\begin{{center}}\Large {escape(title)}\end{{center}}",
    ]
    for name, parts in sections.items():
        lines += [rf"\section*{{{escape(name)}}}", *parts, r"\clearpage"]
    return "\n".join([*lines, r"\end{document}", ""])


def _float(kind: str, title: str, label: str, body: list[str], note: str, simulated: bool) -> str:
    lines = [
        rf"\begin{{{kind}}}[!htbp]",
        r"\centering",
        rf"\caption{{{escape(title)}{' (simulated data)' if simulated else ''}}}",
        *([rf"\label{{{label}}}"] if label else []),
        r"\smallskip",
        *body,
        *([rf"\par\smallskip\parbox{{0.9\linewidth}}{{\footnotesize {escape(note)}}}"] if note else []),
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"


def _pages(table: Table) -> Iterator[range]:
    first = used = 0
    for row in range(table.height):
        lines = 1 + max(len(column.cells[row]) for column in table.columns) // _CHARACTERS_A_LINE
        if lines > _LINES_A_PAGE:
            raise SettingsError(f"Row {row + 1} of {table.title} has text too long for a page. Use .csv or .xlsx.")
        if used + lines > _LINES_A_PAGE:
            yield range(first, row)
            first, used = row, 0
        used += lines
    yield range(first, table.height)


def _alignment(column: Column) -> str:
    if column.kind == "number":
        return "r"
    return _WRAPPED if any(len(cell) > _CHARACTERS_A_LINE for cell in column.cells) else "l"


def _cell(column: Column, row: int) -> str:
    text = escape(column.cells[row])
    return rf"\textbf{{\boldmath {text}}}" if row < len(column.bold) and column.bold[row] else text


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def escape(text: str) -> str:
    """A character that LaTeX's standard fonts lack is shown by its code, as [U+4E2D]."""
    plain = unicodedata.normalize("NFC", " ".join(text.split()))
    # Two hyphens would join into a dash.
    return "{}".join("".join(map(_character, part)) for part in re.split("(?<=-)(?=-)", plain))


def _character(character: str) -> str:
    if character in _COMMANDS:
        return _COMMANDS[character]
    is_latin = character <= _LAST_LATIN_LETTER and _ACCENTED.fullmatch(unicodedata.normalize("NFD", character))
    return character if " " <= character <= "~" or is_latin else f"{{[}}U+{ord(character):04X}{{]}}"
