"""Which columns of a table are features, and what they are called."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from premia_schemas.errors import EntryError
from premia_schemas.inputs import DESCRIPTORS
from premia_sources.cells.kinds import kind_of
from premia_sources.column_names import CLOSE_NAMES, IDENTIFIERS, INDUSTRY_NAMES, bare_name, is_pattern
from premia_sources.messages import IN_ENTRY, listing
from premia_sources.source import Source

# Their numbers only label things, or date them. From CRSP and Compustat, spelled as `bare_name` leaves them.
_CODES = frozenset((
    *INDUSTRY_NAMES, "sic", "sic2", "siccd", "siccode", "industry", "spcindcd", "spcseccd",
    "exchg", "exchcd", "hexcd", "exchange", "primaryexch", "shrcd", "shrcls", "distcd", "dlstcd", "issuno", "nwperm",
    "delistingcode", "country", "countrycode", "excntry",
    "fic", "loc", "state", "incorp", "addzip", "county", "ein", "phone", "fax",
    "consol", "costat", "curcd", "curcdq", "curncd", "curncdq", "datafmt", "indfmt", "popsrc", "datacqtr", "datafqtr",
    "acctstd", "acctstdq", "stko", "src", "srcq", "scf", "scfq", "upd", "updq", "final", "finalq", "fyrc", "dlrsn",
    "iid", "liid", "priusa", "prican", "prirow", "linktype", "linkprim", "linkdt", "linkenddt", "dldte", "ipodate",
    "rdq", "fdate", "fdateq", "pdate", "pdateq", "apdedate", "apdedateq", "filingdate", "releasedate", "anndats",
))  # fmt: skip
# Compustat's data codes and footnotes, such as atq_dc and sale_fn, and anyone's, such as firm_id.
_CODE_ENDING = re.compile(r"_(dc|fn\d?)$|[_ ](id|code)$")
_CLOSES = CLOSE_NAMES - {"last", "adjusted", "prccd"}
_AMOUNT = r"^\W*\d[\d.,]*\s*\D{0,4}$"
_ROWS_SEEN, _SMALLEST_DATE = 2000, 1000
_RESERVED = {"stock", "month", "date", "input", "ret", "excess_return", "release_date", *DESCRIPTORS}
_RENAMED = {"mve": "mvel1"}


@dataclass(frozen=True)
class FeatureBlocks:
    features: tuple[str, ...]
    blocks: list[pl.DataFrame]


def feature_columns(source: Source, taken: Collection[str | None]) -> dict[str, str]:
    """Each feature's column, in order of name: those of numbers that are not `taken`."""
    features = {}
    columns = numeric_columns(source, (column for column in source.columns if column not in taken))
    levels = [column for column in columns if bare_name(column) in _CLOSES]
    if levels:
        levels += [column for column in columns if bare_name(column) in ("open", "high", "low")]
        source.accounting.note(
            f"In {source.name}, price levels are not features, since vendors restate them for later splits: "
            f"{listing(levels)}. Rename one that is as traded to use it."
        )
    for column in (column for column in columns if column not in levels):
        if column in _RESERVED or is_pattern(column):
            raise EntryError(
                f"{source.name}: a feature cannot be called {column}, which has its own meaning in a study. "
                f"Rename the column, or list it under ignore {IN_ENTRY}."
            )
        name = _RENAMED.get(column, column)
        features[column if name in source.columns else name] = column
    return dict(sorted(features.items()))


def numeric_columns(source: Source, columns: Iterable[str]) -> list[str]:
    """Those that measure something. Identifiers are left out, and so, with a note, are codes, dates and text."""
    candidates = [column for column in columns if bare_name(column) not in IDENTIFIERS]
    labels = {column for column in candidates if bare_name(column) in _CODES or _CODE_ENDING.search(column)}
    labels |= _without_numbers(source, [column for column in candidates if column not in labels])
    if labels:
        source.accounting.note(
            f"In {source.name}, codes, dates and text are not features: {listing(sorted(labels), 20)}."
        )
    return [column for column in candidates if column not in labels]


def _without_numbers(source: Source, columns: Sequence[str]) -> set[str]:
    """A column that only starts with words, or holds such as 12 bps, is left in, to be read or refused."""

    def kind(cells: pl.Series) -> str:
        found = kind_of(cells, source.entry.missing)
        has_amounts = found == "text" and cells.dtype == pl.String and cells.str.contains(_AMOUNT).any()
        return "number" if has_amounts else found

    top = source.table.top(_ROWS_SEEN)
    places = {source.place(column): column for column in columns} if top.height else {}
    # Telling a kind is slow, and a folder may have hundreds of files. One small number settles most columns.
    suspects = {place: top[str(place)] for place in places if not _has_small_number(top[str(place)])}
    places = {place: places[place] for place, cells in suspects.items() if kind(cells) in ("text", "date")}
    if places:
        for block in source.table.blocks(dict.fromkeys(places, pl.String)):
            places = {place: column for place, column in places.items() if kind(block[str(place)]) != "number"}
    return set(places.values())


def _has_small_number(cells: pl.Series) -> bool:
    if cells.dtype != pl.String and not cells.dtype.is_numeric():
        return False
    return bool((np.abs(cells.cast(pl.Float64, strict=False).to_numpy()) < _SMALLEST_DATE).any())


def no_features_error(source: Source) -> Exception:
    return source.lacks("feature", "Add a column of numbers.")


def by_features(parts: Iterable[FeatureBlocks]) -> list[FeatureBlocks]:
    """Gathers the files of one folder that share a feature: a cross-section may lack one that later ones have."""
    groups: list[FeatureBlocks] = []
    for part in parts:
        sharing = [group for group in groups if set(group.features) & set(part.features)]
        groups = [group for group in groups if all(group is not other for other in sharing)]
        features = {name for group in (*sharing, part) for name in group.features}
        groups.append(FeatureBlocks(tuple(sorted(features)), [b for group in (*sharing, part) for b in group.blocks]))
    return groups
