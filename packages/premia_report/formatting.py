"""How numbers and lists are written, the same in sentences, tables and charts."""

from collections.abc import Iterable, Sequence

UNDEFINED = "–"
SIGNIFICANT_T = 1.96
"""Also the half-width of a 95% interval, in standard errors."""


def decimal(value: float | None, places: int = 2) -> str:
    """With a true minus sign, and none on a value that rounds to zero."""
    return UNDEFINED if value is None else f"{value:z,.{places}f}".replace("-", "−")


def decimals(values: Iterable[float | None], places: int = 2) -> list[str]:
    return [decimal(value, places) for value in values]


def signed(value: float, places: int = 2) -> str:
    return f"{value:+z,.{places}f}".replace("-", "−")


def percent(share: float | None, places: int = 1) -> str:
    return UNDEFINED if share is None else f"{decimal(100 * share, places)}%"


def percent_with_t(mean: float | None, t: float | None) -> str:
    """As papers print a return: 0.52 (2.10)."""
    return UNDEFINED if mean is None else f"{decimal(100 * mean)} ({decimal(t)})"


def chance(probability: float | None) -> str:
    """Rounding never makes it a certainty."""
    return "over 99.9%" if probability is not None and probability > 0.999 else percent(probability)


def p_value(p: float | None) -> str:
    return "< 0.001" if p is not None and p < 0.001 else decimal(p, 3)


def span(low: float | None, high: float | None, places: int = 2) -> str:
    return UNDEFINED if low is None else f"{decimal(low, places)} to {decimal(high, places)}"


def year_span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}–{last}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
