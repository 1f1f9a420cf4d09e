"""Two studies' long-short portfolios, formed among the stock-months that both of them forecast."""

from collections.abc import Sequence

import polars as pl

from premia_evaluation.portfolios.backtest import backtest
from premia_evaluation.portfolios.performance import performance, t_statistic
from premia_evaluation.result_table import Records, result_table
from premia_schemas.portfolio_settings import PortfolioSettings
from premia_schemas.portfolio_tables import PORTFOLIO_COMPARISON


def compare_portfolios(a: pl.DataFrame, b: pl.DataFrame, models: Sequence[str]) -> pl.DataFrame:
    """Before costs, and by value if both have market caps. A positive `spread_t` means that b earned more."""

    def spreads(own: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
        common = own.join(other, ["stock", "month"], "semi")
        return (
            backtest(common, models, PortfolioSettings()).tables["long_short"].filter(universe="all", scenario="base")
        )

    both = spreads(a, b).join(spreads(b, a), ["model", "weighting", "month"], suffix="_b", maintain_order="left")
    return result_table(PORTFOLIO_COMPARISON, _records(both, models))


def _records(both: pl.DataFrame, models: Sequence[str]) -> Records:
    weighting = "value" if "value" in both["weighting"] else "equal"
    for model in models:
        a, b = both.filter(model=model, weighting=weighting).select("spread", "spread_b").to_numpy().T
        figures = (performance(a).sharpe, performance(b).sharpe, t_statistic(b - a)) if len(a) else (None,) * 3
        yield model, weighting, *figures
