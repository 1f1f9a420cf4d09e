"""What `premia signal` gives for one feature: its tables, and a record."""

from dataclasses import dataclass
from typing import Literal

from premia_schemas.result_tables.inference import FAMA_MACBETH
from premia_schemas.result_tables.schema import (
    CORRELATION,
    COUNT,
    FIGURE,
    MODEL,
    MONTH,
    R2,
    SHARE,
    TEXT,
    WHOLE,
    TableSchema,
    each,
    figure,
    one_of,
)

LINEAR_FORECAST = "least squares"
"""The model whose gain is always measured. No model of a study can have this name."""
SIZES = ("small", "middle", "large")

_WEIGHTING, _SORT = {"weighting": TEXT}, {"sort": one_of("deciles", "quintiles", "nyse_deciles")}
_VARIANT = _WEIGHTING | _SORT | {"universe": TEXT}
_MEAN, _SLOPE = each(FIGURE, "mean", "t"), {"slope": FIGURE, "t": FIGURE, "p": SHARE, "months": COUNT}
_ALPHA = {"months": COUNT, "alpha": FIGURE, "t": FIGURE, "r2": R2}

SIGNAL_TABLES = {
    table.name: table
    for table in (
        TableSchema(
            "coverage",
            "Coverage",
            {"year": WHOLE},
            {"stocks": figure(0)} | each(SHARE, "share", "cap_share"),
            notes="The stocks with a value in the year's average month.",
        ),
        TableSchema("rank_correlation", "Rank correlation by month", MONTH, {"rank_correlation": CORRELATION}),
        TableSchema(
            "decay",
            "Rank correlation by horizon",
            {"horizon": WHOLE},
            {"rank_correlation": CORRELATION, "t": FIGURE, "last_month": CORRELATION, "last_month_t": FIGURE}
            | each(CORRELATION, "autocorrelation", "placebo_autocorrelation"),
            notes="With returns over 1, 3, 6 and 12 months, and with the last of those months alone. A stock that "
            "leaves the panel earns nothing from then on. The autocorrelations show how much persistence a "
            "placebo loses as stocks come and go.",
        ),
        TableSchema(
            "sorts",
            "Sorted portfolios",
            _WEIGHTING | _SORT | {"portfolio": WHOLE},
            _MEAN,
            notes="With equal, value and capped weights, among the stocks that have a value. Sorts that need market "
            "caps or exchanges are left out without them.",
        ),
        TableSchema(
            "size_sorts",
            "Quintiles within size groups",
            _WEIGHTING | {"size": one_of(*SIZES)},
            each(FIGURE, "1", "2", "3", "4", "5", "spread", "t"),
            notes="Within each third of the stocks by market cap.",
        ),
        TableSchema(
            "long_short", "High less low, by month", _VARIANT | MONTH, {"spread": FIGURE, "turnover": figure(0)}
        ),
        TableSchema(
            "portfolio_summary",
            "High less low, before and after costs",
            _VARIANT,
            {"months": COUNT, **_MEAN, "sharpe": FIGURE, "turnover": figure(0)}
            | each(FIGURE, "net_mean", "net_t", "net_sharpe", "break_even_bps"),
            notes="Figures after costs buy whichever end of the signal paid, and are charged `portfolios.cost_bps`.",
        ),
        TableSchema("subperiods", "High less low, in each half", _WEIGHTING | {"period": TEXT}, _MEAN),
        TableSchema(
            "alphas",
            "Factor alphas of high less low",
            _WEIGHTING | {"factors": TEXT},
            _ALPHA,
            notes="Over the panel's own market, and over the study's factors.",
        ),
        TableSchema(
            "slopes",
            "The signal's Fama-MacBeth slope",
            {"controls": TEXT},
            _SLOPE,
            notes="`all_and_curves` also holds fixed the signal's own mean along each of its closest features. The "
            "verdict rests on the weaker of that and `all`, or on `closest_and_curves` if most months have "
            "fewer stocks than features.",
        ),
        FAMA_MACBETH,
        TableSchema(
            "closest",
            "The closest features",
            {"feature": TEXT},
            {"correlation": CORRELATION} | _SLOPE,
            notes="The five features most correlated with the signal, and its slope beside each.",
        ),
        TableSchema("spanning", "Alphas over the closest features' portfolios", _WEIGHTING | {"factors": TEXT}, _ALPHA),
        TableSchema(
            "gain",
            "The gain to a forecast",
            MODEL,
            {"months": COUNT, "placebos": COUNT, **each(R2, "r2_without", "r2_with", "r2_placebos")}
            | {"t": FIGURE, "p": SHARE},
            notes="In the test years. For least squares, p is the rank of the signal's Clark-West t among the "
            "placebos'. For a refitted model it is one-sided, on the monthly rank correlation less the "
            "placebos' mean.",
        ),
        TableSchema(
            "forecasts",
            "Each forecast, with the signal, without it, and with each placebo",
            MODEL | {"version": TEXT},
            {"r2": R2, "t": FIGURE, "rank_correlation": CORRELATION, "sharpe": FIGURE},
        ),
    )
}

Verdict = Literal["useful", "unproven", "spanned", "no evidence", "too short"]


@dataclass(frozen=True)
class SignalRecord:
    """What the page says beside the tables."""

    name: str
    meaning: str
    verdict: Verdict
    controls: str
    """The row of `slopes` that the verdict rests on."""
    other_features: int
    explained: float
    """The share of its variance within the month that they give."""
    direction: int
    """1 if high values went with high returns, and otherwise −1."""
    horizon: int
    cost_bps: float
    simulated: bool
    notes: list[str]
