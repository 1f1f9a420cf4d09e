"""Joins users' own signals as of the start of each month."""

from datetime import timedelta

import polars as pl

from premia_features.months import months_later
from premia_features.rows.mismatches import input_names
from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import InputError
from premia_schemas.inputs import SignalsTable

_WIDE_COVERAGE = 0.5
_SHORT_GAP = timedelta(days=2 * 366)


def join_signals(rows: pl.DataFrame, signals: SignalsTable, accounting: RowAccounting) -> pl.DataFrame:
    """Adds each signal's latest value that was known before the row's month began and is not too old.

    `rows` is sorted by month. A row with no such value stays, with a null.
    """
    keys = rows.select("stock", "month") if signals.links is None else _linked_firms(rows, signals.links)
    known_in = months_later(pl.col("date"), signals.lag_months)
    order = ["date"]
    if "release_date" in signals.rows:
        # A release before its period's end is a slip in the file.
        released = months_later(pl.max_horizontal("date", "release_date"), 0)
        known_in = pl.when(pl.col("release_date").is_null()).then(known_in).otherwise(released)
        order = ["First", "date", "release_date"]
    values = (
        signals.rows.with_columns(
            pl.col("stock").cast(keys.schema["stock"], strict=False),
            First=months_later(known_in, 1),
            Last=months_later(known_in, signals.max_age_months),
        )
        .sort(order)
        .with_row_index("Source")
    )
    used = pl.Series(dtype=pl.UInt32)
    for feature in signals.features:
        known = values.select("stock", "date", "First", "Last", "Source", feature).drop_nulls()
        if "release_date" in values:
            # A restatement of an old period does not displace a newer period's value.
            known = known.filter(pl.col("date") == pl.col("date").cum_max().over("stock"))
        latest = keys.join_asof(known, left_on="month", right_on="First", by="stock", check_sortedness=False)
        latest = latest.select(pl.when(pl.col("month") <= pl.col("Last")).then(name) for name in (feature, "Source"))
        rows = rows.with_columns(latest[feature])
        used = pl.concat([used, latest["Source"].drop_nulls()]).unique()
    if used.is_empty():
        raise InputError(
            f"{input_names(values)} gives no value for any stock and month of the study. Its stocks look like "
            f"{signals.rows['stock'].first()!r} and the study's like {rows['stock'].first()!r}; check those, its "
            "dates, any link table, and its lag_months and max_age_months."
        )
    outcome = (
        pl.when(pl.col("Source").is_in(used.implode()))
        .then(pl.lit("kept"))
        .when(pl.col("stock").is_null())
        .then(pl.lit("dropped: stock is not in the study"))
        .otherwise(pl.lit("dropped: the latest value for no stock-month"))
    )
    accounting.count(values, outcome)
    _caution_if_sparse(rows, signals, accounting)
    return rows


def _linked_firms(rows: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """Each row's month, and as `stock` the firm that it belonged to on the day before that month.

    A stock that is linked to two firms at once has none.
    """
    firms = pl.Enum(links["firm"].unique().sort())
    links = links.select(
        pl.col("stock").cast(rows.schema["stock"], strict=False),
        pl.col("firm").cast(firms),
        First=months_later(pl.col("start"), 1),
        # A link that lasts through a month's last day serves the next month.
        Last=months_later(pl.col("end").dt.offset_by("1d"), 0),
    )
    month = pl.col("month")
    valid = (
        rows.lazy()
        .select("stock", "month")
        .with_row_index("Row")
        .join(links.lazy(), "stock")
        .filter(month >= pl.col("First"), (month <= pl.col("Last")).fill_null(True))
        .select("Row", "firm")
        .unique()
        .unique("Row", keep="none")
    )
    linked = rows.lazy().select("month").with_row_index("Row").join(valid, "Row", "left", maintain_order="left")
    return linked.select(pl.col("firm").alias("stock"), "month").collect()


def _caution_if_sparse(rows: pl.DataFrame, signals: SignalsTable, accounting: RowAccounting) -> None:
    """Else a signal that the models hardly saw would pass for one that adds nothing."""
    if empty := [name for name in signals.features if not rows[name].count()]:
        accounting.caveat(f"{input_names(signals.rows)} gives no value of {', '.join(empty)} for any stock-month.")
    covered = rows.select(pl.col("month").filter(pl.any_horizontal(pl.col(signals.features).is_not_null())))["month"]
    first, last, share = covered[0], covered[-1], len(covered) / len(rows)
    if share < _WIDE_COVERAGE or max(first - rows["month"][0], rows["month"][-1] - last) > _SHORT_GAP:
        accounting.caveat(
            f"{input_names(signals.rows)} gives a value for {share:.0%} of the stock-months, from {first:%Y-%m} to "
            f"{last:%Y-%m}. The others count as the month's middle stock, and a model whose training years have "
            "no value cannot learn from it."
        )
