"""Delistings, whether they come in the returns' own rows or in a file apart, and what stands in for unknown ones."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from premia_schemas.accounting import RowAccounting
from premia_schemas.reading_settings import ReadingSettings
from premia_sources.cells.codes import parse_membership, parse_words
from premia_sources.column_names import bare_name
from premia_sources.containers.table import LINE
from premia_sources.fields import Field, Label
from premia_sources.repeats import REPEATED, drop_repeats
from premia_sources.return_values import return_field, without_crsp_codes
from premia_sources.returns.recognition import DELISTING_DATES, DELISTING_RETURNS, WITH_DELISTING, return_column
from premia_sources.source import Source

# Working columns: a delisting return that is still to be compounded; whether what the holders finally got is
# unknown; whether the cause was poor performance; and whether the row's return already includes any delisting's.
RETURN, UNKNOWN, POOR, INCLUDED = "delisting_return", "UNKNOWN", "POOR", "INCLUDED"
DETAILS = (RETURN, UNKNOWN, POOR)
_STILL_LISTED = 200
"""CRSP's codes below this are for stocks that still trade."""


def delisting_columns(source: Source, fields: dict[str, Field]) -> dict[str, pl.Expr]:
    """Adds the fields that tell of delistings, and returns the columns to be made of them."""
    is_poor = pl.lit(None, pl.Boolean)
    if action := source.find("delactiontype"):
        fields["ACTION"] = Label(source.place(action), pl.Boolean, partial(parse_membership, members=("gdr",)))
        is_poor = pl.col("ACTION")
    # The current layout's returns include the delisting return wherever CRSP knows it.
    if source.find("mthret", "dlyret"):
        if not (flag := source.find("mthdelflg", "dlydelflg")):
            return {INCLUDED: pl.lit(True)}
        fields["FLAG"] = Label(source.place(flag), pl.Categorical, parse_words)
        is_unknown = (pl.col("FLAG") == "m") | ((pl.col("FLAG") == "y") & without_crsp_codes("ret").is_null())
        return _details(pl.col("FLAG") != "n", pl.lit(None, pl.Float64), is_unknown, is_poor) | {INCLUDED: pl.lit(True)}

    ret, is_delisted = pl.lit(None, pl.Float64), pl.lit(None, pl.Boolean)
    if column := source.column_for("delisting_return") or source.find(*DELISTING_RETURNS):
        fields[RETURN] = return_field(source, column, from_crsp=True)
        ret = without_crsp_codes(RETURN)
    if code := source.column_for("delisting_code") or source.find("dlstcd"):
        fields["CODE"] = source.number(code, pl.Float32)
        is_delisted = pl.when(pl.col("CODE") > 0).then(pl.col("CODE") >= _STILL_LISTED)
        is_poor = (pl.col("CODE") == 500) | pl.col("CODE").is_between(520, 584)
    is_included = bool(WITH_DELISTING.fullmatch(bare_name(return_column(source) or "")))
    if is_included or not (column or code):
        return {INCLUDED: pl.lit(True)} if is_included else {}
    is_delisted = pl.coalesce(is_delisted, ret.is_not_null() | is_poor.is_not_null())
    details = _details(is_delisted, ret, ret.is_null() | _is_part_month(source, fields), is_poor.fill_null(False))
    return details | ({INCLUDED: pl.lit(False)} if column else {})


def _details(is_delisted: pl.Expr, ret: pl.Expr, is_unknown: pl.Expr, is_poor: pl.Expr) -> dict[str, pl.Expr]:
    return {"delisted": is_delisted.fill_null(False), RETURN: ret, UNKNOWN: is_unknown.fill_null(False), POOR: is_poor}


def _is_part_month(source: Source, fields: dict[str, Field]) -> pl.Expr:
    """Where CRSP found no later price or payment, DLRET runs only to the last trade, and DLPDT is no later."""
    if not (paid := source.find("dlpdt")):
        if RETURN in fields and source.find("dlstcd") and not source.is_simulated:
            source.accounting.note(
                f"{source.name} has no DLPDT, so a DLRET that covers only a part month passes for the whole delisting "
                "return, and gets no stand-in. Export DLPDT and DLSTDT too."
            )
        return pl.lit(False)
    fields["PAID"] = source.date(paid)
    last_trade = pl.col("date")
    if delisted := source.find(*DELISTING_DATES, "altprcdt"):
        fields["LAST_TRADE"] = source.date(delisted)
        last_trade = pl.coalesce("LAST_TRADE", "date")
    elif later_price := source.find("dlprc"):
        fields["LATER_PRICE"] = source.number(later_price)
        return (pl.col("PAID") <= last_trade) & (pl.col("LATER_PRICE").fill_null(0) == 0)
    return pl.col("PAID") <= last_trade


def events_in(block: pl.DataFrame) -> pl.DataFrame:
    """The delistings among a block's rows, which must have their `month`."""
    return block.filter("delisted").select("stock", "month", "input", LINE, *DETAILS)


