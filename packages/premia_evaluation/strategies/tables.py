"""What the strategies held and earned, as tables."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from premia_evaluation.portfolios.performance import max_drawdown, performance, t_statistic
from premia_evaluation.strategies.costs import describe_costs
from premia_evaluation.strategies.cross_sections import Block
from premia_evaluation.strategies.orders import Standpoint
from premia_evaluation.strategies.risk import Factor
from premia_evaluation.strategies.rules import TARGET_TOLERANCE, WHY_BELOW_TARGET, benchmark_of, monthly_target
from premia_evaluation.strategies.walk import Position, TradedMonth, walk
from premia_features.threads import one_blas_thread
from premia_schemas.arrays import Doubles
from premia_schemas.portfolio_settings import PortfolioSettings, Strategy
from premia_schemas.records import StrategyRecord
from premia_schemas.result_tables import TABLES, Records

_COLUMNS = list(TABLES["strategy_returns"].types.items())[2:]


@dataclass
class _History:
    """One fund's months."""

    lines: list[tuple[Any, ...]] = field(default_factory=list)
    holdings: list[pl.DataFrame] = field(default_factory=list)
    factors: list[Factor] = field(default_factory=list)
    by_factor: Doubles = field(default_factory=lambda: np.zeros((3, 0)))
    """Sums over the months of exposure, return and variance."""
    specific: Doubles = field(default_factory=lambda: np.zeros(2))
    """Likewise, of return and variance."""

    def add_returns(self, traded: TradedMonth, position: Position) -> None:
        outlook, realised, weights = traded.outlook, traded.realised, position.weights
        gross, parts = weights @ realised.returns, (position.spread_cost, position.impact_cost, position.borrow_cost)
        volatility, benchmark, tracking = position.active_volatility * position.stance.risk_scale, None, None
        if position.strategy == "long_only":
            volatility, benchmark, tracking = (
                outlook.risk.volatility(weights),
                outlook.benchmark @ realised.returns,
                volatility,
            )
        sizes = np.abs(weights)
        earned = outlook.month, gross, sum(parts), gross - sum(parts), position.turnover, volatility, *parts
        counts = np.count_nonzero(weights), np.count_nonzero(weights[realised.is_missing])
        self.lines.append((*earned, benchmark, tracking, sizes.sum(), sizes.max(), *map(int, counts)))

    def add_holdings(self, traded: TradedMonth, position: Position) -> None:
        outlook, risk = traded.outlook, traded.outlook.risk
        held = position.weights != 0
        self.holdings.append(pl.DataFrame({"stock": outlook.names.filter(held), "weight": position.weights[held]}))
        active = position.weights - benchmark_of(position.strategy, outlook)
        exposure, variances = active @ risk.exposures, risk.variances(active)
        month = np.array([exposure, exposure * traded.factor_returns, variances[:-1]])
        month[:, : len(self.factors)] += self.by_factor
        self.factors, self.by_factor = risk.factors, month
        self.specific += active @ traded.realised.returns - exposure @ traded.factor_returns, variances[-1]

    def returns(self) -> pl.DataFrame:
        return pl.DataFrame(self.lines, _COLUMNS, orient="row")

    def held(self) -> pl.DataFrame:
        months = np.repeat(np.array([line[0] for line in self.lines], "datetime64[D]"), list(map(len, self.holdings)))
        return pl.concat(self.holdings, rechunk=True).with_columns(month=months)

    def attribution(self) -> Records:
        months, total = len(self.lines), self.by_factor[2].sum() + self.specific[1]
        exposures = [*self.by_factor[0] / months, None]
        earned, variances = np.column_stack([self.by_factor[1:], self.specific])
        for place, factor in enumerate([*self.factors, ("specific", "specific")]):
            yield *factor, exposures[place], earned[place] / months, variances[place] / total if total else None


