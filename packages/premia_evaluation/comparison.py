"""Two studies side by side, on the rows that both of them score."""

import math
from collections.abc import Sequence

import polars as pl

from premia_evaluation.inference import compare_pairs
from premia_evaluation.r2 import monthly_sums
from premia_evaluation.scored_rows import check_scored, scored_rows, shared_rows
from premia_schemas.errors import PremiaError
from premia_schemas.result_tables import COMPARISON

# The root mean square gap between the studies' returns, as a share of the returns' own. Rounding stays far
# below it; raw against excess returns usually lands above.
RETURN_TOLERANCE = 0.005


def compare(a: pl.DataFrame, b: pl.DataFrame, models: Sequence[str], horizon: int = 1) -> pl.DataFrame:
    """Each model's R² in both studies and a test of the difference. Positive means b is more accurate."""
    a, b = shared_rows(_side(a, models, "a", "The first study"), _side(b, models, "b", "The second study"))
    common = a.hstack(b.drop("stock", "month"))
    if (returns := common.select("stock", "month", "a.excess_return", "b.excess_return").drop_nulls()).is_empty():
        raise PremiaError(
            "The two studies share no scored row. Their test years must overlap, and they must name "
            "stocks in the same way."
        )
    _check_returns_agree(returns)
    # Scoring both against the midpoint keeps rounding in the returns out of the test, and favours neither.
    common = common.with_columns(
        excess_return=(pl.col("a.excess_return") + pl.col("b.excess_return")) / 2, market_cap=None
    )
    pairs = [(f"a.{model}", f"b.{model}") for model in models]
    sums = monthly_sums(scored_rows(common, [column for pair in pairs for column in pair]))
    return COMPARISON.of(
        (
            (model, len(returns), sums.r2(in_a), sums.r2(in_b), *test)
            for model, (in_a, in_b), test in zip(models, pairs, compare_pairs(sums, pairs, horizon), strict=True)
        ),
    )


def _side(scored: pl.DataFrame, models: Sequence[str], side: str, what: str) -> pl.DataFrame:
    check_scored(scored, models, what)
    values = [pl.col(column).alias(f"{side}.{column}") for column in ("excess_return", *models)]
    return scored.select("stock", "month", *values)


def _check_returns_agree(common: pl.DataFrame) -> None:
    a, b = common["a.excess_return"], common["b.excess_return"]
    gap = (a - b).abs()
    if math.sqrt((gap**2).sum()) <= RETURN_TOLERANCE * math.sqrt((a * b).abs().sum()):
        return
    worst = common.filter(gap == gap.max()).sort("month", "stock").row(0, named=True)
    raise PremiaError(
        "The two studies disagree on the returns that they forecast, so their accuracy cannot be compared. "
        f"For stock {worst['stock']} in {worst['month']:%Y-%m} the first has {worst['a.excess_return']:.4f} "
        f"and the second {worst['b.excess_return']:.4f}. Give both the same returns and risk-free rate."
    )