def with_delistings(
    months: pl.DataFrame,
    inline: Sequence[pl.DataFrame],
    apart: Sequence[pl.DataFrame],
    settings: ReadingSettings,
    accounting: RowAccounting,
) -> pl.DataFrame:
    """Compounds each delisting into its month's return once, and marks the month as `delisted`."""
    events = _one_each(inline)[0] if inline else apart[0].clear()
    if apart:
        listed, copies = _one_each(apart)
        for name, count in copies.items():
            accounting.drop(name, REPEATED, count)
        months, events = _with_file_apart(months, events, listed, accounting)
    is_unknown = pl.col(UNKNOWN) & pl.col(POOR).fill_null(True)
    unknown = events.filter(is_unknown)
    stand_in = (
        pl.when(pl.col("stock").is_in(_last_listed_on_nasdaq(unknown, months)))
        .then(settings.delisting_return_nasdaq)
        .otherwise(settings.delisting_return_nyse_amex)
    )
    for name, count in unknown["input"].value_counts().rows():
        accounting.note(
            f"{name}: {count:,} delistings for poor performance have no known delisting return. They were given "
            f"{settings.delisting_return_nasdaq:.0%} on Nasdaq and {settings.delisting_return_nyse_amex:.0%} elsewhere."
        )
    events = events.select("stock", "month", RETURN, stand_in=pl.when(is_unknown).then(stand_in))
    # Few rows have a delisting, so only those are taken out and put back.
    ret = _compounded(_compounded(pl.col("ret"), pl.col(RETURN)), pl.col("stand_in"))
    rows = months[["stock", "month", "ret"]].lazy().with_row_index()
    found = rows.join(events.lazy(), on=["stock", "month"]).select("index", ret=ret).sort("index").collect()
    delisted = pl.repeat(False, len(months), eager=True).scatter(found["index"], True)
    changed = {"ret": months["ret"].scatter(found["index"], found["ret"]), "delisted": delisted}
    return pl.DataFrame(months.to_dict() | changed)


def _compounded(first: pl.Expr, second: pl.Expr) -> pl.Expr:
    return pl.coalesce((1 + first) * (1 + second) - 1, first, second)


def _one_each(events: Sequence[pl.DataFrame]) -> tuple[pl.DataFrame, dict[str, int]]:
    """Copies collapse, unless their returns differ. Returns each input's loss too."""
    blocks = [block for block in events if block.height] or [events[0]]
    copies = drop_repeats(blocks, ("stock", "month"), compared=(RETURN,))
    return pl.concat(blocks), copies


def _with_file_apart(
    months: pl.DataFrame, inline: pl.DataFrame, listed: pl.DataFrame, accounting: RowAccounting
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Adds a file's delistings to those in the returns' rows, and a row for each whose month has none."""
    keys = ["stock", "month"]
    # Rows with a code but no return, or a flag but no cause, are completed from the file.
    causes = listed.group_by("stock").agg(cause=pl.col(POOR).last())
    inline = inline.join(causes, on="stock", how="left").with_columns(pl.coalesce(POOR, "cause")).drop("cause")
    includes = pl.col(INCLUDED) if INCLUDED in months.columns else pl.lit(None, pl.Boolean)
    stocks = months.group_by("stock").agg(last=pl.max("month"), first=pl.min("month"), includes=includes.last())
    listed = listed.join(stocks, on="stock", how="left", maintain_order="left")
    reaches = (pl.col("month") >= pl.col("first")) & (
        pl.col("month").dt.month_start().dt.offset_by("-1mo") <= pl.col("last")
    )
    listed = accounting.filter(
        listed, reaches & (pl.col("month") <= months["month"].max()), "no returns of its stock then"
    )
    told = inline.join(stocks.filter(pl.col("includes").is_not_null()), on="stock", how="semi")
    listed = accounting.filter(listed, ~pl.col("stock").is_in(told["stock"].implode()), "already in the returns")
    in_returns = pl.col("includes").fill_null(False)
    listed = listed.with_columns(
        pl.when(~in_returns).then(RETURN), pl.col(UNKNOWN) & (~in_returns | pl.col(RETURN).is_null())
    ).select(inline.columns)
    added = listed.join(months, on=keys, how="anti").select(*keys, "input")
    # The added rows are counted with the returns, once the study has its rows.
    accounting.count(listed.join(added, on=keys, how="anti"), pl.lit("kept"))
    events = pl.concat([inline.join(listed, on="stock", how="anti"), listed])
    return pl.concat([months, added], how="diagonal"), events


def _last_listed_on_nasdaq(delistings: pl.DataFrame, months: pl.DataFrame) -> list[str]:
    """In the month of a delisting the exchange code is often blank or 0, so earlier months count too."""
    if "exchange" not in months.columns:
        return []
    ends = delistings.group_by("stock").agg(end=pl.col("month").max())
    is_wanted = pl.col("stock").is_in(ends["stock"].implode()) & (pl.col("exchange") != "other")
    history = months[["stock", "month", "exchange"]].lazy().filter(is_wanted).join(ends.lazy(), on="stock")
    last = (
        history.filter(pl.col("month") <= pl.col("end"))
        .group_by("stock")
        .agg(pl.col("exchange").sort_by("month").last())
    )
    return last.filter(exchange="Nasdaq").collect()["stock"].to_list()
