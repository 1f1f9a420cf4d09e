"""The panel is stored a calendar year at a time, with fingerprints of what a model can see of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from premia_store.artefact import Address
from premia_store.fingerprints import column_fingerprints, fingerprint
from premia_store.store import Store
from premia_store.transaction import Transaction

if TYPE_CHECKING:
    from premia_features.panel import PanelYear

PANEL_YEARS = "panel"


@dataclass(frozen=True)
class Seen:
    """Fingerprints of what a model can see of some rows."""

    values: str
    industries: str
    features: dict[str, str]
    scored_months: int

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(fields["values"], fields["industries"], fields["features"], fields["scored_months"])


@dataclass(frozen=True)
class StoredYear:
    address: Address
    rows: int
    scored_rows: int
    """Those with a return."""
    whole: Seen
    settled: Seen
    """The rows whose targets are known by the year's end: all of them, or at a 12-month horizon January's."""

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        whole, settled = Seen.from_json(fields["whole"]), Seen.from_json(fields["settled"])
        return cls(Address(*fields["address"]), fields["rows"], fields["scored_rows"], whole, settled)


def put_year(
    store: Store, transaction: Transaction, built: "PanelYear", macro_variables: Sequence[str], horizon: int
) -> StoredYear:
    """Stages a year, unless the store already has these very values."""
    tables = {"panel": built.panel, "raw": built.raw, "descriptors": built.descriptors, "macro": built.macro}
    hashes = {name: column_fingerprints(table) for name, table in tables.items()}
    basis = {name: fingerprint(columns) for name, columns in hashes.items()}
    address = Address(PANEL_YEARS, str(built.year), fingerprint(basis))
    if store.find(address) is None:
        transaction.put(PANEL_YEARS, str(built.year), basis, tables, facts={})

    def seen(rows: pl.DataFrame, panel: dict[str, str], macro: dict[str, str]) -> Seen:
        features = {name: panel[name] for name in built.raw.columns}
        keys = [panel[name] for name in ("stock", "month", "excess_return")]
        # As lists, because a fitted model knows its predictors only by their order.
        values = fingerprint([list(features.items()), keys, [(name, macro[name]) for name in macro_variables]])
        scored_months = rows["month"].filter(rows["excess_return"].is_not_null()).n_unique()
        return Seen(values, panel["industry"], features, scored_months)

    whole = settled = seen(built.panel, hashes["panel"], hashes["macro"])
    if horizon > 1:
        panel, macro = (
            table.filter(pl.col("month").dt.month() + horizon <= 13) for table in (built.panel, built.macro)
        )
        settled = seen(panel, column_fingerprints(panel), column_fingerprints(macro))
    return StoredYear(address, len(built.panel), built.panel["excess_return"].count(), whole, settled)


def feature_versions(years: Sequence[Seen]) -> dict[str, str]:
    """A feature's version is a fingerprint of its scaled values, over the years given."""
    return {name: fingerprint([year.features[name] for year in years])[:12] for name in years[0].features}
