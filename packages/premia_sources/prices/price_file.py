"""One input's prices, and the count of its rows as they are dropped."""

import polars as pl

from premia_schemas.ledger import Ledger
from premia_sources.containers.table import LINE


class PriceFile:
    def __init__(self, name: str, rows: pl.DataFrame, is_wide: bool, ledger: Ledger) -> None:
        self.name, self.rows, self._is_wide, self._ledger = name, rows, is_wide, ledger

    def narrow(self, rows: pl.DataFrame, reason: str) -> None:
        before = self._rows_of_file()
        self.rows = rows
        self._ledger.drop(self.name, reason, before - self._rows_of_file())

    def drop(self, unwanted: pl.Expr, reason: str) -> None:
        if self.rows.select(unwanted.any()).item():
            self.narrow(self.rows.remove(unwanted), reason)

    def keep_the_rest(self) -> None:
        self._ledger.keep(self.name, self._rows_of_file())

    def _rows_of_file(self) -> int:
        """A wide file's row holds many prices, and is dropped only with the last of them."""
        return self.rows[LINE].n_unique() if self._is_wide else self.rows.height
