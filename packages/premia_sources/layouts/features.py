"""Which columns of a table are features, and what they are called."""

import re
from collections.abc import Collection

from premia_schemas.errors import EntryError
from premia_schemas.inputs import DESCRIPTORS
from premia_sources.column_names import IDENTIFIERS, bare_name
from premia_sources.source import Source
from premia_sources.wording import IN_ENTRY

_RESERVED = {"stock", "month", "date", "input", "ret", "excess_return", *DESCRIPTORS}
_RENAMED = {"mve": "mvel1"}


def feature_columns(source: Source, taken: Collection[str | None]) -> dict[str, str]:
    """Each feature's column, in order of name: all but those `taken` and further names for stock and date."""
    features = {}
    for column in source.columns:
        if column in taken or bare_name(column) in IDENTIFIERS:
            continue
        # Polars takes * and ^...$ for patterns that select other columns.
        if column in _RESERVED or re.fullmatch(r"\*|\^.*\$", column):
            raise EntryError(
                f"{source.name}: a feature cannot be called {column}, which has its own meaning in a study. "
                f"Rename the column, or list it under ignore {IN_ENTRY}."
            )
        name = _RENAMED.get(column, column)
        features[column if name in source.columns else name] = column
    if not features:
        raise source.lacks("feature", "Add a column of numbers.")
    return dict(sorted(features.items()))
