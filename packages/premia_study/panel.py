"""The panel: every stock-month's scaled features and excess return, held by calendar year."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import polars as pl

from premia_features.design import NO_INDUSTRY, PanelArrays
from premia_features.past import Past
from premia_features.threads import in_threads
from premia_schemas.arrays import Doubles, Floats, Integers
from premia_schemas.errors import EntryError, InputError, SettingsError
from premia_schemas.input_settings import COLUMNS_BY_ROLE, InputFile
from premia_schemas.inputs import Inputs, YearRows
from premia_schemas.panel_settings import PanelSettings
from premia_schemas.records import Fingerprints, PanelRecord
from premia_schemas.registry import PAST_SIGNALS
from premia_schemas.result_tables import table_schema
from premia_schemas.settings import Settings
from premia_study.building import Tables, build_years, feature_versions, survey
from premia_study.display import notebook_view
from premia_study.entries import Entries, Entry, as_entry, is_recognised, read_files
from premia_study.settings import new_settings
from premia_study.system import explaining_os_errors

__all__ = ["Origin", "Panel", "Tables", "as_arrays", "feature_versions"]

YearReader = Callable[[int, str, list[str] | None], pl.DataFrame]
"""(year, table, columns). The tables are panel, raw, descriptors and macro, as `PanelYear` describes them."""


@dataclass(frozen=True)
class Origin:
    """What a panel in memory was made from."""

    read: Callable[[], Inputs]
    settings: Settings


class Panel:
    """A study's rows: one for each stock and month, with the features known when the month began.

    Make one with `Panel.from_frame`, and pass it to `premia.walk_forward`.

    Attributes:
        features: The features' names, in the order in which models see them.
        macro_variables: Those that multiply the features.
        notes: How the inputs were read, and what to bear in mind.
    """

    def __init__(self, record: PanelRecord, tables: Tables, read_year: YearReader, origin: Origin | None = None):
        self.record, self.tables, self.origin, self._read_year = record, tables, origin, read_year
        self.features, self.macro_variables = record.features, record.macro_variables
        self.horizon, self.years, self.notes = record.horizon, record.years, [*record.notes, *record.caveats]
        self._loaded: set[int] = set()
        self._past: dict[int, Floats] = {}
        self._walk: Iterator[tuple[int, Floats]] | None = None

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        known_at: str | None = None,
        return_month: str | None = None,
        return_kind: str | None = None,
        macro: Any = None,
        factors: Any = None,
        industry: Any = None,
        inputs: Sequence[Any] = (),
        features: Sequence[str] | Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Self:
        """Lags, ranks and checks a long table of characteristics and returns, as a stored study would.

        Each month's values become 2·rank/(n + 1) − 1, and a missing one 0 (Gu, Kelly and Xiu 2020). Every row is
        accounted for, and a feature that knows its own month's return raises an error.

        Args:
            frame: A pandas or polars frame, or a path. Every column that is not named here is a feature.
            known_at: "month_start" or "month_end": when in its month a row was known. It is never guessed.
            return_month: "same" or "next": the month in which a row's return was earned.
            return_kind: "total" or "excess". It is needed when `macro` or `factors` may give a risk-free rate.
            macro: Goyal's predictors, or your own variables as known by the end of their month; a frame or a path.
            factors: Factor returns and the risk-free rate, as a frame or a path.
            industry: The column of industries, or a table of stock and industry.
            inputs: Further inputs, such as signals, as `Study.init` takes them.
            features: The features to use, or the settings of `[features]`.
            **options: Your names for columns (`stock`, `date`, `ret`, `market_cap` and so on), other keys of an
                `[[inputs]]` entry such as `ignore`, and `preset`, `universe` and `reading`.

        Example:
            >>> panel = premia.Panel.from_frame(
            ...     frame, stock="permno", date="date", ret="ret", market_cap="me",
            ...     known_at="month_end", return_month="next",
            ... )
        """
        columns = {role: options.pop(role) for role in COLUMNS_BY_ROLE["characteristics"] if role in options}
        if isinstance(industry, str):
            columns["industry"], industry = industry, None
        if return_month and not return_kind and macro is None and factors is None and not inputs:
            return_kind = "total"
        entry = {key: options.pop(key) for key in InputFile.model_fields if key in options}
        entry |= {"known_at": known_at, "return_month": return_month, "return_kind": return_kind}
        entry["columns"] = {role: name for role, name in (entry.get("columns", {}) | columns).items() if name}
        if known_at or return_month:
            entry.setdefault("role", "characteristics")
        if unknown := options.keys() - {"preset", *PanelSettings.model_fields}:
            raise SettingsError(f"from_frame has no argument {min(unknown)}. {_where_it_goes(min(unknown))}")
        if isinstance(features, str) and features != "all":
            features = [features]
        if features is not None:
            options["features"] = features if isinstance(features, Mapping) else {"characteristics": features}
        others = {"macro": macro, "factors": factors, "industries": industry}
        given = [as_entry(frame) | {key: value for key, value in entry.items() if value not in (None, {})}]
        given += [_companion(table, role) for role, table in others.items() if table is not None]
        try:
            with explaining_os_errors():
                return cls._of_entries([*given, *map(as_entry, inputs)], options)
        except EntryError as error:
            raise InputError(f"{error}\nGive such settings as arguments of from_frame.") from error

    @classmethod
    def _of_entries(cls, given: Sequence[dict[str, Any]], options: Mapping[str, Any]) -> Self:
        found = Entries.drafted(given)
        if found.questions:
            raise EntryError(found.unanswered(lambda setting: setting.removeprefix("columns.")))
        settings, notes = new_settings({**options, "inputs": found.entries}, None, None), list[str]()
        if settings.features.characteristics != "all" and "characteristics" not in options.get("features", {}):
            _, settings, notes = survey(read_files(settings.inputs, settings, frames=found.frames), settings)
        panel = cls.in_memory(Origin(partial(read_files, settings.inputs, settings, frames=found.frames), settings))
        panel.notes[:0] = [*found.notes, *notes]
        return panel

    @classmethod
    def in_memory(cls, origin: Origin) -> Self:
        years: dict[int, Tables] = {}

        def keep(year: int, tables: Tables, key: Mapping[str, str]) -> None:
            if origin.settings.features.scaling == "rank":
                # Beside their ranks, raw values only tell which are missing, and two bits each will do for that.
                tables = {**tables, "raw": tables["raw"].fill_nan(None).cast(pl.Boolean)}
            years[year] = tables

        record, tables = build_years(origin.read, origin.settings, keep)
        return cls(record, tables, lambda year, name, columns: years[year][name].select(columns or pl.all()), origin)

    def table(self, name: str) -> pl.DataFrame:
        """One of the tables that need no model, as a polars frame.

        Args:
            name: "panel", "macro", "accounting", "features", "leak_check", "inputs", "industry_fill" or
                "fama_macbeth".

        Example:
            >>> panel.table("accounting")
        """
        if table_schema(name).source != "features":
            raise SettingsError(f"A panel has no table {name!r}. The result of walk_forward has it.")
        if name == "panel":
            return self.with_industry_names(self.rows(name)).with_columns(self.countries())
        if name == "fama_macbeth":
            from premia_evaluation.fama_macbeth import fama_macbeth

            return fama_macbeth(self.history(), self.horizon)
        return self.rows(name) if name == "macro" else self.tables[name]

    def with_industry_names(self, table: pl.DataFrame) -> pl.DataFrame:
        """Where the inputs name their industries, a table with industry codes gets `industry_name` as well."""
        names = self.record.industry_names
        if not names or "industry" not in table or "industry_name" in table:
            return table
        code = pl.col("industry")
        return table.with_columns(industry_name=code.replace_strict(names, default=code.cast(pl.String)))

    def countries(self, years: Sequence[int] | None = None) -> pl.DataFrame:
        """The column `country` for these years' rows, or no column if the inputs give none."""
        return self.rows("descriptors", years).select(pl.selectors.by_name("country", require_all=False))

    def features_as_of(self, rows: Any, scaled: bool) -> pl.DataFrame:
        """Adds each feature to rows of stock and date, as it was known when the date's month began."""
        from premia_sources.any_table.as_of import as_of, years_asked

        if not scaled and self.origin and self.record.ranked:
            raise SettingsError("A panel in memory keeps only the ranks. A stored study keeps the raw values too.")

        def values(year: int) -> pl.DataFrame:
            features = self.rows("panel" if scaled else "raw", [year], self.features)
            return self.rows("panel", [year], ["stock", "month"]).hstack(features)

        return as_of(rows, map(values, [year for year in years_asked(rows) if year in self.years] or [min(self.years)]))

    def __len__(self) -> int:
        return sum(year.rows for year in self.years.values())

    def __repr__(self) -> str:
        span = f"{min(self.years)} to {max(self.years)}"
        return f"Panel of {len(self):,} stock-months from {span}, with {len(self.features)} features"

    def _repr_html_(self) -> str:
        features = self.tables["features"].select("feature", "coverage", "first_month", "last_month")
        tables = {"Features": features, "Rows": self.tables["accounting"]}
        return notebook_view(repr(self), tables, self.notes, self.record.simulated)

    @property
    def rows_by_year(self) -> dict[int, YearRows]:
        return self.record.rows_by_year

    @cached_property
    def meanings(self) -> dict[str, str]:
        return dict(self.tables["features"].select("feature", "meaning").rows()) | PAST_SIGNALS

    def rows(self, name: str, years: Sequence[int] | None = None, columns: list[str] | None = None) -> pl.DataFrame:
        """`panel`, `raw`, `descriptors` or `macro`, for some years or all."""
        return pl.concat(self._read_year(year, name, columns) for year in years or self.years)

    def values(self, feature: str) -> Floats:
        """Its scaled value in every row, and NaN where it is missing."""
        is_missing = self.rows("raw", None, [feature]).to_series().cast(pl.Float32).fill_nan(None).is_null()
        return np.where(is_missing, np.float32(np.nan), self.rows("panel", None, [feature]).to_series().to_numpy())

    def known(self, years: Sequence[int], before: int) -> list[Fingerprints]:
        """Of each of these years, the part whose targets are known when the year `before` begins."""
        return [self.years[year].settled if year == before - 1 else self.years[year].whole for year in years]

    def scored(self, years: Sequence[int], before: int) -> PanelArrays:
        """That part's rows that have returns, for a run of years. Each year is read once, and then shared."""
        bounds = np.cumsum([0, *(record.whole.scored_months for record in self.years.values())])
        first_month = dict(zip(self.years, bounds, strict=False))
        history = self._history

        def load(year: int) -> None:
            read = self._arrays(year, self.features, scored_only=True)
            room = history.window(first_month[year], first_month[year] + len(read.macro))
            room.characteristics[:] = read.characteristics
            room.returns[:], room.industry[:] = read.returns, read.industry
            self._loaded.add(year)

        in_threads(load, sorted(set(years) - self._loaded))
        months = sum(part.scored_months for part in self.known(years, before))
        window = history.window(first_month[years[0]], first_month[years[0]] + months)
        return replace(window, read_past=lambda: self._scored_past(years)[: len(window.returns)])

    def history(self) -> PanelArrays:
        """Every row that has a return."""
        return self.scored(list(self.years), before=max(self.years) + 2)

    def release_rows(self) -> None:
        """Frees what `scored` has loaded. The signals from past returns stay, being small and slow to make."""
        vars(self).pop("_history", None)
        self._loaded.clear()
        gc.collect()  # Fits that are done with refer to each other, and to the rows.

    def to_forecast(self, year: int) -> PanelArrays:
        """Every row of a year, with the returns blanked."""
        arrays = self._arrays(year, self.features, scored_only=False)
        return replace(arrays, returns=np.full_like(arrays.returns, np.nan), read_past=partial(self.past, year))

    def past(self, year: int) -> Floats:
        """The signals from past returns, for every row of a year. The years before it are walked first, once."""
        while year not in self._past:
            try:
                self._walk = self._walk or self._walk_past()
                self._past |= [next(self._walk)]
            except BaseException:
                # An interrupt ends the walk for good, so the next call begins another.
                self._walk = None
                raise
        return self._past[year]

    def _walk_past(self) -> Iterator[tuple[int, Floats]]:
        names = pl.concat(self.rows("panel", [year], ["stock"]).unique() for year in self.years)["stock"].unique()
        numbers, past = pl.Enum(names), Past(len(names), len(self.features))

        def arrays(year: int) -> tuple[Integers, Integers, Floats, Doubles, Integers]:
            rows = self.rows("panel", [year], ["stock", "month", "industry", *self.features])
            return (
                12 * year + rows["month"].dt.month().cast(pl.Int64).to_numpy(),
                rows["stock"].cast(numbers).to_physical().to_numpy(),
                rows.select(self.features).to_numpy(order="c"),
                self.rows("descriptors", [year], ["last_return"]).to_series().cast(pl.Float64).to_numpy(),
                rows["industry"].fill_null(-1).to_numpy(),
            )

        # The next year is read while this one is walked.
        years = list(self.years)
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(arrays, years[0])
            for year, following in zip_longest(years, years[1:]):
                read = coming.result()
                coming = reader.submit(arrays, following) if following else coming
                yield year, past.walk(*read)

    def _scored_past(self, years: Sequence[int]) -> Floats:
        width = self.past(years[-1]).shape[1]
        ends = np.cumsum([self.years[year].scored_rows for year in years])
        signals = np.empty((ends[-1], width), np.float32)
        parts = dict(zip(years, np.split(signals, ends[:-1]), strict=True))

        def fill(year: int) -> None:
            scored = self.rows("panel", [year], ["excess_return"]).to_series().is_not_null().arg_true()
            # Only with a mode does NumPy write straight into `out`.
            self._past[year].take(scored.to_numpy(), axis=0, out=parts[year], mode="clip")

        in_threads(fill, years)
        return signals

    @cached_property
    def _history(self) -> PanelArrays:
        """Room for every scored row. Years that are never asked for are never touched, and cost no memory."""
        years = [self._arrays(year, [], scored_only=True) for year in self.years]
        stocks = np.concatenate([np.diff(year.starts) for year in years])
        macro = np.concatenate([year.macro for year in years])
        room = np.empty((stocks.sum(), len(self.features)), np.float32)
        caps = np.concatenate([year.market_cap for year in years if year.market_cap is not None])
        arrays = room, np.empty(len(room)), stocks, macro
        return PanelArrays.of(*arrays, names=tuple(self.features), market_cap=caps, ranked=self.record.ranked)

    def _arrays(self, year: int, features: list[str], scored_only: bool) -> PanelArrays:
        rows = self.rows("panel", [year], ["month", "excess_return", "market_cap", "industry", *features])
        rows = rows.drop_nulls("excess_return") if scored_only else rows
        macro = self.rows("macro", [year]).select("month", *self.macro_variables)
        return as_arrays(rows, features, macro, self.record.ranked)


