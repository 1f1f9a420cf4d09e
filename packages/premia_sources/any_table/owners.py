"""Which identifiers may say whose a row is, whatever they are called."""

import polars as pl

from premia_sources.any_table.table import AnyTable
from premia_sources.column_names import USUAL_NAMES, bare_name

_TIMES = {*USUAL_NAMES["date"], "year", "fyear", "fyearq", "fqtr", "fyr", "quarter"}


def possible_owners(table: AnyTable) -> list[pl.Series]:
    """The one named like a firm's, or else all but times. A column that had no name is a row number."""
    if (firm := table.firm) is not None:
        return [firm]
    return [
        column
        for column in table.ids
        if not (column.dtype.is_temporal() or bare_name(column.name) in _TIMES or column.name.startswith("column "))
    ]