@one_blas_thread()
def run_strategies(
    blocks: Iterable[Block], models: Sequence[str], settings: PortfolioSettings
) -> tuple[dict[str, pl.DataFrame], StrategyRecord]:
    """The tables, and beside them where each model stands in the newest month, which `trade` starts from."""
    funds: dict[tuple[str, Strategy, float], _History] = defaultdict(_History)
    counts, newest = Counter[str](), {}
    for traded in walk(blocks, models, settings, with_capacity=True):
        newest[traded.model] = traded
        if traded.realised.is_missing.all():
            continue
        if traded.model == models[0]:
            counts.update(_counts(traded))
        for position in traded.positions:
            history = funds[traded.model, position.strategy, position.capital]
            history.add_returns(traded, position)
            if position.capital == settings.capital:
                history.add_holdings(traded, position)
    main = {(model, str(name)): fund for (model, name, capital), fund in funds.items() if capital == settings.capital}
    returns = {key: fund.returns() for key, fund in main.items()}
    tables = {
        "holdings": TABLES["holdings"].stacked({key: fund.held() for key, fund in main.items()}),
        "strategy_returns": TABLES["strategy_returns"].stacked(dict(returns.items())),
        "attribution": TABLES["attribution"].of(
            (*key, *line) for key, fund in main.items() for line in fund.attribution()
        ),
    }
    for name, lines in {
        "strategy_summary": _summary,
        "strategy_years": _years,
        "risk_calibration": _calibration,
    }.items():
        tables[name] = TABLES[name].of((*key, *line) for key, months in returns.items() for line in lines(months))
    if len(funds) > len(main):
        sized = sorted(
            (key for key in funds if key[1] != "long_only"), key=lambda key: (list(main).index(key[:2]), key[2])
        )
        tables["capacity"] = TABLES["capacity"].of((*key, *_capacity(funds[key].returns())) for key in sized)
    tables |= Standpoint.as_tables([Standpoint.of(traded, settings) for traded in newest.values()])
    record = StrategyRecord(models=list(models), settings=settings, **counts)
    costs = list(describe_costs(settings, record.rows, record.rows_with_spread, record.rows_with_traded_value))
    caveats = list(_caveats(tables["strategy_returns"], record))
    return tables, record.model_copy(update={"costs": costs, "caveats": caveats})


def _counts(traded: TradedMonth) -> dict[str, int]:
    outlook = traded.outlook
    return {
        "rows": len(outlook.names),
        "rows_with_cap": int(np.isfinite(outlook.caps).sum()),
        "rows_with_spread": int(np.isfinite(outlook.spreads).sum()),
        "rows_with_traded_value": int(np.isfinite(outlook.traded_value).sum()),
        "months_with_days": int(traded.realised.days is not None and np.isfinite(traded.realised.days).any()),
    }


def _summary(months: pl.DataFrame) -> Records:
    net = months["net"].to_numpy()
    after_costs, lead = performance(net), (months["net"] - months["benchmark"]).drop_nulls().to_numpy()
    yield (
        len(months),
        *performance(months["gross"].to_numpy()),
        after_costs.mean,
        t_statistic(net),
        after_costs.sharpe,
        performance(lead).sharpe if len(lead) else None,
        max_drawdown(net),
        *(months[name].mean() for name in ("turnover", "cost", "leverage")),
        months["largest_position"].max(),
    )


def _years(months: pl.DataFrame) -> Records:
    growth = (pl.col("gross", "net", "benchmark") + 1).clip(0).product() - 1
    years = months.group_by(pl.col("month").dt.year(), maintain_order=True).agg(pl.len(), growth)
    return (years if months["benchmark"].count() else years.with_columns(benchmark=None)).rows()


def _calibration(months: pl.DataFrame) -> Records:
    """Over the months in which something was held. A true model's bias is within the margin of 1, 19 times in 20."""
    gross, forecast = (
        months.filter(pl.col("forecast_volatility") > 0).select("gross", "forecast_volatility").to_numpy().T
    )
    if len(gross) > 1:
        expected, realised = math.sqrt(np.square(forecast).mean()), gross.std(ddof=1)
        yield (
            len(gross),
            expected,
            realised,
            realised / expected,
            (gross / forecast).std(ddof=1),
            math.sqrt(2 / len(gross)),
        )


def _capacity(months: pl.DataFrame) -> tuple[object, ...]:
    mean, volatility, sharpe = performance(months["net"].to_numpy())
    return mean, sharpe, volatility, months["turnover"].mean(), months["cost"].mean()


def _caveats(returns: pl.DataFrame, record: StrategyRecord) -> Iterator[str]:
    settings = record.settings
    if returns.is_empty():
        return
    if "long_only" in settings.strategies and not record.rows_with_cap:
        yield "The data gives no market caps, so the benchmark of long_only is equal-weighted."
    target = (1 - 2 * TARGET_TOLERANCE) * monthly_target("optimal", settings)
    for (model,), months in returns.filter(strategy="optimal").group_by("model", maintain_order=True):
        if short := (months["forecast_volatility"] < target).sum():
            yield (
                f"With {model}, optimal ran below its target volatility in {short:,} of {len(months):,} months: "
                f"{WHY_BELOW_TARGET}."
            )
    if missing := returns["missing_returns"].sum():
        yield f"{missing:,} of the strategies' monthly positions had no return, and earned no excess return."
