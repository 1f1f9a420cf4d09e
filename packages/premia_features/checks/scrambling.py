"""Destroys everything in the inputs that was not yet known when a month began.

This is a second, independent statement of when each value becomes known. It shares no code with the
lagging that it tests. It names every field and column, and refuses any other: what it left alone would
pass the audit untested.
"""

from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

from premia_schemas.errors import LeakError
from premia_schemas.inputs import CharacteristicsTable, Inputs, MacroTable, PricesTable, SignalsTable
from premia_schemas.panel_settings import FeatureSettings

_ROWS_REMOVED = _STOCKS_REMOVED = 0.05
_JUMP, _SUSPECT_TIME, _SUSPECT_PRICES = 1.75, timedelta(days=135), 6
_DESCRIPTORS = ("market_cap", "price", "industry", "exchange", "common_stock", "country")
_TRADING = ("close", "high", "low", "volume", "shares")
_GOYAL = ("price", "d12", "e12", "bm", "ntis", "tbl", "lty", "baa", "aaa", "svar")
# These say how the files were read, and hold no data.
_LABELS = (
    "accounting", "caveats", "factor_models", "factor_rate_first", "industry_names", "layouts", "notes",
    "returns_are_excess", "simulated",
)  # fmt: skip


def scramble_future(
    inputs: Inputs, month: date, settings: FeatureSettings, seed: int, *, spare_unsettled: bool = True
) -> Inputs:
    """Later values are shuffled and rescaled, and some later rows removed: who is still listed is news too.

    Earlier returns, and so fits, are the same only if the later prices of `unsettled_stocks` are spared.
    Features, weights and the set of rows must be the same without that.
    """
    spared = unsettled_stocks(inputs, month) if spare_unsettled else []
    scrambler = _Scrambler(month, settings, spared, np.random.default_rng(seed))
    ways: dict[str, Callable[[Any], Any]] = {
        "characteristics": scrambler.characteristics,
        "returns": scrambler.returns,
        "daily_returns": scrambler.daily_returns,
        "prices": scrambler.prices,
        "macro": scrambler.goyal,
        "user_macro": lambda tables: tuple(map(scrambler.macro, tables)),
        "factors": scrambler.factors,
        "industries": _undated_industries,
        "signals": lambda tables: tuple(map(scrambler.signals, tables)),
    }
    _only_fields(inputs, *ways, *_LABELS)
    given = {name: value for name in ways if (value := getattr(inputs, name)) is not None}
    return replace(inputs, **{name: ways[name](value) for name, value in given.items()})


def unsettled_stocks(inputs: Inputs, month: date) -> list[str]:
    """Those with an earlier return that only later prices can settle.

    When the month began, such a stock was halted, or stood still, or had just jumped as a bad tick does.
    """
    start, stocks = month.replace(day=1), set[str]()
    last_month = (start - timedelta(days=1)).replace(day=1)
    if inputs.returns is not None:
        earned = inputs.returns.filter(pl.col("month") < start, pl.col("ret").is_not_null())
        halted = earned.group_by("stock").agg(pl.max("month")).filter(pl.col("month") < last_month)
        stocks |= set(halted["stock"]) & set(inputs.returns.filter(pl.col("month") >= start)["stock"].unique())
    if inputs.prices is not None:
        rows, day = inputs.prices.rows.select("stock", "date", "adjusted_close"), pl.col("date")
        move = pl.col("adjusted_close").log().diff().abs()
        recent = (day >= start - _SUSPECT_TIME) | (pl.int_range(pl.len()) >= pl.len() - _SUSPECT_PRICES)
        doubted = (move.filter(day >= last_month) == 0).all() | (move.filter(recent) > np.log(_JUMP)).any()
        found = rows.filter(day < start).group_by("stock").agg(doubted=doubted).filter("doubted")
        stocks |= set(found["stock"]) & set(rows.filter(day >= start)["stock"].unique())
    return sorted(stocks)


