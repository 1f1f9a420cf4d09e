"""Phrases that several messages share."""

from collections.abc import Iterable

IN_ENTRY = "in the file's [[inputs]] entry"


def listing(items: Iterable[str], most: int = 8) -> str:
    names = list(items)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
