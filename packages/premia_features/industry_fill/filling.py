"""Fills missing industry codes from the stocks most alike in the same month."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise

import numpy as np
import polars as pl

from premia_features.industry_fill.neighbours import NeighbourVote, VoteTrial
from premia_features.scaling import scaled_ranks
from premia_schemas.errors import SettingsError
from premia_schemas.panel_settings import FeatureSettings
from premia_schemas.panel_tables import INDUSTRY_FILLED

# Beside those named *_ia. sin is defined by SIC code; ms and tb are measured against the industry.
_MADE_FROM_INDUSTRY = ("chatoia", "chempia", "chpmia", "herf", "indmom", "ms", "sin", "tb")
_HELD_OUT_A_MONTH = 100
_COUNTS = ("stocks", "missing", "filled", "held_out", "right", "right_by_commonest")
FILL_RECORD = pl.Schema({"month": pl.Date(), **dict.fromkeys(_COUNTS, pl.Int64())})


def uses_industry(feature: str) -> bool:
    return feature in _MADE_FROM_INDUSTRY or feature.endswith("_ia")


def features_to_compare(features: Sequence[str], settings: FeatureSettings) -> list[str]:
    if INDUSTRY_FILLED in features:
        raise SettingsError(
            f"features.fill_industries adds a column {INDUSTRY_FILLED}. Rename the feature of that name."
        )
    if unknown := [name for name in settings.fill_without if name not in features]:
        raise SettingsError(f"features.fill_without names {', '.join(unknown)}, which the study does not have.")
    compared = [name for name in features if not uses_industry(name) and name not in settings.fill_without]
    if not compared:
        raise SettingsError(
            "features.fill_industries needs a characteristic that is neither made from industry codes nor in "
            "fill_without. Add one, or turn the filling off."
        )
    return compared


def fill_industries(
    rows: pl.DataFrame, raw: pl.DataFrame, starts: Sequence[int], settings: FeatureSettings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`rows` with codes filled and flagged, and each month's counts. Months begin at `starts`.

    Stocks are compared on the ranks of `raw`, whatever the study's scaling. One with no value at all is like
    no other, so it neither votes nor is filled.
    """
    voting = NeighbourVote(settings.fill_neighbours, settings.fill_votes)
    values = raw.to_numpy(order="fortran").T
    described = ~np.isnan(values).all(axis=0)
    missing = rows["industry"].is_null().to_numpy()
    codes = rows["industry"].fill_null(0).to_numpy(writable=True)
    filled, record = np.zeros(len(rows), bool), []
    for first, end in pairwise(starts):
        month, span, trial = rows["month"][first], slice(first, end), VoteTrial()
        voters, asked = described[span] & ~missing[span], described[span] & missing[span]
        if voters.sum() >= voting.neighbours:
            ranks = scaled_ranks(values[:, span]).T
            known, labels = ranks[voters], codes[span][voters]
            trial = voting.trial(
                known, labels, np.arange(len(known)), folds=1, most_rows=_HELD_OUT_A_MONTH, seed=month.toordinal()
            )
            if asked.any():
                codes[span][asked], filled[span] = voting.vote(known, labels, ranks[asked])[0], asked
        counts = {"stocks": end - first, "missing": int(missing[span].sum()), "filled": int(filled[span].sum())}
        record.append({"month": month, **counts, **asdict(trial)})
    industry = pl.when(pl.Series(filled | ~missing)).then(pl.Series(codes)).alias("industry")
    return rows.with_columns(industry, pl.Series(INDUSTRY_FILLED, filled)), pl.DataFrame(record, FILL_RECORD)
