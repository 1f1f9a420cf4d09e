"""Opens every input, reads each by its layout, and merges those of a kind."""

from collections.abc import Callable, Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any, TypeVar

from premia_schemas import input_tables
from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import EntryError, InputError
from premia_schemas.input_settings import InputFile
from premia_schemas.inputs import CharacteristicsTable, Inputs, PricesTable, SignalsTable
from premia_schemas.reading_settings import ReadingSettings
from premia_schemas.validation import validate
from premia_sources.cells.codes import StockNames
from premia_sources.column_names import plain_name
from premia_sources.containers.header import key_names
from premia_sources.containers.opening import open_tables
from premia_sources.containers.table import blaming
from premia_sources.industry_codes import IndustryCodes
from premia_sources.input_names import name_inputs
from premia_sources.layouts import vendors
from premia_sources.layouts.characteristics import merge_characteristics, read_characteristics
from premia_sources.layouts.factors import factor_models, merge_factors, read_factors
from premia_sources.layouts.industries import merge_industries, read_industries
from premia_sources.layouts.links import check_identifiers, find_link, read_links
from premia_sources.layouts.macro import merge_goyal, merge_user_macro, read_goyal, read_user_macro
from premia_sources.layouts.recognition import PRICE_LAYOUTS, RETURN_LAYOUTS, Layout, recognise_all
from premia_sources.layouts.signals import merge_signals, read_signals
from premia_sources.messages import IN_ENTRY, listing
from premia_sources.prices.merging import merge_prices
from premia_sources.prices.price_file import PriceFile
from premia_sources.prices.shapes import read_prices, read_wide_fields, wide_fields
from premia_sources.reshaping import in_long_form, market_data_apart
from premia_sources.returns import ReturnTables, merge_returns, read_returns
from premia_sources.source import Source

_DESCRIBE = {
    Layout.DATASHARE: vendors.datashare,
    Layout.JKP: vendors.jkp,
    Layout.CHEN_ZIMMERMANN: vendors.chen_zimmermann,
    Layout.LONG_TABLE: vendors.long_table,
}

Part = TypeVar("Part")


def read_inputs(
    files: Sequence[InputFile],
    settings: ReadingSettings,
    characteristics: Sequence[str] | None = None,
    on_file: Callable[[str], None] | None = None,
    frames: Mapping[str, Any] = MappingProxyType({}),
) -> Inputs:
    """Reads the files, whose paths must be absolute. Any fault in them raises `InputError`.

    Only the `characteristics` named are parsed from tables of characteristics; None means all.
    `on_file` is given each input's name as its reading starts.
    An entry whose path is a key of `frames` is read from that pandas or polars frame, as if it were the file.
    """
    reader = _Reader(files, frames, settings, on_file)
    accounting = reader.accounting
    # Each kind is merged before the next is read, so that CRSP's working memory is free again before the
    # characteristics arrive. This order also settles whose spelling of a ticker the other files follow.
    returns = reader.returns()
    table = reader.characteristics(None if characteristics is None else set(map(plain_name, characteristics)))
    prices, signals = reader.prices(), reader.signals()
    industries = reader.each((Layout.INDUSTRIES,), read_industries)
    vintages = reader.each((Layout.GOYAL,), read_goyal)
    factors = reader.each((Layout.FRENCH, Layout.FACTORS), read_factors)
    inputs = Inputs(
        characteristics=table,
        returns=returns.months if returns else None,
        daily_returns=returns.days if returns else None,
        returns_are_excess=returns is not None and returns.are_excess,
        prices=prices,
        macro=merge_goyal(vintages, accounting) if vintages else None,
        user_macro=merge_user_macro(reader.each((Layout.MACRO,), read_user_macro), accounting),
        factors=merge_factors(factors, accounting) if factors else None,
        factor_models=factor_models(factors),
        factor_rate_first=any(file.is_declared and "rf" in file.rows for file in factors),
        industries=merge_industries(industries, accounting) if industries else None,
        industry_names=tuple(reader.industries.names),
        signals=signals,
        accounting=accounting.counts,
        layouts={name: layout.value for name, layout in reader.layouts.items()},
        notes=accounting.notes,
        caveats=accounting.caveats,
        simulated=reader.simulated,
    )
    _validate(inputs)
    return inputs


