"""Opens every input, reads each by its layout, and merges those of a kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import polars as pl

from premia_schemas import input_tables
from premia_schemas.input_settings import InputFile, ReadingSettings
from premia_schemas.inputs import Inputs
from premia_schemas.validation import validate
from premia_sources.cells.codes import StockNames
from premia_sources.column_names import plain_name
from premia_sources.containers.opening import open_tables
from premia_sources.containers.table import blaming
from premia_sources.input_names import name_inputs
from premia_sources.layouts import panel_layouts
from premia_sources.layouts.crsp import merge_crsp, read_crsp
from premia_sources.layouts.french import merge_french, read_french
from premia_sources.layouts.goyal import merge_goyal, read_goyal
from premia_sources.layouts.industries import merge_industries, read_industries
from premia_sources.layouts.panels import Panel, merge_panels, read_panel
from premia_sources.layouts.recognition import Layout, recognise
from premia_sources.layouts.signals import SignalFile, merge_signals, read_signals
from premia_sources.ledger import Ledger
from premia_sources.prices.merging import merge_prices
from premia_sources.prices.price_file import PriceFile
from premia_sources.prices.shapes import read_prices
from premia_sources.source import Source

_PANEL_LAYOUTS = {
    Layout.DATASHARE: panel_layouts.datashare,
    Layout.JKP: panel_layouts.jkp,
    Layout.CHEN_ZIMMERMANN: panel_layouts.chen_zimmermann,
    Layout.LONG_TABLE: panel_layouts.long_table,
}


@dataclass
class _Parts:
    """What the files held, before those of a kind are merged."""

    returns: list[pl.DataFrame] = field(default_factory=list)
    panels: list[Panel] = field(default_factory=list)
    prices: list[PriceFile] = field(default_factory=list)
    signals: list[SignalFile] = field(default_factory=list)
    industries: list[pl.DataFrame] = field(default_factory=list)
    macro: list[pl.DataFrame] = field(default_factory=list)
    factors: list[pl.DataFrame] = field(default_factory=list)


def read_inputs(
    files: Sequence[InputFile],
    settings: ReadingSettings,
    characteristics: Sequence[str] | None = None,
    on_file: Callable[[str], None] | None = None,
) -> Inputs:
    """Reads the files, whose paths must be absolute. Any fault in them raises `InputError`.

    Only the `characteristics` named are parsed from tables of characteristics; None means all.
    `on_file` is given each input's name as its reading starts.
    """
    ledger, stocks, parts = Ledger(), StockNames(), _Parts()
    # All headers come first, so that a wrong file is refused before a large one is parsed.
    sources = {
        name: [Source(name, table, entry, ledger, stocks) for table in open_tables(name, entry)]
        for name, entry in name_inputs(files).items()
    }
    layouts = {name: recognise(tables) for name, tables in sources.items()}
    wanted = None if characteristics is None else set(map(plain_name, characteristics))
    for name in sorted(sources, key=lambda name: list(Layout).index(layouts[name])):
        if on_file:
            on_file(name)
        with blaming(name):
            _read(sources[name], layouts[name], settings, wanted, parts)

    returns = merge_crsp(parts.returns, settings, ledger) if parts.returns else None
    panel = merge_panels(parts.panels, ledger) if parts.panels else None
    inputs = Inputs(
        characteristics=panel,
        returns=returns,
        prices=merge_prices(parts.prices, ledger) if parts.prices else None,
        macro=merge_goyal(parts.macro, ledger) if parts.macro else None,
        factors=merge_french(parts.factors, ledger) if parts.factors else None,
        industries=merge_industries(parts.industries, ledger) if parts.industries else None,
        signals=merge_signals(parts.signals, panel.features if panel else (), ledger),
        accounting=ledger.accounting,
        layouts={name: layout.value for name, layout in layouts.items()},
        notes=ledger.notes,
        simulated=any(source.is_simulated for tables in sources.values() for source in tables),
    )
    _validate(inputs)
    return inputs


def _read(
    sources: Sequence[Source],
    layout: Layout,
    settings: ReadingSettings,
    wanted: set[str] | None,
    parts: _Parts,
) -> None:
    source = sources[0]
    match layout:
        case Layout.CRSP_LEGACY | Layout.CRSP_CIZ:
            parts.returns += read_crsp(source)
        case Layout.LONG_PRICES | Layout.WIDE_PRICES | Layout.TICKER_PRICES:
            parts.prices.append(read_prices(sources, layout is Layout.WIDE_PRICES, settings))
        case Layout.SIGNALS:
            parts.signals.append(read_signals(source))
        case Layout.INDUSTRIES:
            parts.industries.append(read_industries(source))
        case Layout.GOYAL:
            parts.macro.append(read_goyal(source))
        case Layout.FRENCH:
            parts.factors.append(read_french(source))
        case _:
            parts.panels.append(read_panel(source, _PANEL_LAYOUTS[layout](source), wanted))


def _validate(inputs: Inputs) -> None:
    tables = [
        (inputs.returns, input_tables.RETURNS),
        (inputs.prices.rows if inputs.prices else None, input_tables.PRICES),
        (inputs.macro, input_tables.MACRO),
        (inputs.factors, input_tables.FACTORS),
        (inputs.industries, input_tables.INDUSTRIES),
        *((table.rows, input_tables.signals_schema(table.features)) for table in inputs.signals),
    ]
    if panel := inputs.characteristics:
        tables.append((panel.rows, input_tables.characteristics_schema(panel.features)))
    for rows, schema in tables:
        if rows is not None:
            validate(rows, schema, "What was read from the inputs")
