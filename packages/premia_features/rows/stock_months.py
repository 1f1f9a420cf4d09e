"""Decides the study's rows: every stock-month, its excess return, and where its features are."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from premia_features.prices import computed_characteristics
from premia_features.prices.table import GAP_MOVE, trading_from_returns
from premia_features.rows.alignment import align
from premia_features.rows.caveats import add_data_caveats
from premia_features.rows.industries import number_industries
from premia_features.rows.lookup import Lookup
from premia_features.rows.macro import macro_state
from premia_features.rows.mismatches import input_names
from premia_features.rows.returns import account_for_returns, choose_returns
from premia_features.rows.signals import join_signals
from premia_features.rows.targets import with_excess_returns
from premia_features.rows.trading import with_trading
from premia_features.rows.universe import apply_universe, listed_stocks
from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import EntryError, InputError, SettingsError
from premia_schemas.inputs import CharacteristicsTable, Inputs, YearRows
from premia_schemas.panel_settings import FeatureSettings, PanelSettings
from premia_schemas.registry import CHARACTERISTICS

_SIZE, _FROM_CAPS = "mvel1", "the market cap"
_NAMES_FOR_SIZE = {_SIZE, "size", "market_equity"}
# Those of GKX's names that Chen and Zimmermann negate, so that high values go with high returns.
_NEGATED_WHEN_SIGNED = ("chinv", "dolvol", "grcapx", "herf", "hire", "maxret", "pctacc", "std_turn")
_NEVER_NEGATIVE = ("herf", "maxret", "std_turn")
_NEARLY_ALL = 0.9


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
    meanings: dict[str, str]
    """Of the features that do not mean what the registry says of their names."""
    industry_names: dict[int, str]
    """What each code stands for. Empty where the codes are the files' own, such as SIC."""
    daily_returns: pl.Series | None = None
    """See `trading_columns`."""

    @property
    def rows_by_year(self) -> dict[int, YearRows]:
        months = self.rows.group_by("month").agg(pl.len(), pl.col("excess_return").count())
        years = months.group_by(pl.col("month").dt.year()).sum().sort("month")
        return {year: YearRows(rows, scored) for year, rows, scored in years.iter_rows()}


def stock_months(inputs: Inputs, settings: PanelSettings) -> StockMonths:
    accounting, notes = RowAccounting(inputs.accounting, inputs.caveats), list(inputs.notes)
    computed = computed_characteristics(inputs, settings, accounting)
    from_prices = computed.table if computed else None
    notes += computed.notes if computed else ()
    table = inputs.characteristics or from_prices
    if table is None:
        raise InputError(
            "No input holds characteristics, prices or returns. Add datashare.csv, a CRSP file, a file of prices, or a "
            "table of your own."
        )
    sources = _feature_sources(inputs, table, from_prices, settings.features)
    returns = choose_returns(inputs, table, from_prices)
    rows = listed_stocks(align(inputs, table, from_prices, returns), table, returns, accounting)
    rows = apply_universe(rows, settings.universe, accounting)
    if rows.is_empty():
        raise InputError(
            f"No month of {input_names(table.rows)} has {settings.universe.min_stocks} stocks or more, after the "
            "universe's filters. A study needs a cross-section."
        )
    add_data_caveats(table, returns, rows, accounting)
    state = macro_state(inputs, rows, settings.features, accounting)
    rows, macro = with_excess_returns(rows, inputs, returns, state.rows, settings.features.horizon, accounting)
    last, last_scored = rows["month"][-1], rows["month"].filter(rows["excess_return"].is_not_null()).last()
    if isinstance(last_scored, date) and last.year > last_scored.year + 1:
        accounting.caveat(f"Nothing can be scored after {last_scored:%Y-%m}, so no model learns from later months.")
    rows, industry_names = number_industries(rows, inputs.industry_names, accounting)
    notes += _country_notes(rows, settings.features)

    if sources.get(_SIZE) == _FROM_CAPS:
        rows = rows.with_columns(pl.col("market_cap").cast(pl.Float32).alias(_SIZE))
    if from_prices is not None and from_prices is not table:
        joined = [name for name in from_prices.features if name in sources and name not in table.features]
        rows = rows.with_columns(Lookup(from_prices.rows, rows).take(joined).get_columns())
    # Returns from prices are judged with hindsight, and mom1m is not.
    last_return = rows["PreviousRet"]
    if from_prices is not None and GAP_MOVE in returns.rows:
        last_return = Lookup(from_prices.rows, rows).take(["mom1m"]).to_series()
    rows = rows.with_columns(LastReturn=last_return.cast(pl.Float32))
    for signals in inputs.signals:
        rows = join_signals(rows, signals, accounting)
    if returns.origin in ("crsp", "prices"):
        account_for_returns(returns.rows, rows["ReturnPosition"], accounting)
    trading = computed.trading if computed else None
    if trading is None and inputs.returns is not None:
        trading = trading_from_returns(inputs.returns, inputs.daily_returns)
    rows, daily_returns = with_trading(rows, trading)
    return StockMonths(
        rows=rows,
        table=table,
        sources=sources,
        macro=macro,
        macro_variables=state.variables,
        accounting=accounting.table(),
        notes=notes,
        caveats=list(accounting.caveats),
        meanings=_signed_meanings(inputs),
        industry_names=industry_names,
        daily_returns=daily_returns,
    )


