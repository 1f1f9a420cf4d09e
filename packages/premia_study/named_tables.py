"""What the results of `evaluate`, `backtest`, `signal` and `sweep` share."""

from collections.abc import Iterator, Mapping

import polars as pl

from premia_schemas.errors import SettingsError


class NamedTables(Mapping[str, pl.DataFrame]):
    """A result that can be read as a mapping of its tables."""

    tables: dict[str, pl.DataFrame]

    def table(self, name: str) -> pl.DataFrame:
        """One of its tables, as a polars frame."""
        if name not in self.tables:
            raise SettingsError(f"There is no table {name!r} here. Choose from {', '.join(self.tables)}.")
        return self.tables[name]

    def __getitem__(self, name: str) -> pl.DataFrame:
        return self.tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)
