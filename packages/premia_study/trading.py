"""One month's weights and trades. The rules are the backtest's own, so it later repeats them."""

from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

import polars as pl

from premia_schemas.errors import SettingsError, StoreError
from premia_schemas.portfolio_settings import STRATEGY_NAMES, PortfolioSettings, Strategy
from premia_schemas.records import StrategyRecord
from premia_study.display import notebook_view
from premia_study.ranking import choose_month
from premia_study.scoring import Fits
from premia_study.settings import validated
from premia_study.strategies import STRATEGIES, study_blocks

if TYPE_CHECKING:
    from premia_evaluation.strategies.orders import Standpoint


@dataclass(frozen=True)
class Trades:
    table: pl.DataFrame
    """stock, held, weight, trade, expected_return, cost and note; with a capital, trade_value too."""
    figures: dict[str, float]
    """expected_return, volatility, cost, turnover, leverage and largest_position: monthly shares of capital.
    For long_only the expected return is over the benchmark's, and there is tracking_error too."""
    model: str
    strategy: str
    month: date
    not_in_data: list[str]
    """The holdings that the month's data lacks."""
    notes: list[str]
    simulated: bool

    @property
    def title(self) -> str:
        return f"Trades for {self.month:%B %Y}: {self.strategy}, on the forecasts of {self.model}"

    def _repr_html_(self) -> str:
        tables = {"The portfolio": pl.DataFrame([self.figures]), "Its stocks": self.table}
        return notebook_view(self.title, tables, self.notes, self.simulated)


@dataclass(frozen=True)
class TradeRequest:
    """What was asked for, checked before any work is done."""

    holdings: pl.DataFrame | None
    strategy: Strategy
    settings: PortfolioSettings


def trade_request(holdings: Any, capital: float | None, strategy: str, settings: PortfolioSettings) -> TradeRequest:
    from premia_sources.holdings import read_holdings

    chosen = next((name for name in STRATEGY_NAMES if name == strategy.strip().lower()), None)
    if chosen is None:
        raise SettingsError(f"There is no strategy {strategy!r}. Choose from {', '.join(STRATEGY_NAMES)}.")
    if capital is not None:
        settings = validated(PortfolioSettings, settings.model_dump() | {"capital": capital})
    return TradeRequest(None if holdings is None else read_holdings(holdings, settings.capital), chosen, settings)


def plan_trades(study: Fits, request: TradeRequest, model: str | None, month: str | date | None) -> Trades:
    from premia_evaluation.strategies.orders import NOT_IN_DATA, orders
    from premia_sources.holdings import as_study_spells

    day, settings = choose_month(study.panel, study.test_years, month), request.settings
    point = _standpoint(study, request.strategy, model, day)
    holdings = pl.DataFrame(schema={"stock": pl.String, "weight": pl.Float64})
    if request.holdings is not None:
        holdings = as_study_spells(request.holdings, point.outlook.names)
    table, figures, notes = orders(point, request.strategy, holdings, settings)
    if settings.capital:
        table = table.insert_column(4, (table["trade"] * settings.capital).alias("trade_value"))
    if gone := table.filter(note=NOT_IN_DATA)["stock"].to_list():
        notes.insert(
            0,
            f"Held, but not in the data for {day:%Y-%m}: {', '.join(gone)}. With no forecast or risk, each is listed "
            "as a sale at the flat charge. Check whether it was delisted, renamed or misspelt.",
        )
    if request.holdings is None:
        notes.append("No holdings were given, so the fund starts from cash.")
    if study.panel.rows("panel", [day.year], ["month", "excess_return"]).filter(month=day)["excess_return"].count():
        notes.append(f"The data already holds returns for {day:%Y-%m}. The weights do not use them.")
    record = study.panel.record
    return Trades(table, figures, point.model, request.strategy, day, gone, [*notes, *record.caveats], record.simulated)


def _standpoint(study: Fits, strategy: Strategy, model: str | None, month: date) -> "Standpoint":
    """What the backtest knew as the month began. Only the newest is stored, so any other is replayed."""
    from premia_evaluation.strategies.orders import Standpoint
    from premia_evaluation.strategies.walk import walk

    outcome = study.outcome(STRATEGIES)
    name = _model(study, model, outcome.record)
    if name in outcome.record.models and strategy in outcome.record.settings.strategies:
        stored = Standpoint.of_tables(outcome.tables, name)
        if stored.outlook.month == month:
            return stored
    settings = study.settings.portfolios.model_copy(update={"strategies": (strategy,)})
    with study.observer.task(f"Replaying {strategy} up to {month:%Y-%m}"):
        months = walk(study_blocks(study, [name], settings), [name], settings)
        return Standpoint.of(next(traded for traded in months if traded.outlook.month == month), settings)


def _model(study: Fits, asked: str | None, record: StrategyRecord) -> str:
    if asked is None and not record.models:
        raise StoreError(f"The study trades no model. {record.why_no_tables} Or name one.")
    name = record.models[0] if asked is None else asked if asked in study.fits else asked.strip().lower()
    if name not in study.fits:
        raise SettingsError(f"The study has no forecasts from {asked!r}. Choose from {', '.join(study.fits)}.")
    return name