class _Scrambler:
    def __init__(self, month: date, settings: FeatureSettings, spared: list[str], random: np.random.Generator) -> None:
        self._start, self._settings, self._random = month.replace(day=1), settings, random
        self._settled, self._leavers = (
            ~pl.col("stock").is_in(pl.Series(spared, dtype=pl.String).implode()),
            self._seed(),
        )

    def characteristics(self, table: CharacteristicsTable) -> CharacteristicsTable:
        _only_fields(table, "rows", "features", "layout", "known_at", "return_month", "return_is_excess")
        values = (*table.features, *_DESCRIPTORS, "TradedValue", "Spread")
        _only_columns(table.rows, "characteristics", "stock", "month", "input", "ret", *values)
        unknown = self._since(1 if table.known_at == "month_start" else 0)
        rows = self._shuffle(table.rows, unknown, values)
        rows = self._shuffle(rows, self._since(-1 if table.return_month == "next" else 0), ["ret"])
        return replace(table, rows=self._thin(rows, unknown))

    def returns(self, rows: pl.DataFrame) -> pl.DataFrame:
        values = ("ret", "volume", "shares", "delisted", *_DESCRIPTORS)
        _only_columns(rows, "returns", "stock", "month", "input", "start_market_cap", *values)
        unknown, later = self._since(0) & self._settled, self._since(1) & self._settled
        rows = self._shuffle(self._shuffle(rows, unknown, values), later, ["start_market_cap"])
        # A row that gives the cap at its month's start is, in that one respect, already known.
        return self._thin(rows, later if "start_market_cap" in rows else unknown)

    def daily_returns(self, rows: pl.DataFrame) -> pl.DataFrame:
        _only_columns(rows, "daily returns", "stock", "date", "ret", *_TRADING)
        unknown = self._since(0, "date")
        return self._thin(self._rescale(self._shuffle(rows, unknown, ["ret"]), unknown, 0.1, _TRADING), unknown)

    def prices(self, table: PricesTable) -> PricesTable:
        _only_fields(table, "rows", "daily")
        levels = ("adjusted_close", "restated_close", "market_cap", "close_over_mid", *_TRADING)
        codes = ("industry", "country")
        _only_columns(table.rows, "prices", "stock", "date", "input", *levels, *codes)
        unknown = self._since(0, "date") & self._settled
        # New prices and volumes also bring a halted or dead stock back to life.
        rows = self._rescale(self._shuffle(table.rows, unknown, [*codes, "volume"]), unknown, 0.1, levels)
        return replace(table, rows=self._thin(self._restate(rows), unknown))

    def _restate(self, rows: pl.DataFrame) -> pl.DataFrame:
        """What later splits and dividends would do to all of a stock's earlier rows."""
        # Powers of two change a number without rounding it.
        splits, dividends = (2.0 ** (pl.col("stock").hash(self._seed()) % 5) for _ in range(2))
        factors = dict.fromkeys(("restated_close", "high", "low"), 1 / splits)
        factors["adjusted_close"] = 1 / (splits * dividends)
        # Volume is as traded only beside a traded close, or beside reported shares alone.
        if "restated_close" in rows or not ("close" in rows or "shares" in rows):
            factors["volume"] = splits
        return rows.with_columns(pl.col(name) * factor for name, factor in factors.items() if name in rows)

    def goyal(self, rows: pl.DataFrame) -> pl.DataFrame:
        _only_columns(rows, "Goyal's data", "month", "input", *_GOYAL)
        # Earnings and dividends are known as many months after their row as the settings say.
        late = {"e12": self._settings.earnings_lag, "d12": self._settings.dividends_lag}
        for name in _GOYAL:
            rows = self._rescale(rows, self._since(-late.get(name, 0)), 0.5, [name])
        return rows

    def macro(self, table: MacroTable) -> MacroTable:
        _only_fields(table, "rows", "variables", "lag_months")
        _only_columns(table.rows, "macro variables", "date", "input", *table.variables)
        return replace(table, rows=self._shuffle(table.rows, self._since(-table.lag_months, "date"), table.variables))

    def factors(self, rows: pl.DataFrame) -> pl.DataFrame:
        returns = rows.select(pl.selectors.float()).columns
        _only_columns(rows, "factors", "month", *returns)
        return self._rescale(rows, self._since(0), 0.3, returns)

    def signals(self, table: SignalsTable) -> SignalsTable:
        _only_fields(table, "rows", "features", "lag_months", "max_age_months", "links")
        _only_columns(table.rows, "signals", "stock", "date", "input", "release_date", *table.features)
        rows, unknown = table.rows, self._since(-table.lag_months, "date")
        if "release_date" in rows:
            release = pl.col("release_date")
            unreleased = self._since(0, "release_date") | self._since(0, "date")
            unknown = pl.when(release.is_null()).then(unknown).otherwise(unreleased)
            # The day on which accounts will come out is not known either.
            rows = rows.with_columns(pl.when(unknown).then(release + self._days(rows, 60)).otherwise(release))
        rows = self._thin(self._shuffle(rows, unknown, table.features), unknown)
        return replace(table, rows=rows, links=None if table.links is None else self._links(table.links))

    def _links(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Links that begin later lead to other firms, and those that still hold end at other times."""
        _only_columns(rows, "links", "stock", "firm", "start", "end")
        eve, end, unknown = self._start - timedelta(days=1), pl.col("end"), self._since(0, "start")
        soonest = pl.max_horizontal("start", pl.lit(eve))
        # Half of them end as soon as they could.
        sooner = soonest + self._days(rows, 2000) * pl.Series(self._random.integers(2, size=len(rows)))
        rows = rows.with_columns(pl.when(end < eve).then(end).otherwise(pl.min_horizontal(end, sooner)))
        return self._thin(self._shuffle(rows, unknown, ["firm"]), unknown)

    def _since(self, offset: int, column: str = "month") -> pl.Expr:
        """Rows dated in or after the month that is `offset` after the audited one."""
        year, month = divmod(12 * self._start.year + self._start.month - 1 + offset, 12)
        return pl.col(column) >= date(year, month + 1, 1)

    def _seed(self) -> int:
        return int(self._random.integers(2**31))

    def _days(self, rows: pl.DataFrame, most: int) -> pl.Expr:
        return pl.duration(days=pl.lit(pl.Series(self._random.integers(most, size=len(rows)))))

    def _rescale(self, rows: pl.DataFrame, unknown: pl.Expr, spread: float, names: Iterable[str]) -> pl.DataFrame:
        for name in (name for name in names if name in rows):
            factor = pl.Series(np.exp(spread * self._random.uniform(-3, 3, len(rows))), dtype=rows.schema[name])
            rows = rows.with_columns(pl.when(unknown).then(pl.col(name) * factor).otherwise(name).alias(name))
        return rows

    def _shuffle(self, rows: pl.DataFrame, unknown: pl.Expr, names: Iterable[str]) -> pl.DataFrame:
        unknown = pl.lit(rows.select(unknown).to_series())
        for name in (name for name in names if name in rows):
            shuffled = pl.col(name).shuffle(self._seed())
            if rows.schema[name].is_float():
                # New values as well as a new order, or a statistic of the whole column would not move.
                shuffled *= pl.Series(self._random.uniform(0.5, 1, len(rows)), dtype=rows.schema[name])
            rows = rows.with_columns(pl.when(unknown).then(shuffled).otherwise(name).alias(name))
        return rows

    def _thin(self, rows: pl.DataFrame, unknown: pl.Expr) -> pl.DataFrame:
        """Removes some unknown rows, and all those of some stocks: the same stocks in every table."""
        stocks = rows["stock"].unique()
        leavers = stocks.filter(stocks.cast(pl.String).hash(self._leavers) % 100 < 100 * _STOCKS_REMOVED)
        removed = pl.col("stock").is_in(leavers.implode()) | pl.Series(self._random.random(len(rows)) < _ROWS_REMOVED)
        return rows.filter(~(unknown & removed))


def _undated_industries(rows: pl.DataFrame) -> pl.DataFrame:
    """They can only be taken as always known, and the audit says so."""
    _only_columns(rows, "industries", "stock", "industry")
    return rows


def _only_fields(table: Any, *known: str) -> None:
    _refuse_others([field.name for field in fields(table)], type(table).__name__, known)


def _only_columns(rows: pl.DataFrame, kind: str, *known: str) -> None:
    _refuse_others(rows.columns, f"the {kind}", known)


def _refuse_others(names: Iterable[str], holder: str, known: tuple[str, ...]) -> None:
    if others := [name for name in names if name not in known]:
        raise LeakError(
            f"The audit failed: it does not know when {', '.join(others)} in {holder} becomes known, so it cannot "
            "scramble it. This is a fault of premia's, and not of your files."
        )