class _Reader:
    """Every header is read first, so that a wrong file is refused before a large one is parsed."""

    def __init__(
        self,
        files: Sequence[InputFile],
        frames: Mapping[str, Any],
        settings: ReadingSettings,
        on_file: Callable[[str], None] | None,
    ) -> None:
        self.accounting, self.industries, self._settings, self._on_file = (
            RowAccounting(),
            IndustryCodes(),
            settings,
            on_file,
        )
        self._sources: dict[str, list[Source]] = {}
        stocks = StockNames()
        for name, entry in name_inputs(files).items():
            tables = open_tables(name, entry, key_names(entry), frames.get(entry.path), for_study=True)
            sources = [Source(name, table, entry, self.accounting, stocks, self.industries) for table in tables]
            sources, apart = market_data_apart(sources)
            if entry.return_month != "same" and any(source.entry.role == "returns" for source in apart):
                raise EntryError(
                    f"{name} holds a file of returns. Date each in the month in which it was earned, and set "
                    f'return_month = "same" and return_kind {IN_ENTRY}.'
                )
            self._sources |= {name: in_long_form(sources)} | {source.name: in_long_form([source]) for source in apart}
        self.layouts = recognise_all(self._sources)
        # The readers of prices and returns count their own failed downloads.
        for name in self.layouts.keys() - self._names((*PRICE_LAYOUTS, *RETURN_LAYOUTS)):
            self._leave_out_unreadable(name)
        self._link_tables = [self._sources[name][0] for name in self._names((Layout.LINKS,))]
        found = {name: find_link(self._sources[name][0], self._link_tables) for name in self._names((Layout.SIGNALS,))}
        self._links = {name: link for name, link in found.items() if link}
        self._check_identifiers()
        self._described = {
            name: list(map(_DESCRIBE[self.layouts[name]], self._sources[name])) for name in self._names(_DESCRIBE)
        }
        described = [layout for layouts in self._described.values() for layout in layouts]
        has_returns = any(layout.returns or layout.columns.get("ret") for layout in described)
        if not has_returns and not self._names((*PRICE_LAYOUTS, *RETURN_LAYOUTS)):
            for name, layouts in self._described.items():
                layouts[:] = map(vendors.with_prices_apart, self._sources[name], layouts)
        self.simulated = any(source.is_simulated for sources in self._sources.values() for source in sources)

    def _names(self, layouts: Collection[Layout]) -> list[str]:
        return [name for name, layout in self.layouts.items() if layout in layouts]

    def _leave_out_unreadable(self, name: str) -> None:
        if failed := [source.table.name for source in self._sources[name] if not source.table.header]:
            self._sources[name] = [source for source in self._sources[name] if source.table.header]
            self.accounting.keep(f"files in {name}", len(self._sources[name]))
            self.accounting.drop(f"files in {name}", "empty or damaged", len(failed))
            self.accounting.caveat(f"These are empty or damaged, and went unread: {listing(failed, 20)}.")

    def _check_identifiers(self) -> None:
        # Tables that only add to the others come last, so that they are the ones asked to change.
        added = (Layout.SIGNALS, Layout.INDUSTRIES, Layout.LINKS)
        columns = []
        for name in sorted(self.layouts.keys() - self._links, key=lambda name: (self.layouts[name] in added, name)):
            source = self._sources[name][0]
            # JKP's id is the permno, for the stocks that have one.
            is_jkp = self.layouts[name] is Layout.JKP and "stock" not in source.entry.columns
            columns.append((source, "permno" if is_jkp else source.column_for("stock")))
        check_identifiers(columns)

    def _parts(self, layouts: Collection[Layout], read: Callable[[str], Sequence[Part]]) -> list[Part]:
        parts: list[Part] = []
        for name in self._names(layouts):
            if self._on_file:
                self._on_file(name)
            with blaming(name):
                parts += read(name)
        return parts

    def each(self, layouts: Collection[Layout], read: Callable[[Source], Part]) -> list[Part]:
        return self._parts(layouts, lambda name: list(map(read, self._sources[name])))

    def returns(self) -> ReturnTables | None:
        files = self._parts(RETURN_LAYOUTS, lambda name: [read_returns(*self._sources[name])])
        for name, layouts in self._described.items():
            if sources := [layout.returns for layout in layouts if layout.returns]:
                with blaming(name):
                    files.append(read_returns(*sources))
        return merge_returns(files, self._settings, self.accounting) if files else None

    def characteristics(self, wanted: Collection[str] | None) -> CharacteristicsTable | None:
        sources, described = self._sources, self._described
        files = self._parts(_DESCRIBE, lambda name: read_characteristics(sources[name], described[name], wanted))
        return merge_characteristics(files, self.accounting) if files else None

    def prices(self) -> PricesTable | None:
        wide = self._names((Layout.WIDE_PRICES,))
        fields = wide_fields([source for name in wide for source in self._sources[name] if source.columns])
        beside = read_wide_fields(fields)

        def read(name: str) -> list[PriceFile]:
            sources = [source for source in self._sources[name] if source not in fields]
            return read_prices(sources, name in wide, beside) if sources else []

        files = self._parts(PRICE_LAYOUTS, read)
        for name, layouts in self._described.items():
            if sources := [layout.prices for layout in layouts if layout.prices]:
                with blaming(name):
                    files += read_prices(sources, is_wide=False, beside=beside)
        if fields and not files:
            raise InputError(f"By its name, {next(iter(fields)).table.name} holds no closes, and no other input does.")
        return merge_prices(files, self.accounting, self._settings) if files else None

    def signals(self) -> tuple[SignalsTable, ...]:
        files = self._parts((Layout.SIGNALS,), lambda name: read_signals(self._sources[name], self._links.get(name)))
        return merge_signals(
            files, read_links(self._link_tables, self._links.values(), self.accounting), self.accounting
        )


def _validate(inputs: Inputs) -> None:
    tables = [
        (inputs.returns, input_tables.RETURNS),
        (inputs.prices.rows if inputs.prices else None, input_tables.PRICES),
        (inputs.macro, input_tables.MACRO),
        (inputs.industries, input_tables.INDUSTRIES),
        *((table.rows, input_tables.signals_schema(table.features)) for table in inputs.signals),
    ]
    if inputs.factors is not None:
        tables.append((inputs.factors, input_tables.factors_schema(inputs.factors.columns[1:])))
    if table := inputs.characteristics:
        tables.append((table.rows, input_tables.characteristics_schema(table.features)))
    for rows, schema in tables:
        if rows is not None:
            validate(rows, schema, "What was read from the inputs")
