"""Refuses inputs that number their stocks in different systems. The numbers overlap, so they would join by chance."""

from collections.abc import Mapping

from premia_schemas.errors import EntryError
from premia_sources.column_names import bare_name
from premia_sources.layouts.recognition import Layout
from premia_sources.source import Source
from premia_sources.wording import IN_ENTRY

_SYSTEM_OF_COLUMN = {
    "permno": "permno", "lpermno": "permno", "permco": "permco", "lpermco": "permco", "gvkey": "gvkey", "cik": "cik",
}  # fmt: skip
_ADDED_TO_OTHERS = (Layout.SIGNALS, Layout.INDUSTRIES)


def check_identifiers(layouts: Mapping[Source, Layout]) -> None:
    # Tables that only add to the others come last, so that they are the ones asked to change.
    ordered = sorted(layouts, key=lambda source: layouts[source] in _ADDED_TO_OTHERS)
    systems = [(source, system) for source in ordered if (system := _system(source, layouts[source]))]
    for source, system in systems[1:]:
        first, wanted = systems[0]
        if system == wanted:
            continue
        if column := source.find(*(name for name, meant in _SYSTEM_OF_COLUMN.items() if meant == wanted)):
            advice = f'Set a role and columns = {{ stock = "{column}" }} {IN_ENTRY}.'
        else:
            advice = f"Add each row's {wanted} to {source.name}, from a link table such as CRSP/Compustat Merged."
        raise EntryError(
            f"{source.name} names stocks by {system} and {first.name} by {wanted}, so equal numbers are "
            f"different firms. {advice}"
        )


def _system(source: Source, layout: Layout) -> str | None:
    # JKP's id is the permno, for the stocks that have one.
    column = "permno" if layout is Layout.JKP else source.column_for("stock")
    return _SYSTEM_OF_COLUMN.get(bare_name(column or ""))
