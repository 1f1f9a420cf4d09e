"""Decides the study's rows: every stock-month, its excess return, and where its features are."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from premia_features.alignment import Returns, align, choose_returns, input_names, no_shared_months
from premia_features.caveats import data_caveats
from premia_features.horizon import compounded_target
from premia_features.ledger import Ledger, count_outcomes
from premia_features.lookup import Lookup
from premia_features.macro import macro_state
from premia_features.prices import characteristics_from_prices
from premia_features.signals import join_signals
from premia_features.universe import apply_universe
from premia_schemas.errors import InputError, SettingsError
from premia_schemas.inputs import CharacteristicsTable, Inputs, YearRows
from premia_schemas.settings import FeatureSettings, PanelSettings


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
    ledger, notes = Ledger(inputs.accounting), list(inputs.notes)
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
    caveats = data_caveats(inputs, table, returns, rows)
    variables = settings.features.macro if inputs.macro is not None else ()
    macro = macro_state(inputs, rows["month"], settings.features)
    rows, macro = _with_excess_returns(
        rows, inputs, returns, macro, variables, settings.features.horizon, ledger, caveats
    )

    last, last_scored = rows["month"][-1], rows["month"].filter(rows["excess_return"].is_not_null()).last()
    if isinstance(last_scored, date) and last.year > last_scored.year + 1:
        caveats.append(
            f"Nothing can be scored after {last_scored:%Y-%m}, so forecasts end with {last_scored.year + 1}."
        )
    if from_prices is not None and from_prices is not table:
        joined = [name for name in from_prices.features if name in sources and name not in table.features]
        rows = rows.with_columns(Lookup(from_prices.rows, rows).take(joined).get_columns())
    for signals in inputs.signals:
        rows = join_signals(rows, signals, ledger)
    if returns.origin in ("crsp", "prices"):
        _account_for_returns(returns.rows, rows["ReturnPosition"], ledger)
    return StockMonths(rows, table, sources, macro, variables, ledger.table(), notes, caveats)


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
            raise InputError(
                f"{input_names(signals.rows)} has a signal named {clashes[0]!r}, which is already a feature from "
                f"{(found | own)[clashes[0]]}. Rename the column."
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


def _with_excess_returns(
    rows: pl.DataFrame,
    inputs: Inputs,
    returns: Returns,
    macro: pl.DataFrame,
    variables: tuple[str, ...],
    horizon: int,
    ledger: Ledger,
    caveats: list[str],
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows with `excess_return`, and the macro state of their months, carried past its end."""
    has_rate = inputs.macro is not None or (inputs.factors is not None and "rf" in inputs.factors.columns)
    needs_rate = has_rate and not returns.is_excess
    if not has_rate and not returns.is_excess:
        caveats.append("No Goyal or French file gives a risk-free rate, so these are raw returns, not excess returns.")
    complete = macro.drop_nulls([*variables, *["rf"] * needs_rate])["month"]
    if complete.is_empty():
        source = inputs.macro if inputs.macro is not None else inputs.factors
        assert source is not None
        if empty := [name for name in variables if not macro[name].count() and macro["rf"].count()]:
            raise InputError(
                f"{input_names(source)} gives no {', '.join(empty)} for any of the study's months. "
                "Fill its columns in, or shorten features.macro."
            )
        raise no_shared_months(rows, source if "input" in source else source.with_columns(input=pl.lit("French")))
    past_the_end = pl.col("month") > complete[-1]
    usable = pl.col("month").is_in(complete.implode()) | past_the_end
    rows = ledger.keep(rows, usable, "no macro state or risk-free rate for the month")
    macro = macro.filter(usable).with_columns(pl.col(variables).forward_fill())
    if late := macro.filter(past_the_end).height:
        caveats.append(
            f"The macro data or risk-free rate ends {late} month{'s' * (late > 1)} before the stocks do. Months after "
            f"{complete[-1]:%Y-%m} are neither fitted nor scored, and their forecasts use the last known macro state."
        )
    rate = pl.col("month").replace_strict(macro["month"], macro["rf"]) if needs_rate else pl.lit(0.0)
    rows = rows.with_columns(excess_return=pl.when(~past_the_end).then(pl.col("ret") - rate))
    rows = rows.with_columns(MonthReturn="excess_return")
    if horizon > 1:
        rates = rows.drop_nulls("excess_return").select(pl.col("month").unique()).with_columns(rf=rate)
        rows = rows.with_columns(compounded_target(rows, returns.rows, rates, horizon))
    ledger.counts += count_outcomes(
        rows,
        pl.when(pl.col("ret").is_null())
        .then(pl.lit("kept, not fitted or scored: no return"))
        .when(past_the_end)
        .then(pl.lit("kept, not fitted or scored: after the macro data ends"))
        .when(pl.col("excess_return").is_null())
        .then(pl.lit(f"kept, not fitted or scored: its {horizon} months are not all in the data"))
        .otherwise(pl.lit("kept")),
    )
    return rows, macro


def _account_for_returns(given: pl.DataFrame, positions: pl.Series, ledger: Ledger) -> None:
    matched = pl.repeat(False, len(given), eager=True).scatter(positions.drop_nulls(), True)
    outcome = (
        pl.when(~pl.col("matched"))
        .then(pl.lit("dropped: no stock-month of the study to match"))
        .when(pl.col("ret").is_null())
        .then(pl.lit("dropped: no return"))
        .otherwise(pl.lit("kept"))
    )
    ledger.counts += count_outcomes(given.with_columns(matched=matched).drop_nulls("input"), outcome)
