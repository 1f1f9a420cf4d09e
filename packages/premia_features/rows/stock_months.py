"""Decides the study's rows: every stock-month, its excess return, and where its features are."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from premia_features.prices import characteristics_from_prices
from premia_features.rows.alignment import align
from premia_features.rows.caveats import add_data_caveats
from premia_features.rows.lookup import Lookup
from premia_features.rows.macro import macro_state
from premia_features.rows.mismatches import input_names
from premia_features.rows.returns import account_for_returns, choose_returns
from premia_features.rows.signals import join_signals
from premia_features.rows.targets import with_excess_returns
from premia_features.rows.universe import apply_universe
from premia_schemas.errors import EntryError, InputError, SettingsError
from premia_schemas.inputs import CharacteristicsTable, Inputs, YearRows
from premia_schemas.ledger import Ledger
from premia_schemas.panel_settings import FeatureSettings, PanelSettings


@dataclass(frozen=True)
class StockMonths:
    rows: pl.DataFrame
    """What `align` gives, with excess_return and the features that were joined on."""
    table: CharacteristicsTable
    """Holds the other features, at each row's `Position`. They are too large to copy whole."""
    sources: dict[str, str]
    """Each feature in use, and the input it comes from."""
    macro: pl.DataFrame
    macro_variables: tuple[str, ...]
    accounting: pl.DataFrame
    notes: list[str]
    caveats: list[str]

    @property
    def rows_by_year(self) -> dict[int, YearRows]:
        months = self.rows.group_by("month").agg(pl.len(), pl.col("excess_return").count())
        years = months.group_by(pl.col("month").dt.year()).sum().sort("month")
        return {year: YearRows(rows, scored) for year, rows, scored in years.iter_rows()}


def stock_months(inputs: Inputs, settings: PanelSettings) -> StockMonths:
    ledger, notes = Ledger(inputs.accounting, inputs.caveats), list(inputs.notes)
    from_prices = None
    if inputs.prices is not None:
        computed = characteristics_from_prices(inputs.prices, inputs.industries, settings.reading.max_price_return)
        from_prices = computed.table
        notes += computed.notes
    table = inputs.characteristics or from_prices
    if table is None:
        raise InputError(
            "No input holds characteristics or prices. Add datashare.csv, a file of prices, or a table of your own."
        )
    sources = _feature_sources(inputs, table, from_prices, settings.features)
    returns = choose_returns(inputs, table, from_prices)
    rows = apply_universe(align(inputs, table, from_prices, returns), settings.universe, ledger)
    if rows.is_empty():
        raise InputError(
            f"No month of {input_names(table.rows)} has {settings.universe.min_stocks} stocks or more, after the "
            "universe's filters. A study needs a cross-section."
        )
    add_data_caveats(table, returns, rows, ledger)
    variables = settings.features.macro if inputs.macro is not None else ()
    macro = macro_state(inputs, rows["month"], settings.features)
    rows, macro = with_excess_returns(rows, inputs, returns, macro, variables, settings.features.horizon, ledger)

    last, last_scored = rows["month"][-1], rows["month"].filter(rows["excess_return"].is_not_null()).last()
    if isinstance(last_scored, date) and last.year > last_scored.year + 1:
        ledger.caveat(f"Nothing can be scored after {last_scored:%Y-%m}, so forecasts end with {last_scored.year + 1}.")
    if from_prices is not None and from_prices is not table:
        joined = [name for name in from_prices.features if name in sources and name not in table.features]
        rows = rows.with_columns(Lookup(from_prices.rows, rows).take(joined).get_columns())
    for signals in inputs.signals:
        rows = join_signals(rows, signals, ledger)
    if returns.origin in ("crsp", "prices"):
        account_for_returns(returns.rows, rows["ReturnPosition"], ledger)
    return StockMonths(rows, table, sources, macro, variables, ledger.table(), notes, list(ledger.caveats))


def _feature_sources(
    inputs: Inputs,
    table: CharacteristicsTable,
    from_prices: CharacteristicsTable | None,
    settings: FeatureSettings,
) -> dict[str, str]:
    found = dict.fromkeys(from_prices.features, "computed from prices") if from_prices is not None else {}
    if table is not from_prices:
        found |= dict.fromkeys(table.features, input_names(table.rows))
    own: dict[str, str] = {}
    for signals in inputs.signals:
        if clashes := [name for name in signals.features if name in found or name in own]:
            raise EntryError(
                f"{input_names(signals.rows)} has a signal named {clashes[0]!r}, which is already a feature from "
                f"{(found | own)[clashes[0]]}. Rename the column, or list it under ignore in the file's [[inputs]] "
                "entry. Signal files extend each other only with the same columns, lag and maximum age."
            )
        own |= dict.fromkeys(signals.features, input_names(signals.rows))
    if settings.characteristics != "all":
        if absent := [name for name in settings.characteristics if name not in found | own]:
            raise SettingsError(
                f"features.characteristics names {', '.join(absent)}, which the inputs do not have. "
                'Add the missing columns, shorten the list, or write "all".'
            )
        found = {name: source for name, source in found.items() if name in settings.characteristics}
    if not found and not own:
        raise InputError(f"{input_names(table.rows)} has no characteristics to forecast with.")
    # By name, so that the order of a file's columns changes nothing.
    return dict(sorted((found | own).items()))
