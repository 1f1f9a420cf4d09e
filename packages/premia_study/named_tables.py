"""What the results of `evaluate`, `backtest`, `signal` and `sweep` share."""

from collections.abc import Iterator, Mapping

import polars as pl


class NamedTables(Mapping[str, pl.DataFrame]):
    """A result that can be read as a mapping of its tables."""

    tables: dict[str, pl.DataFrame]

    def __getitem__(self, name: str) -> pl.DataFrame:
        return self.tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)
