"""Gives industries that came by name the panel's codes, 0 to 99."""

from collections.abc import Sequence

import polars as pl

from premia_schemas.accounting import RowAccounting
from premia_schemas.inputs import FIRST_NAMED_INDUSTRY


def number_industries(
    rows: pl.DataFrame, names: Sequence[str], accounting: RowAccounting
) -> tuple[pl.DataFrame, dict[int, str]]:
    """The rows with codes for their industries, and each code's name. SIC codes stay as they are.

    Codes go out in the order in which industries first appear, the larger first. So a later row changes no
    earlier code, and new months refit nothing.
    """
    if not has_named_industries(rows):
        return rows, {}
    firsts = rows.group_by("industry", "month").len().drop_nulls().sort("month").unique("industry", keep="first")

    def label(industry: int) -> str:
        return str(industry) if industry < FIRST_NAMED_INDUSTRY else names[industry - FIRST_NAMED_INDUSTRY]

    ordered = sorted(firsts.rows(), key=lambda row: (row[1], -row[2], label(row[0]).casefold()))
    free, codes = list(range(FIRST_NAMED_INDUSTRY)), {}
    for industry, _, _ in ordered[: len(free)]:
        codes[industry] = industry if industry in free else free[0]
        free.remove(codes[industry])
    coded = rows.with_columns(pl.col("industry").replace_strict(codes, default=None, return_dtype=pl.Int16))
    if len(ordered) > len(codes):
        accounting.caveat(
            f"A study holds {len(codes)} industries, and the inputs have {len(ordered):,}. The latest and smallest "
            f"have no code, in {rows['industry'].count() - coded['industry'].count():,} stock-months. Map a coarser "
            "column to industry."
        )
    return coded, {code: label(industry) for industry, code in codes.items()}


def has_named_industries(rows: pl.DataFrame) -> bool:
    return "industry" in rows and bool((rows["industry"] >= FIRST_NAMED_INDUSTRY).any())