def _country_notes(rows: pl.DataFrame, settings: FeatureSettings) -> list[str]:
    if "country" not in rows or (count := rows["country"].drop_nulls().n_unique()) < 2:
        return []
    scaled = "within each country" if settings.rank_within_country else "across them all"
    return [
        f"The study pools {count} countries, and features are scaled {scaled}. Returns and market caps are taken to "
        "be in one currency. universe.countries chooses among them."
    ]


def _signed_meanings(inputs: Inputs) -> dict[str, str]:
    """Chen and Zimmermann publish their signals signed and unsigned. A few that are never negative tell which."""
    meanings: dict[str, str] = {}
    for table in filter(None, (inputs.characteristics, *inputs.signals)):
        telling = [table.rows[name] for name in _NEVER_NEGATIVE if name in table.features and table.rows[name].count()]
        if telling and all((values <= 0).sum() >= _NEARLY_ALL * values.count() for values in telling):
            template = "minus: {}"
        elif not telling and isinstance(table, CharacteristicsTable) and table.layout == "chen_zimmermann":
            template = "minus, in Chen and Zimmermann's signed file: {}"
        else:
            continue
        negated = (name for name in _NEGATED_WHEN_SIGNED if name in table.features)
        meanings |= {name: template.format(CHARACTERISTICS[name].meaning) for name in negated}
    return meanings


def _feature_sources(
    inputs: Inputs,
    table: CharacteristicsTable,
    from_prices: CharacteristicsTable | None,
    settings: FeatureSettings,
) -> dict[str, str]:
    origin = "computed from returns" if inputs.prices is None else "computed from prices"
    found = dict.fromkeys(from_prices.features, origin) if from_prices is not None else {}
    if table is not from_prices:
        found |= dict.fromkeys(table.features, input_names(table.rows))
    added: dict[str, str] = {}
    for signals in inputs.signals:
        if clashes := [name for name in signals.features if name in found or name in added]:
            raise EntryError(
                f"{input_names(signals.rows)} has a signal named {clashes[0]!r}, which is already a feature from "
                f"{(found | added)[clashes[0]]}. Rename the column, or list it under ignore in the file's [[inputs]] "
                "entry. Signal files extend each other only with the same columns, lag and maximum age."
            )
        added |= dict.fromkeys(signals.features, input_names(signals.rows))
    described = (table.rows, inputs.returns, None if from_prices is None else from_prices.rows)
    has_caps = any(rows is not None and ("market_cap" in rows or "start_market_cap" in rows) for rows in described)
    if settings.add_size and has_caps and _NAMES_FOR_SIZE.isdisjoint(found | added):
        found[_SIZE] = _FROM_CAPS
    if settings.characteristics != "all":
        if absent := [name for name in settings.characteristics if name not in found | added]:
            raise SettingsError(
                f"features.characteristics names {', '.join(absent)}, which the inputs do not have. "
                'Add the missing columns, shorten the list, or write "all".'
            )
        found = {name: source for name, source in found.items() if name in settings.characteristics}
    if not found and not added:
        raise InputError(f"{input_names(table.rows)} has no characteristics to forecast with.")
    # By name, so that the order of a file's columns changes nothing.
    return dict(sorted((found | added).items()))
