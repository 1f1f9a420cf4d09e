"""The feature store: the panel by calendar year, read back as tables or as the arrays that models fit on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from premia_features.design import NO_INDUSTRY, Panel
from premia_schemas.errors import InputError, StoreError
from premia_schemas.inputs import YearRows
from premia_store.artefact import Address, Artefact
from premia_store.fingerprints import column_fingerprints, fingerprint
from premia_store.store import Store, Transaction

PANEL_YEARS = "panel"


@dataclass(frozen=True)
class StoredYear:
    address: Address
    rows: int
    scored_rows: int
    """Those with a return."""
    scored_months: int
    content: str
    """A fingerprint of all that a model can see of the year, industries apart."""
    industries: str
    columns: dict[str, str]
    """A fingerprint of each scaled feature."""


def put_year(
    store: Store,
    transaction: Transaction,
    year: int,
    panel: pl.DataFrame,
    raw: pl.DataFrame,
    macro: pl.DataFrame,
    macro_variables: Sequence[str],
) -> StoredYear:
    """Stages a year, unless the store already has these very values."""
    tables = {"panel": panel, "raw": raw, "macro": macro}
    columns = {name: column_fingerprints(table) for name, table in tables.items()}
    basis = {name: fingerprint(hashes) for name, hashes in columns.items()}
    address = Address(PANEL_YEARS, str(year), fingerprint(basis))
    if store.find(address) is None:
        transaction.put(PANEL_YEARS, str(year), basis, tables, facts={})
    features = {name: columns["panel"][name] for name in raw.columns}
    seen = [features, [columns["panel"][name] for name in ("stock", "month", "excess_return")]]
    seen.append([f"{name} {columns['macro'][name]}" for name in macro_variables])
    scored = panel.select("month", "excess_return").drop_nulls()["month"]
    return StoredYear(
        address, len(panel), len(scored), scored.n_unique(), fingerprint(seen), columns["panel"]["industry"], features
    )


def feature_versions(years: Sequence[StoredYear]) -> dict[str, str]:
    """A feature's version is a fingerprint of its scaled values, over the years given."""
    return {name: fingerprint([year.columns[name] for year in years])[:12] for name in years[0].columns}


class FeatureStore:
    """One build of the features. `index` is the artefact that lists its years."""

    def __init__(self, store: Store, index: Artefact) -> None:
        self._store, self.index = store, index
        self.features: list[str] = index.facts["features"]
        self.macro_variables: list[str] = index.facts["macro_variables"]
        self.years = {
            int(year): StoredYear(**fields | {"address": Address(*fields["address"])})
            for year, fields in index.facts["years"].items()
        }
        self._loaded: set[int] = set()

    @property
    def rows_by_year(self) -> dict[int, YearRows]:
        return {year: YearRows(stored.rows, stored.scored_rows) for year, stored in self.years.items()}

    def table(self, name: str, years: Sequence[int] | None = None, columns: list[str] | None = None) -> pl.DataFrame:
        """`panel`, `raw` or `macro`, for some years or all."""
        return pl.concat(self._year(year).table(name, columns) for year in years or self.years)

    def scored(self, years: Sequence[int]) -> Panel:
        """The rows that have returns, in a run of years. Each year is read once, and then shared."""
        bounds = np.cumsum([0, *(stored.scored_months for stored in self.years.values())])
        first_month = dict(zip(self.years, bounds, strict=False))
        for year in sorted(set(years) - self._loaded):
            read = self._panel(year, self.features, scored_only=True)
            room = self._history.window(first_month[year], first_month[year] + self.years[year].scored_months)
            room.characteristics[:], room.returns[:], room.industry[:] = (
                read.characteristics,
                read.returns,
                read.industry,
            )
            self._loaded.add(year)
        return self._history.window(first_month[years[0]], first_month[years[-1]] + self.years[years[-1]].scored_months)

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
