"""The rule that sums a signal up in a word."""

from collections.abc import Mapping

import polars as pl

from premia_evaluation.inference import LEVEL, mean_test
from premia_schemas.result_tables.signal import LINEAR_FORECAST, Verdict

FEWEST_MONTHS = 24
MOSTLY_OTHERS = 0.25
"""Of a signal's variance. It is what one feature with a correlation of a half gives."""
# The study's model is a second chance, for a signal that no straight line finds, and must not double the false alarms.
_MODEL_LEVEL = 0.01
_SHRUNK = 2 / 3


def deciding_controls(slopes: pl.DataFrame) -> str:
    """All the other features, with or without curves, whichever leaves less of the signal.

    Only the closest, if most months have too few stocks for them all.
    """
    months, p = (dict(slopes.select("controls", figure).rows()) for figure in ("months", "p"))
    if 2 * months["all_and_curves"] < months["none"]:
        return "closest_and_curves"
    return max(("all", "all_and_curves"), key=lambda controls: 1 if p[controls] is None else p[controls])


def verdict(tables: Mapping[str, pl.DataFrame], explained: float, horizon: int) -> Verdict:
    """`explained` is the share of the signal's variance that the other features give."""
    slopes, gain = tables["slopes"], tables["gain"]
    alone, beside = (slopes.filter(controls=name).row(0, named=True) for name in ("none", deciding_controls(slopes)))
    if alone["months"] < max(FEWEST_MONTHS, 4 * horizon):
        return "too short"
    predicts, adds = (test["p"] is not None and test["p"] < LEVEL for test in (alone, beside))
    is_linear = pl.col("model") == LINEAR_FORECAST
    gains = len(gain.filter(is_linear, pl.col("p") <= LEVEL)) > 0
    model_gains = len(gain.filter(~is_linear, pl.col("p") < _MODEL_LEVEL)) > 0
    if adds and (gains or model_gains):
        return "useful"
    is_absorbed = predicts and (beside["slope"] or 0) / alone["slope"] < _SHRUNK
    if not adds and (explained >= MOSTLY_OTHERS or is_absorbed):
        return "spanned"
    if model_gains and not gain.filter(~is_linear, pl.col("r2_with") > pl.col("r2_without")).is_empty():
        return "useful"
    # Some signals pay only at their extremes.
    spread = mean_test(
        tables["long_short"].filter(weighting="equal", sort="deciles", universe="all")["spread"].to_numpy()
    )
    return "unproven" if predicts or adds or (spread.p is not None and spread.p < LEVEL) else "no evidence"
