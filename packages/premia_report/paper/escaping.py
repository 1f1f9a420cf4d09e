"""Any text as LaTeX that prints it, under pdflatex with its default fonts."""

import re
import unicodedata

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


def escape(text: str) -> str:
    """A character that those fonts lack is shown by its code, as [U+4E2D]."""
    plain = unicodedata.normalize("NFC", " ".join(text.split()))
    # Two hyphens would join into a dash.
    return "{}".join("".join(map(_character, part)) for part in re.split("(?<=-)(?=-)", plain))


def _character(character: str) -> str:
    if character in _COMMANDS:
        return _COMMANDS[character]
    is_latin = character <= _LAST_LATIN_LETTER and _ACCENTED.fullmatch(unicodedata.normalize("NFD", character))
    return character if " " <= character <= "~" or is_latin else f"{{[}}U+{ord(character):04X}{{]}}"