def as_arrays(rows: pl.DataFrame, features: Sequence[str], macro: pl.DataFrame, ranked: bool) -> PanelArrays:
    """`rows` are sorted by month, and have its columns of `panel`. `macro` has month and the macro variables."""
    months = (
        rows.group_by("month", maintain_order=True).agg(Stocks=pl.len()).join(macro, "month", maintain_order="left")
    )
    state = np.array([months[name] for name in macro.columns[1:]]).reshape(macro.width - 1, len(months))
    return PanelArrays.of(
        rows.select(features).to_numpy(order="c"),
        rows["excess_return"].to_numpy(),
        months["Stocks"].to_numpy(),
        state.T,
        rows["industry"].fill_null(NO_INDUSTRY).cast(pl.UInt8).to_numpy(),
        tuple(features),
        market_cap=rows["market_cap"].to_numpy(),
        ranked=ranked,
    )


def _where_it_goes(setting: str) -> str:
    for section, field in PanelSettings.model_fields.items():
        if section != "inputs" and setting in getattr(field.annotation, "model_fields", ()):
            return f'Give it as {section}={{"{setting}": ...}}.'
    return "Models' settings go to walk_forward."


def _companion(table: Any, role: str) -> Entry:
    """Goyal's predictors are known by their columns. Other macro variables count from the end of their month."""
    entry = as_entry(table, role)
    if "role" in entry or is_recognised(entry):
        return entry
    return {"role": role} | ({"lag_months": 0} if role == "macro" else {}) | entry
