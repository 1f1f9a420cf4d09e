"""A user's own table of any shape, for commands that learn from one without a study."""

from premia_sources.any_table.encoding import TableEncoding, fit_encoding
from premia_sources.any_table.opening import TableLike, has_columns
from premia_sources.any_table.reading import read_any_table
from premia_sources.any_table.table import AnyTable

__all__ = ["AnyTable", "TableEncoding", "TableLike", "fit_encoding", "has_columns", "read_any_table"]
