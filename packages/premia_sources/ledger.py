"""What one reading of the inputs has to report beside its tables."""

from collections import Counter

from premia_schemas.inputs import Count


class Ledger:
    def __init__(self) -> None:
        self._rows: Counter[tuple[str, str]] = Counter()
        self._notes: set[str] = set()

    def keep(self, name: str, rows: int) -> None:
        self._rows[name, "kept"] += rows

    def drop(self, name: str, reason: str, rows: int) -> None:
        self._rows[name, f"dropped: {reason}"] += rows

    def note(self, text: str) -> None:
        self._notes.add(text)

    @property
    def accounting(self) -> tuple[Count, ...]:
        return tuple(Count(*key, rows) for key, rows in sorted(self._rows.items()) if rows)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(sorted(self._notes))
