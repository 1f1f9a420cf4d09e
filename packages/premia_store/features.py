"""The feature store: the panel by calendar year, read back as tables or as the arrays that models fit on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from premia_features.design import NO_INDUSTRY, Panel
from premia_schemas.errors import StoreError
from premia_schemas.inputs import YearRows
from premia_store.artefact import Artefact
from premia_store.panel_years import Seen, StoredYear
from premia_store.store import Store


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
