"""Tables of returns: CRSP's in every layout, its delistings, and any other that is long or wide, daily or monthly."""

from premia_sources.returns.merging import ReturnTables, merge_returns
from premia_sources.returns.reading import ReturnFile, read_returns

__all__ = ["ReturnFile", "ReturnTables", "merge_returns", "read_returns"]
