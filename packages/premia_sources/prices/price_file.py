"""One download's prices, and the count of its rows as they are dropped."""

import polars as pl

from premia_sources.containers.table import LINE
from premia_sources.source import Source

# Working columns: which of its input's files a row is from; whether it has been put on the base of another
# download; whether its file has only one close; and the day of a monthly price's last trade.
FILE, IS_REBASED, IS_LONE, LAST_TRADE = "FILE", "IS_REBASED", "IS_LONE", "LAST_TRADE"
OTHER = "OTHER "
"""Goes before the name of a column of unknown meaning, which may prove to hold the total return."""

FOLLOWS = pl.col("stock") == pl.col("stock").shift()
IN_ONE_FILE = FOLLOWS & (pl.col(FILE) == pl.col(FILE).shift()) & (pl.col("input") == pl.col("input").shift())


def log_move(column: str) -> pl.Expr:
    """From the row above, in a table sorted by stock and date."""
    return pl.when(FOLLOWS).then(pl.col(column).log().diff())


class PriceFile:
    def __init__(self, source: Source, rows: pl.DataFrame, is_wide: bool) -> None:
        self.source, self.name, self.rows, self._is_wide = source, source.name, rows, is_wide

    def narrow(self, rows: pl.DataFrame, reason: str) -> None:
        before = self._rows_of_file()
        self.rows = rows
        self.source.accounting.drop(self.name, reason, before - self._rows_of_file())

    def drop(self, unwanted: pl.Expr, reason: str) -> None:
        if self.rows.select(unwanted.any()).item():
            self.narrow(self.rows.remove(unwanted), reason)

    def keep_the_rest(self) -> None:
        self.source.accounting.keep(self.name, self._rows_of_file())

    def _rows_of_file(self) -> int:
        """A wide file's row holds many prices, and is dropped only with the last of them."""
        return self.rows.select(FILE, LINE).n_unique() if self._is_wide else self.rows.height
