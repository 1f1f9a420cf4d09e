"""Opens every input, reads each by its layout, and merges those of a kind."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain
from types import MappingProxyType
from typing import Any, TypeVar

from premia_schemas import input_tables
from premia_schemas.input_settings import InputFile
from premia_schemas.inputs import Inputs
from premia_schemas.ledger import Ledger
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
from premia_sources.layouts.characteristics import CharacteristicsFile, merge_characteristics, read_characteristics
from premia_sources.layouts.crsp import merge_crsp, read_crsp
from premia_sources.layouts.factors import factor_models, merge_factors, read_factors
from premia_sources.layouts.industries import merge_industries, read_industries
from premia_sources.layouts.links import check_identifiers, find_link, read_links
from premia_sources.layouts.macro import merge_goyal, merge_user_macro, read_goyal, read_user_macro
from premia_sources.layouts.recognition import Layout, recognise
from premia_sources.layouts.signals import SignalFile, merge_signals, read_signals
from premia_sources.prices.merging import merge_prices
from premia_sources.prices.price_file import PriceFile
from premia_sources.prices.shapes import read_prices
from premia_sources.reshaping import in_long_form
from premia_sources.source import Source

_CHARACTERISTICS_LAYOUTS = {
    Layout.DATASHARE: vendors.datashare,
    Layout.JKP: vendors.jkp,
    Layout.CHEN_ZIMMERMANN: vendors.chen_zimmermann,
    Layout.LONG_TABLE: vendors.long_table,
}


Part = TypeVar("Part")


class _OpenInputs:
    """Every header is read first, so that a wrong file is refused before a large one is parsed."""

    def __init__(
        self,
        files: Sequence[InputFile],
        frames: Mapping[str, Any],
        ledger: Ledger,
        on_file: Callable[[str], None] | None,
    ) -> None:
        stocks, self.industries = StockNames(), IndustryCodes()
        self._on_file = on_file
        self._sources: dict[str, list[Source]] = {}
        for name, entry in name_inputs(files).items():
            tables = open_tables(name, entry, key_names(entry), frames.get(entry.path))
            self._sources[name] = in_long_form(
                [Source(name, t, entry, ledger, stocks, self.industries) for t in tables]
            )
        self.layouts = {name: recognise(sources) for name, sources in self._sources.items()}
        self.link_tables = self._firsts(Layout.LINKS)
        found = {source.name: find_link(source, self.link_tables) for source in self._firsts(Layout.SIGNALS)}
        self.links = {name: link for name, link in found.items() if link}
        self._check_identifiers()
        self.simulated = any(source.is_simulated for sources in self._sources.values() for source in sources)

    def _firsts(self, layout: Layout) -> list[Source]:
        return [sources[0] for name, sources in self._sources.items() if self.layouts[name] is layout]

    def _check_identifiers(self) -> None:
        # Tables that only add to the others come last, so that they are the ones asked to change.
        added = (Layout.SIGNALS, Layout.INDUSTRIES, Layout.LINKS)
        columns = []
        for name in sorted(self.layouts.keys() - self.links, key=lambda name: (self.layouts[name] in added, name)):
            source = self._sources[name][0]
            # JKP's id is the permno, for the stocks that have one.
            is_jkp = self.layouts[name] is Layout.JKP and "stock" not in source.entry.columns
            columns.append((source, "permno" if is_jkp else source.column_for("stock")))
        check_identifiers(columns)

    def read(self, layouts: Collection[Layout], reader: Callable[..., Part]) -> list[Part]:
        """Gives the reader the tables of each input that has one of the layouts."""
        parts = []
        for name, layout in self.layouts.items():
            if layout in layouts:
                if self._on_file:
                    self._on_file(name)
                with blaming(name):
                    parts.append(reader(*self._sources[name]))
        return parts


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
    ledger = Ledger()
    opened = _OpenInputs(files, frames, ledger, on_file)
    wanted = None if characteristics is None else set(map(plain_name, characteristics))

    def read_by_layout(*sources: Source) -> list[CharacteristicsFile]:
        return read_characteristics(sources, _CHARACTERISTICS_LAYOUTS[opened.layouts[sources[0].name]], wanted)

    def read_any_signals(*sources: Source) -> list[SignalFile]:
        return read_signals(sources, opened.links.get(sources[0].name))

    def read_any_prices(*sources: Source) -> list[PriceFile]:
        return read_prices(sources, opened.layouts[sources[0].name] is Layout.WIDE_PRICES, settings)

    # Each kind is merged before the next is read, so that CRSP's working memory is free again before the
    # characteristics arrive. This order also settles whose spelling of a ticker the other files follow.
    crsp = list(chain.from_iterable(opened.read((Layout.CRSP_LEGACY, Layout.CRSP_CIZ), read_crsp)))
    returns = merge_crsp(crsp, settings, ledger) if crsp else None
    del crsp
    parts = list(chain.from_iterable(opened.read(_CHARACTERISTICS_LAYOUTS, read_by_layout)))
    table = merge_characteristics(parts, ledger) if parts else None
    prices = opened.read((Layout.LONG_PRICES, Layout.WIDE_PRICES, Layout.TICKER_PRICES), read_any_prices)
    signals = list(chain.from_iterable(opened.read((Layout.SIGNALS,), read_any_signals)))
    links = read_links(opened.link_tables, opened.links.values(), ledger)
    industries = opened.read((Layout.INDUSTRIES,), read_industries)
    vintages = opened.read((Layout.GOYAL,), read_goyal)
    factors = opened.read((Layout.FRENCH, Layout.FACTORS), read_factors)
    inputs = Inputs(
        characteristics=table,
        returns=returns,
        prices=merge_prices(list(chain.from_iterable(prices)), ledger) if prices else None,
        macro=merge_goyal(vintages, ledger) if vintages else None,
        user_macro=merge_user_macro(opened.read((Layout.MACRO,), read_user_macro), ledger),
        factors=merge_factors(factors, ledger) if factors else None,
        factor_models=factor_models(factors),
        factor_rate_first=any(file.is_declared and "rf" in file.rows for file in factors),
        industries=merge_industries(industries, ledger) if industries else None,
        industry_names=tuple(opened.industries.names),
        signals=merge_signals(signals, links, ledger),
        accounting=ledger.accounting,
        layouts={name: layout.value for name, layout in opened.layouts.items()},
        notes=ledger.notes,
        caveats=ledger.caveats,
        simulated=opened.simulated,
    )
    _validate(inputs)
    return inputs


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
