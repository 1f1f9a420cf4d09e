"""CRSP's monthly stock file, in the legacy layout and the current one (CIZ)."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from premia_schemas.ledger import Ledger
from premia_schemas.reading_settings import ReadingSettings
from premia_sources.cells.codes import parse_exchanges, parse_membership
from premia_sources.fields import Field, Label
from premia_sources.layouts.returns import check_unit, positive, return_field, without_crsp_codes
from premia_sources.repeats import collapse_repeats, stacked
from premia_sources.source import Source

# A stock is US common stock when each of these columns that the file has holds one of the values.
_COMMON_STOCK = {
    "shrcd": ("10", "11"),
    "sharetype": ("ns",),
    "securitytype": ("eqty",),
    "securitysubtype": ("com",),
    "usincflg": ("y",),
    "issuertype": ("acor", "corp"),
}
_CIZ_SIZES = {"mthcap": "market_cap", "mthprevcap": "start_market_cap"}
_UNREPORTED = "UNREPORTED_DELISTING"


def read_crsp(source: Source) -> list[pl.DataFrame]:
    is_ciz = "mthret" in source.columns
    return_column = "mthret" if is_ciz else "ret"
    if return_column not in source.columns:
        raise source.lacks("RET or MthRet", "Export the file again with the monthly return.")
    fields: dict[str, Field] = {
        "stock": source.stock(source.required("stock")),
        "month": source.month(source.required("date")),
        "ret": return_field(source, return_column, from_crsp=True),
    }
    tidy = {"ret": without_crsp_codes("ret")} | _descriptors(source, fields)
    # MthRet includes the delisting return already.
    if not is_ciz:
        tidy |= _delistings(source, fields)
    blocks = source.read_some(fields)
    check_unit(source, return_column, blocks)
    working = fields.keys() - {"stock", "month", "industry", "exchange", *tidy}
    for place, block in enumerate(blocks):
        blocks[place] = block.with_columns(**tidy).drop(working)
    return blocks


def _descriptors(source: Source, fields: dict[str, Field]) -> dict[str, pl.Expr]:
    """Adds the fields that describe a stock, and returns the columns to be made of them."""
    tidy = {}
    if price := source.find("mthprc", "prc"):
        fields["price"] = source.number(price)
        # A negative price is the midpoint of bid and ask.
        tidy["price"] = positive(pl.col("price").abs())
        if "shrout" in source.columns and "mthcap" not in source.columns:
            fields["shrout"] = source.number("shrout")
            tidy["market_cap"] = positive(pl.col("price").abs() * pl.col("shrout"))
    for column, name in _CIZ_SIZES.items():
        if column in source.columns:
            fields[name] = source.number(column)
            tidy[name] = positive(pl.col(name))
    if "siccd" in source.columns:
        fields["industry"] = source.industry("siccd")
    if exchange := source.find("exchcd", "primaryexch"):
        fields["exchange"] = Label(source.place(exchange), pl.String, parse_exchanges)
    if tests := [column for column in _COMMON_STOCK if column in source.columns]:
        for column in tests:
            parse = partial(parse_membership, members=_COMMON_STOCK[column])
            fields[column] = Label(source.place(column), pl.Boolean, parse)
        tidy["common_stock"] = pl.all_horizontal(tests)
    return tidy


def _delistings(source: Source, fields: dict[str, Field]) -> dict[str, pl.Expr]:
    """Adds the delisting fields, and returns the columns to be made of them."""
    code = delisting_return = pl.lit(None, pl.Float64)
    if "dlstcd" in source.columns:
        fields["dlstcd"] = source.number("dlstcd", pl.Float32)
        code = pl.col("dlstcd")
    if "dlret" in source.columns:
        fields["dlret"] = return_field(source, "dlret", from_crsp=True)
        delisting_return = pl.when(code.ne_missing(100)).then(without_crsp_codes("dlret"))
    else:
        source.ledger.caveat(
            f"{source.name} has no DLRET column, so its returns lack CRSP's delisting returns, which flatters "
            "the results. Export it with DLRET and DLSTCD."
        )
    for_poor_performance = ((code == 500) | code.is_between(520, 584)).fill_null(False)
    return {
        "ret": _compounded(without_crsp_codes("ret"), delisting_return),
        _UNREPORTED: for_poor_performance & delisting_return.is_null(),
    }


def _compounded(first: pl.Expr, second: pl.Expr) -> pl.Expr:
    return pl.coalesce((1 + first) * (1 + second) - 1, first, second)


def merge_crsp(blocks: list[pl.DataFrame], settings: ReadingSettings, ledger: Ledger) -> pl.DataFrame:
    _fill_unreported_delistings(blocks, settings, ledger)
    collapse_repeats(blocks, ("stock", "month"), ledger, compared=("ret",))
    return stacked(blocks, ("stock", "month", "input", "ret"))


def _fill_unreported_delistings(blocks: list[pl.DataFrame], settings: ReadingSettings, ledger: Ledger) -> None:
    legacy = [place for place, block in enumerate(blocks) if _UNREPORTED in block.columns]
    if not legacy:
        return
    delistings = pl.concat(
        blocks[place].select("stock", "month", "input", _UNREPORTED).filter(_UNREPORTED) for place in legacy
    )
    on_nasdaq = _last_listed_on_nasdaq(delistings, blocks)
    stand_in = (
        pl.when(pl.col("stock").is_in(on_nasdaq))
        .then(settings.delisting_return_nasdaq)
        .otherwise(settings.delisting_return_nyse_amex)
    )
    for place in legacy:
        filled = _compounded(pl.col("ret"), pl.when(_UNREPORTED).then(stand_in))
        blocks[place] = blocks[place].with_columns(ret=filled).drop(_UNREPORTED)
    for name, count in delistings.unique()["input"].value_counts().rows():
        ledger.note(
            f"{name}: {count:,} delistings for poor performance have no delisting return. They were given "
            f"{settings.delisting_return_nasdaq:.0%} on Nasdaq and "
            f"{settings.delisting_return_nyse_amex:.0%} elsewhere."
        )


def _last_listed_on_nasdaq(delistings: pl.DataFrame, blocks: Sequence[pl.DataFrame]) -> list[str]:
    """In the month of a delisting the exchange code is often blank or 0, so earlier months count too."""
    ends = delistings.group_by("stock").agg(end=pl.col("month").max())
    is_wanted = pl.col("stock").is_in(ends["stock"].implode()) & (pl.col("exchange") != "other")
    listings = [
        block.select("stock", "month", "exchange").filter(is_wanted) for block in blocks if "exchange" in block.columns
    ]
    if not listings:
        return []
    history = pl.concat(listings).join(ends, on="stock").filter(pl.col("month") <= pl.col("end"))
    last = history.group_by("stock").agg(pl.col("exchange").sort_by("month", "exchange").last())
    return last.filter(exchange="Nasdaq")["stock"].to_list()
