"""What reading and aligning the inputs have to report: each row's outcome, notes and caveats."""

from collections import Counter
from collections.abc import Iterable

import polars as pl

from premia_schemas.inputs import Count


class RowAccounting:
    def __init__(self, accounting: Iterable[Count] = (), caveats: Iterable[str] = ()) -> None:
        self._rows = Counter({(name, outcome): rows for name, outcome, rows in accounting})
        self._notes: set[str] = set()
        self._caveats = dict.fromkeys(caveats)

    def keep(self, name: str, rows: int) -> None:
        self._rows[name, "kept"] += rows

    def drop(self, name: str, reason: str, rows: int) -> None:
        self._rows[name, f"dropped: {reason}"] += rows

    def count(self, rows: pl.DataFrame | pl.LazyFrame, outcome: pl.Expr) -> None:
        """Counts each row under its `input` and its outcome."""
        for name, text, count in rows.lazy().group_by("input", outcome.alias("outcome")).len().collect().iter_rows():
            self._rows[name, text] += count

    def filter(self, rows: pl.DataFrame, wanted: pl.Expr, otherwise: str) -> pl.DataFrame:
        """The rows that are `wanted`. The others, nulls included, are counted as dropped."""
        mask = rows.select(wanted.fill_null(False)).to_series()
        if mask.all():
            return rows
        self.count(rows.select("input").filter(~mask), pl.lit(f"dropped: {otherwise}"))
        return rows.filter(mask)

    def note(self, text: str) -> None:
        """How something was read."""
        self._notes.add(text)

    def caveat(self, text: str) -> None:
        """Something that biases the results, and is shown beside them."""
        self._caveats[text] = None

    @property
    def counts(self) -> tuple[Count, ...]:
        return tuple(Count(*key, rows) for key, rows in sorted(self._rows.items()) if rows)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(sorted(self._notes))

    @property
    def caveats(self) -> tuple[str, ...]:
        return tuple(self._caveats)

    def table(self) -> pl.DataFrame:
        """The accounting, with each input's kept rows first."""
        schema = {"input": pl.String, "outcome": pl.String, "rows": pl.Int64}
        counts = pl.DataFrame(self.counts, schema, orient="row")
        return counts.sort("input", pl.col("outcome").str.starts_with("dropped"), "outcome")
