"""Simulated trials of each test, with no effect or with a planted one. The benchmark runs the same, for longer."""

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from premia_evaluation.fama_macbeth import slopes_together
from premia_evaluation.inference import LEVEL, compare_pairs, diebold_mariano, mean_test
from premia_evaluation.many_models import PairStatistics, clark_west
from premia_evaluation.r2 import monthly_sums
from premia_evaluation.scored_rows import ScoredRows, calendar_years
from premia_evaluation.sharpe import deflated_sharpe, sharpe_differences, sharpe_influence
from premia_evaluation.signals.placebos import Placebos, linear_gain, placebo_moments
from premia_evaluation.signals.regressions import Regressions
from premia_features.design import PanelArrays
from premia_features.design.regressions import within_month

STOCKS, MODELS, PERSISTENCE = 50, 5, 0.97


def persistent(random, months, count):
    """count × months × stocks of standard normals that change slowly."""
    values = random.normal(size=(count, months, STOCKS))
    for month in range(1, months):
        values[:, month] = PERSISTENCE * values[:, month - 1] + np.sqrt(1 - PERSISTENCE**2) * values[:, month]
    return values


def market(random, months, horizon, effect):
    """Signals, and fat-tailed returns over `horizon` months. Each is a risk factor; the first earns `effect`."""
    signals = persistent(random, months + horizon - 1, MODELS)
    factors = 0.01 * random.standard_t(5, (MODELS, months + horizon - 1, 1))
    noise = 0.08 * random.standard_t(5, signals.shape[1:]) + random.normal(0, 0.04, (len(factors[0]), 1))
    monthly = effect * signals[0] + (factors * signals).sum(axis=0) + noise
    return signals[:, :months], sliding_window_view(monthly, horizon, axis=0).sum(axis=-1)


def rejections(random, months, horizon, effect=0.0):
    """Whether each test rejects at 5%, in one draw. Sharpe ratios are of monthly returns, so they need horizon 1."""
    signals, returns = market(random, months, horizon, effect)
    forecasts = {str(model): 0.01 * horizon * signal.ravel() for model, signal in enumerate(signals)}
    dates = np.arange(months).astype("datetime64[M]").repeat(STOCKS)
    rows = ScoredRows(
        pl.Series([], dtype=pl.String), dates, returns.ravel(), forecasts | {"mean": 0 * forecasts["0"]}, {}
    )
    sums = monthly_sums(rows)
    losses = [sums.mean_squared_errors(model) for model in forecasts]
    pairs = [(a, b) for a in range(MODELS) for b in range(a + 1, MODELS)]
    jointly = PairStatistics.of(losses, [diebold_mariano(losses[a], losses[b], horizon) for a, b in pairs], horizon)
    features = signals.reshape(MODELS, -1).T.astype(np.float32)
    panel = PanelArrays.of(features, returns.ravel(), np.full(months, STOCKS), np.empty((months, 0)))
    regressions, dates = Regressions(panel, 0, horizon), dates[::STOCKS]
    drawn = placebo_moments(panel, 0, np.tile(np.arange(STOCKS), months), Placebos(STOCKS, 99, random.integers(1e9)))
    test_years = np.unique(calendar_years(dates[months // 2 :])).tolist()
    gain = linear_gain(regressions.centred, 0, drawn, dates, np.full(months, STOCKS), test_years, horizon)
    p_values = {
        "Diebold-Mariano": compare_pairs(sums, [("0", "1")], horizon)[0].p,
        "Romano-Wolf": min(jointly.romano_wolf),
        "confidence set": min(jointly.confidence_set),
        "Clark-West": clark_west(rows, "mean", "0", horizon)[1],
        "Fama-MacBeth": mean_test(slopes_together(within_month(panel.monthly_moments()))[:, 0], horizon).p,
        "the same, with curves": list(regressions.slopes())[-1][3],
        # Its p is a rank among 100, and a signal passes at exactly 5%.
        "gain against placebos": gain.p - 1e-9,
    }
    if horizon == 1:
        spreads = (signals * returns).mean(axis=2)
        # Both earn a premium under the null, or the test would be one of means.
        earning = {name: spread + 0.005 for name, spread in zip("ab", spreads, strict=False)}
        p_values["Sharpe difference"] = next(iter(sharpe_differences(earning)))[5]
        ratios = [sharpe_influence(spread).mean() for spread in spreads]
        p_values["deflated Sharpe"] = 1 - deflated_sharpe(spreads[np.argmax(ratios)], ratios)
    return {test: p < LEVEL for test, p in p_values.items()}


def rejection_rates(draws, months, horizon, effect=0.0, seed=0):
    random = np.random.default_rng([seed, months, horizon])
    return pl.DataFrame([rejections(random, months, horizon, effect) for _ in range(draws)]).mean().row(0, named=True)
