"""What `premia sweep` gives, and what is kept of each design that was tried."""

from premia_schemas.records import Record
from premia_schemas.result_tables.schema import (
    CORRELATION,
    COUNT,
    FIGURE,
    MODEL,
    R2,
    SHARE,
    TEXT,
    TableSchema,
    each,
    figure,
)

EVERY_MODEL = "all"

SWEEP = TableSchema(
    "sweep",
    "Designs",
    {},
    {**MODEL, "strategy": TEXT, "months": COUNT, **each(R2, "r2", "r2_within"), "rank_correlation": CORRELATION}
    | {"sharpe": FIGURE, "sharpe_se": figure(0), "t": FIGURE, "turnover": figure(0), "net_sharpe": FIGURE}
    | {"deflated_probability": SHARE},
    needs="a sweep, which `premia sweep` makes",
    has_more_columns=True,
    notes="There is also a column for each key that was varied.",
)
NON_STANDARD_ERRORS = TableSchema(
    "non_standard_errors",
    "How far the designs disagree",
    MODEL | {"figure": TEXT},
    {"designs": COUNT, **each(FIGURE, "lowest", "median", "highest")}
    | each(figure(0), "non_standard_error", "interquartile_range", "standard_error"),
    notes="`non_standard_error` is the figure's standard deviation across designs, with identical figures counted "
    "once. `standard_error` is the Sharpe ratio's usual one, which comes from the luck of the sample.",
)
CHOICES = TableSchema(
    "choices",
    "Each choice, averaged over the others",
    each(TEXT, "key", "value"),
    each(FIGURE, "sharpe", "net_sharpe", "r2_within", "rank_correlation"),
)


class Trial(Record):
    """One model under one design, as the deflated Sharpe ratio counts it."""

    sharpe: dict[str, float]
    """The Sharpe ratio of its deciles before costs, by weighting."""
