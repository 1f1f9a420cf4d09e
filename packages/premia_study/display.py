"""How results show themselves in a notebook."""

from collections.abc import Iterable, Mapping
from html import escape

import polars as pl

_MOST_ROWS = 24


def notebook_view(
    title: str, tables: Mapping[str, pl.DataFrame], notes: Iterable[str] = (), simulated: bool = False
) -> str:
    """HTML in which every name and note stays text."""
    parts = [f"<p><strong>{escape(title)}</strong>{' (simulated data)' if simulated else ''}</p>"]
    for caption, table in tables.items():
        shown = table.with_columns(pl.selectors.float().round(4)).to_pandas()
        html = shown.to_html(index=False, na_rep="", max_rows=_MOST_ROWS, border=0)
        parts.append(f"<p>{escape(caption)}</p>{html}")
    items = "".join(f"<li>{escape(note)}</li>" for note in notes)
    return f"<div>{''.join(parts)}<ul>{items}</ul></div>"
