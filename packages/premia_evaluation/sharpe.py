"""Whether Sharpe ratios differ, and whether the best of many is more than luck."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from premia_evaluation.inference import upper_tail
from premia_evaluation.many_models import PairStatistics, pair_t_statistics
from premia_evaluation.portfolios.performance import performance
from premia_schemas.arrays import Doubles
from premia_schemas.result_tables import TABLES, Records

YEARLY = math.sqrt(12)


def sharpe_tests(long_short: pl.DataFrame, other_trials: Mapping[str, Sequence[float]]) -> dict[str, pl.DataFrame]:
    """The tables `sharpe_differences` and `deflated_sharpe`, before costs and over all stocks.

    `other_trials` has, for each weighting, the Sharpe ratios of the designs that were tried besides these models.
    """
    differences, deflated = list[tuple[object, ...]](), list[tuple[object, ...]]()
    base = long_short.filter(universe="all", scenario="base")
    for (weighting,), rows in base.group_by("weighting", maintain_order=True):
        spreads = {
            model: part for (model,), part in rows.group_by("model", maintain_order=True) if _ratio(part) is not None
        }
        tried = distinct([*filter(None, map(_ratio, spreads.values())), *other_trials.get(weighting, ())])
        for model, part in spreads.items():
            chance = deflated_sharpe(part["spread"].to_numpy(), tried)
            deflated.append((model, weighting, _ratio(part), len(tried), best_by_luck(tried), chance))
        shared = rows.filter(pl.col("model").is_in(list(spreads))).filter(pl.len().over("month") == len(spreads))
        series = {model: shared.filter(model=model) for model in spreads}
        testable = {model: part["spread"].to_numpy() for model, part in series.items() if _ratio(part) is not None}
        differences += [(weighting, *line) for line in sharpe_differences(testable)]
    found = {"sharpe_differences": differences, "deflated_sharpe": deflated}
    return {name: TABLES[name].of(lines) for name, lines in found.items()}


def _ratio(months: pl.DataFrame) -> float | None:
    return performance(months["spread"].to_numpy()).sharpe if len(months) else None


def distinct(ratios: Sequence[float]) -> list[float]:
    """Two designs that hold the same portfolios are one trial."""
    return list({round(ratio, 9): ratio for ratio in ratios}.values())


def sharpe_influence(returns: Doubles) -> Doubles:
    """A series whose mean is the yearly Sharpe ratio, and whose mean's standard error is that ratio's.

    It is the delta method on the mean and the mean square (Ledoit and Wolf 2008). The returns must vary.
    """
    deviation = returns.std(ddof=1)
    standard, ratio = (returns - returns.mean()) / deviation, returns.mean() / deviation
    influence: Doubles = YEARLY * (ratio + standard - ratio * (standard**2 - np.mean(standard**2)) / 2)
    return influence


def sharpe_differences(returns: Mapping[str, Doubles]) -> Records:
    """For each pair: the two names, their Sharpe ratios, the t of b's less a's, its p, and Romano and Wolf's p."""
    if len(returns) < 2:
        return
    ratios = {name: sharpe_influence(series) for name, series in returns.items()}
    negated = [-series for series in ratios.values()]
    statistics = pair_t_statistics(negated)
    jointly = PairStatistics.of(negated, statistics, horizon=1)
    for place, ((a, b), t) in enumerate(zip(combinations(ratios, 2), statistics, strict=True)):
        adjusted = jointly.romano_wolf[place] if jointly else None
        p = None if t is None else 2 * upper_tail(abs(t), len(ratios[a]), horizon=1)
        yield a, b, float(ratios[a].mean()), float(ratios[b].mean()), t, p, adjusted


def best_by_luck(ratios: Sequence[float]) -> float:
    """The highest Sharpe ratio to expect of this many trials, as far apart as these, when none has any skill."""
    if len(ratios) < 2:
        return 0.0
    quantiles = ndtri([1 - 1 / len(ratios), 1 - 1 / (len(ratios) * math.e)])
    return float(np.std(ratios, ddof=1) * ((1 - np.euler_gamma) * quantiles[0] + np.euler_gamma * quantiles[1]))


def chance_above(ratio: float, benchmark: float, periods: int, skewness: float, kurtosis: float) -> float:
    """That the true Sharpe ratio is above the benchmark. Both ratios are per period."""
    variance = 1 - skewness * ratio + (kurtosis - 1) * ratio**2 / 4
    if variance <= 0:
        return float(ratio > benchmark)
    return float(ndtr((ratio - benchmark) * math.sqrt((periods - 1) / variance)))


def deflated_sharpe(returns: Doubles, trials: Sequence[float]) -> float:
    """Bailey and López de Prado's (2014) chance that monthly `returns` beat the best that luck gives the trials.

    `trials` are the yearly Sharpe ratios of everything that was tried, this among them.
    """
    standard = (returns - returns.mean()) / returns.std()
    shape = float(np.mean(standard**3)), float(np.mean(standard**4))
    return chance_above(returns.mean() / returns.std(ddof=1), best_by_luck(trials) / YEARLY, len(returns), *shape)
