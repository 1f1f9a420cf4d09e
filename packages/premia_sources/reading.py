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
from premia_sources.any_table.opening import open_table
from premia_sources.cells.codes import StockNames
from premia_sources.column_names import plain_name
from premia_sources.containers.header import key_names
from premia_sources.containers.opening import open_tables
from premia_sources.containers.table import Table, blaming
from premia_sources.containers.two_levels import as_long_table
from premia_sources.input_names import name_inputs
from premia_sources.layouts import characteristics_layouts
from premia_sources.layouts.characteristics import CharacteristicsFile, merge_characteristics, read_characteristics
from premia_sources.layouts.crsp import merge_crsp, read_crsp
from premia_sources.layouts.french import merge_french, read_french
from premia_sources.layouts.goyal import merge_goyal, read_goyal
from premia_sources.layouts.identifiers import check_identifiers
from premia_sources.layouts.industries import merge_industries, read_industries
from premia_sources.layouts.recognition import Layout, recognise
from premia_sources.layouts.signals import merge_signals, read_signals
from premia_sources.prices.merging import merge_prices
from premia_sources.prices.price_file import PriceFile
from premia_sources.prices.shapes import read_prices
from premia_sources.source import Source

_CHARACTERISTICS_LAYOUTS = {
    Layout.DATASHARE: characteristics_layouts.datashare,
    Layout.JKP: characteristics_layouts.jkp,
    Layout.CHEN_ZIMMERMANN: characteristics_layouts.chen_zimmermann,
    Layout.LONG_TABLE: characteristics_layouts.long_table,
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
        stocks = StockNames()
        self._on_file = on_file
        self._sources = {
            name: [Source(name, table, entry, ledger, stocks) for table in _tables(name, entry, frames)]
            for name, entry in name_inputs(files).items()
        }
        self.layouts = {name: recognise(sources) for name, sources in self._sources.items()}
        check_identifiers({self._sources[name][0]: layout for name, layout in self.layouts.items()})
        self.simulated = any(source.is_simulated for sources in self._sources.values() for source in sources)

    def read(self, layouts: Collection[Layout], reader: Callable[..., Part]) -> list[Part]:
        """Gives the reader the tables of each input that has one of the layouts. Only prices have several."""
        parts = []
        for name, layout in self.layouts.items():
            if layout in layouts:
                if self._on_file:
                    self._on_file(name)
                with blaming(name):
                    parts.append(reader(*self._sources[name]))
        return parts


def _tables(name: str, entry: InputFile, frames: Mapping[str, Any]) -> list[Table]:
    if entry.path not in frames:
        return open_tables(name, entry, key_names(entry))
    table = open_table(frames[entry.path], (), None)
    table.name = name
    return [as_long_table(table)]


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

    def read_by_layout(source: Source) -> CharacteristicsFile:
        return read_characteristics(source, _CHARACTERISTICS_LAYOUTS[opened.layouts[source.name]](source), wanted)

    def read_any_prices(*sources: Source) -> list[PriceFile]:
        return read_prices(sources, opened.layouts[sources[0].name] is Layout.WIDE_PRICES, settings)

    # Each kind is merged before the next is read, so that CRSP's working memory is free again before the
    # characteristics arrive. This order also settles whose spelling of a ticker the other files follow.
    crsp = list(chain.from_iterable(opened.read((Layout.CRSP_LEGACY, Layout.CRSP_CIZ), read_crsp)))
    returns = merge_crsp(crsp, settings, ledger) if crsp else None
    del crsp
    parts = opened.read(_CHARACTERISTICS_LAYOUTS, read_by_layout)
    table = merge_characteristics(parts, ledger) if parts else None
    prices = opened.read((Layout.LONG_PRICES, Layout.WIDE_PRICES, Layout.TICKER_PRICES), read_any_prices)
    signals = opened.read((Layout.SIGNALS,), read_signals)
    industries = opened.read((Layout.INDUSTRIES,), read_industries)
    vintages = opened.read((Layout.GOYAL,), read_goyal)
    factors = opened.read((Layout.FRENCH,), read_french)
    inputs = Inputs(
        characteristics=table,
        returns=returns,
        prices=merge_prices(list(chain.from_iterable(prices)), ledger) if prices else None,
        macro=merge_goyal(vintages, ledger) if vintages else None,
        factors=merge_french(factors, ledger) if factors else None,
        industries=merge_industries(industries, ledger) if industries else None,
        signals=merge_signals(signals, ledger),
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
        (inputs.factors, input_tables.FACTORS),
        (inputs.industries, input_tables.INDUSTRIES),
        *((table.rows, input_tables.signals_schema(table.features)) for table in inputs.signals),
    ]
    if table := inputs.characteristics:
        tables.append((table.rows, input_tables.characteristics_schema(table.features)))
    for rows, schema in tables:
        if rows is not None:
            validate(rows, schema, "What was read from the inputs")
