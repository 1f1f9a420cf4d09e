"""The former home of `check_unit`."""

from premia_sources.return_values import check_unit

__all__ = ["check_unit"]
