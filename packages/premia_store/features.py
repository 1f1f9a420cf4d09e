"""The feature store: the panel by calendar year, read back as tables or as the arrays that models fit on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from premia_features.design import NO_INDUSTRY, Panel
from premia_schemas.errors import InputError, StoreError
from premia_schemas.inputs import YearRows
from premia_store.artefact import Address, Artefact
from premia_store.fingerprints import column_fingerprints, fingerprint
from premia_store.store import Store, Transaction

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
        whole, settled = Seen(**fields["whole"]), Seen(**fields["settled"])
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
        values = fingerprint([features, keys, [(name, macro[name]) for name in macro_variables]])
        return Seen(
            values, panel["industry"], features, rows["month"].filter(rows["excess_return"].is_not_null()).n_unique()
        )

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


class FeatureStore:
    """One build of the features. `index` is the artefact that lists its years."""

    def __init__(self, store: Store, index: Artefact) -> None:
        self._store, self.index = store, index
        self.features: list[str] = index.facts["features"]
        self.macro_variables: list[str] = index.facts["macro_variables"]
        self.horizon: int = index.facts["horizon"]
        self.years = {int(year): StoredYear.from_json(fields) for year, fields in index.facts["years"].items()}
        self._loaded: set[int] = set()

    @property
    def rows_by_year(self) -> dict[int, YearRows]:
        return {year: YearRows(stored.rows, stored.scored_rows) for year, stored in self.years.items()}

    def table(self, name: str, years: Sequence[int] | None = None, columns: list[str] | None = None) -> pl.DataFrame:
        """`panel`, `raw`, `descriptors` or `macro`, for some years or all."""
        return pl.concat(self._year(year).table(name, columns) for year in years or self.years)

    def known(self, years: Sequence[int], before: int) -> list[Seen]:
        """Of each of these years, the part whose targets are known when the year `before` begins."""
        return [self.years[year].settled if year == before - 1 else self.years[year].whole for year in years]

    def scored(self, years: Sequence[int], before: int) -> Panel:
        """That part's rows that have returns, for a run of years. Each year is read once, and then shared."""
        bounds = np.cumsum([0, *(stored.whole.scored_months for stored in self.years.values())])
        first_month = dict(zip(self.years, bounds, strict=False))
        for year in sorted(set(years) - self._loaded):
            read = self._panel(year, self.features, scored_only=True)
            room = self._history.window(first_month[year], first_month[year] + len(read.macro))
            room.characteristics[:] = read.characteristics
            room.returns[:], room.industry[:] = read.returns, read.industry
            self._loaded.add(year)
        months = sum(part.scored_months for part in self.known(years, before))
        return self._history.window(first_month[years[0]], first_month[years[0]] + months)

    def to_forecast(self, year: int) -> Panel:
        """Every row of a year, with the returns blanked."""
        panel = self._panel(year, self.features, scored_only=False)
        return replace(panel, returns=np.full_like(panel.returns, np.nan))

    def as_of(self, rows: pl.DataFrame, scaled: bool) -> pl.DataFrame:
        """`rows` with each feature as it stood at the start of the month that holds the row's date."""
        day = next((name for name in ("date", "month") if name in rows.columns), None)
        if "stock" not in rows.columns or day is None:
            raise InputError(f"The rows need the columns stock and date; they have {', '.join(rows.columns)}.")
        try:
            date = pl.col(day).str.to_date("%Y-%m-%d") if rows.schema[day] == pl.String else pl.col(day).dt.date()
            stock = pl.col("stock").cast(pl.Int64) if rows.schema["stock"].is_numeric() else pl.col("stock")
            # As between input files, a ticker is the same stock in any letter case.
            keys = rows.select(stock=stock.cast(pl.String).str.to_lowercase(), month=date.dt.month_end())
        except pl.exceptions.PolarsError as error:
            raise InputError(f"The rows' {day} column must hold dates, or text like 1987-05-29.") from error
        found = []
        for year in sorted(set(keys["month"].dt.year()) & set(self.years)) or [min(self.years)]:
            panel = self.table("panel", [year], [*keys.columns, *self.features * scaled])
            values = panel if scaled else panel.hstack(self.table("raw", [year]))
            found.append(values.with_columns(pl.col("stock").str.to_lowercase()).join(keys, keys.columns, "semi"))
        values = keys.join(pl.concat(found), keys.columns, "left", maintain_order="left")
        return rows.with_columns(values.select(self.features))

    @cached_property
    def _history(self) -> Panel:
        """Room for every scored row. Years that are never asked for are never touched, and cost no memory."""
        years = [self._panel(year, [], scored_only=True) for year in self.years]
        stocks = np.concatenate([np.diff(year.starts) for year in years])
        macro = np.concatenate([year.macro for year in years])
        room = np.empty((stocks.sum(), len(self.features)), np.float32)
        return Panel.of(room, np.empty(len(room)), stocks, macro, names=tuple(self.features))

    def _panel(self, year: int, features: list[str], scored_only: bool) -> Panel:
        rows = self.table("panel", [year], ["month", "excess_return", "industry", *features])
        if scored_only:
            rows = rows.drop_nulls("excess_return")
        months = rows.group_by("month", maintain_order=True).len()
        macro = months.join(self.table("macro", [year]), "month", maintain_order="left")
        state = np.array([macro[name] for name in self.macro_variables]).reshape(len(self.macro_variables), len(macro))
        return Panel.of(
            rows.select(features).to_numpy(order="c"),
            rows["excess_return"].to_numpy(),
            months["len"].to_numpy(),
            state.T,
            rows["industry"].fill_null(NO_INDUSTRY).cast(pl.UInt8).to_numpy(),
            tuple(features),
        )

    def _year(self, year: int) -> Artefact:
        artefact = self._store.find(self.years[year].address)
        if artefact is None:
            raise StoreError(f"The stored features for {year} are damaged. `premia run` rebuilds them.")
        return artefact
