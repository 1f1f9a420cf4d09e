"""What the variables and predictors mean, in plain words."""

from collections.abc import Mapping

import polars as pl

UNATTRIBUTED_MEANING = "what ranking, voting or a file of forecasts adds"
MACRO_MEANINGS = {
    "dp": "the market's dividend-price ratio",
    "ep": "the market's earnings-price ratio",
    "bm": "the market's book-to-market ratio",
    "ntis": "net equity issuance",
    "tbl": "the Treasury bill rate",
    "tms": "the term spread",
    "dfy": "the default spread",
    "svar": "the market's variance",
}


def meaning(name: str, meanings: Mapping[str, str]) -> str:
    """Of a characteristic, a predictor such as turn*svar, or an industry. `meanings` are the characteristics'."""
    if name in meanings:
        return meanings[name]
    characteristic, _, macro = name.rpartition("*")
    if characteristic in meanings:
        return f"{meanings[characteristic]}, times {MACRO_MEANINGS.get(macro, macro)}"
    return UNATTRIBUTED_MEANING if name == "Unattributed" else "the industry"


def with_meanings(rows: pl.DataFrame, meanings: Mapping[str, str]) -> pl.DataFrame:
    return rows.with_columns(meaning=pl.Series([meaning(name, meanings) for name in rows["name"]], dtype=pl.String))
