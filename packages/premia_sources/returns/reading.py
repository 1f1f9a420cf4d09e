"""Reads one input of returns into tidy columns, whatever its layout calls them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from premia_schemas.errors import EntryError
from premia_schemas.input_tables import LOWEST_EXCESS_RETURN
from premia_sources.cells.codes import parse_flags, parse_membership
from premia_sources.column_names import IDENTIFIERS, bare_name
from premia_sources.containers.table import LINE
from premia_sources.fields import Field, Label
from premia_sources.messages import IN_ENTRY, listing
from premia_sources.prices.periods import has_days
from premia_sources.prices.recognition import columns_for
from premia_sources.prices.shapes import read_files, wide_cells
from premia_sources.return_values import check_losses, check_unit, positive, return_field, without_crsp_codes
from premia_sources.returns.delistings import INCLUDED, delisting_columns
from premia_sources.returns.recognition import (
    DELISTING_DATES,
    EXCESS_RETURNS,
    WITH_DELISTING,
    crsp_columns,
    date_column,
    holds_crsp,
    holds_one_column_a_stock,
    holds_only_delistings,
    return_column,
    returns_layout,
)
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
_CRSP_NAMES = {
    "price": ("mthprc", "dlyprc", "prc", "altprc"),
    "market_cap": ("mthcap", "dlycap"),
    "start_market_cap": ("mthprevcap", "dlyprevcap"),
    "volume": ("mthvol", "dlyvol", "vol"),
    "shares": ("shrout",),
    "high": ("dlyhigh", "askhi"),
    "low": ("dlylow", "bidlo"),
}
_STOCKS_SAMPLED = 50
_SAME_RETURN = 1e-4


@dataclass
class ReturnFile:
    name: str
    blocks: list[pl.DataFrame]
    """`stock` is categorical, since a daily file's names would outweigh its numbers."""
    is_crsp: bool
    daily: bool = False
    is_excess: bool = False
    price_is_traded: bool = True
    counted_as: str | None = None
    """The name for its stock-months in the accounting, if they are not the file's own rows."""


def read_returns(*sources: Source) -> ReturnFile:
    sources_with_columns = [source for source in sources if source.columns]
    first = (sources_with_columns or sources)[0]
    is_crsp = holds_crsp(first) or returns_layout(first, True) not in ("long_returns", "wide_returns", None)
    is_wide = not is_crsp and holds_one_column_a_stock(first)
    read = read_files(sources, _wide if is_wide else partial(_long, is_crsp=is_crsp), _has_failed)
    blocks = [block for part in read.values() for block in part]
    read.clear()
    for place, block in enumerate(blocks):
        blocks[place] = block.with_columns(pl.col("stock").cast(pl.Categorical))
    column = None if is_wide else return_column(first)
    file = ReturnFile(first.name, blocks, is_crsp, is_excess=_is_excess(first, column))
    if "ret" not in blocks[0].columns:
        return file
    if first.find("mthret", "dlyret"):
        file.daily = bool(first.find("dlyret"))
    else:
        file.daily = bool(has_days(first.name, _some_stocks(blocks), "returns", may_be_sparse=is_crsp))
    file.price_is_traded = is_crsp or "price" in first.entry.columns or bool(columns_for(first, "traded_close"))
    if is_wide:
        file.counted_as = f"cells of {first.name}"
    elif is_crsp:
        _note_added_columns(first)
    if first.find("vol") and is_crsp and not file.daily and not first.find("mthvol"):
        # The legacy monthly file counts volume in hundreds of shares.
        file.blocks = [block.with_columns(pl.col("volume") * 100) for block in blocks]
    return file


def _has_failed(source: Source) -> bool:
    return not source.columns or (date_column(source) is None and not source.find(*DELISTING_DATES))


def _is_excess(source: Source, column: str | None) -> bool:
    kind = source.entry.return_kind
    return kind == "excess" if kind else bare_name(column or "") in EXCESS_RETURNS


def _some_stocks(blocks: Sequence[pl.DataFrame]) -> pl.DataFrame:
    stocks = pl.concat(block["stock"].head(_STOCKS_SAMPLED) for block in blocks).unique().cast(pl.String).sort()
    is_wanted = pl.col("stock").is_in(stocks.gather_every(len(stocks) // _STOCKS_SAMPLED + 1).to_list())
    return pl.concat(block.select("stock", "date").filter(is_wanted) for block in blocks).sort("stock", "date")


def _note_added_columns(source: Source) -> None:
    read = crsp_columns(source) | set(map(str.lower, source.entry.columns.values()))
    if added := [name for name in source.columns if name not in read and bare_name(name) not in IDENTIFIERS]:
        source.accounting.note(
            f"{source.name} is read as CRSP's returns. Its other columns are not read: {listing(added)}."
        )


def _wide(source: Source) -> list[pl.DataFrame]:
    blocks = wide_cells(source, "ret", partial(return_field, source, from_crsp=False))
    for place, block in enumerate(blocks):
        blocks[place] = block.drop_nulls("ret")
        used = blocks[place][LINE].n_unique()
        source.accounting.keep(source.name, used)
        source.accounting.drop(source.name, "no return", block[LINE].n_unique() - used)
    if blocks:
        check_unit(source, None, blocks)
    for block in blocks:
        for line, stock in block.filter(pl.col("ret") < _lowest(source, None)).select(LINE, "stock").iter_rows():
            raise EntryError(
                f"{source.table.name}, stock {stock}, {source.table.row_word} {line}: a loss of over 100%. Empty the "
                f'cell if it is a code for missing; for percent, set return_unit = "percent" {IN_ENTRY}.'
            )
    return [block.with_columns(pl.col("ret").clip(-1)) for block in blocks]


def _lowest(source: Source, column: str | None) -> float:
    return LOWEST_EXCESS_RETURN if _is_excess(source, column) else -1


def _long(source: Source, is_crsp: bool) -> list[pl.DataFrame]:
    column, only_delistings = return_column(source), holds_only_delistings(source)
    if column is None and not only_delistings:
        if is_crsp:
            raise source.lacks("RET or MthRet", "Export the file again with the return.")
        source.required("ret")
    date = (only_delistings and "date" not in source.entry.columns and source.find(*DELISTING_DATES)) or date_column(
        source
    )
    fields: dict[str, Field] = {"date": source.date(source.required("date") if date is None else date)}
    if stock := source.required("stock") if is_crsp else source.column_for("stock"):
        fields["stock"] = source.stock(stock, pl.Categorical)
    tidy: dict[str, pl.Expr] = {}
    if column is not None:
        fields["ret"] = return_field(source, column, from_crsp=is_crsp)
        tidy["ret"] = without_crsp_codes("ret") if is_crsp else pl.col("ret").clip(-1)
        tidy |= _descriptors(source, fields, is_crsp)
    kept = {*fields, "input", LINE} - {*_COMMON_STOCK}
    if is_crsp and "shares" in fields and "volume" not in fields:
        kept.remove("shares")
        del tidy["shares"]
    tidy |= delisting_columns(source, fields)
    other_returns = _other_returns(source, column) if column and "delisting_return" not in fields else {}
    blocks = source.read(fields | {name: return_field(source, other, is_crsp) for name, other in other_returns.items()})
    if column is not None and blocks:
        check_unit(source, column, blocks)
        if not is_crsp:
            check_losses(source, column, blocks, _lowest(source, column))
        tidy |= _with_delistings(source, other_returns, blocks)
    for place, block in enumerate(blocks):
        blocks[place] = block.with_columns(**tidy).select(sorted(kept | tidy.keys()))
    return blocks


def _descriptors(source: Source, fields: dict[str, Field], is_crsp: bool) -> dict[str, pl.Expr]:
    """Adds the fields that describe a stock and its trading, and returns the columns to be made of them."""
    columns = _amounts(source, is_crsp)
    fields |= {name: source.number(column) for name, column in columns.items()}
    # A negative price is the midpoint of bid and ask, and a negative volume a code for missing.
    tidy = {
        name: positive(pl.col(name).abs() if name in ("price", "high", "low") else pl.col(name)) for name in columns
    }
    if "volume" in columns:
        tidy["volume"] = pl.when(pl.col("volume") >= 0).then("volume")
    if is_crsp and "shares" in columns:
        # CRSP counts shares, and so market caps, in thousands.
        if "price" in columns and "market_cap" not in columns:
            tidy["market_cap"] = positive(pl.col("price").abs() * pl.col("shares"))
        tidy["shares"] *= 1000
    elif is_crsp and {"price", "volume"} <= columns.keys() and source.find("mthcap", "dlycap"):
        tidy["shares"] = 1000 * tidy["market_cap"] / tidy["price"]

    def find(role: str, *names: str) -> str | None:
        return (role not in source.entry.columns and source.find(*names)) or source.column_for(role)

    if industry := find("industry", "siccd"):
        fields["industry"] = source.industry(industry)
    if exchange := find("exchange", "exchcd", "primaryexch"):
        fields["exchange"] = source.exchange(exchange)
    if country := source.column_for("country"):
        fields["country"] = replace(source.country(country), dtype=pl.Categorical)
    if flag := source.column_for("common_stock"):
        fields["common_stock"] = Label(source.place(flag), pl.Boolean, parse_flags)
    elif tests := [column for column in _COMMON_STOCK if column in source.columns]:
        for column in tests:
            parse = partial(parse_membership, members=_COMMON_STOCK[column])
            fields[column] = Label(source.place(column), pl.Boolean, parse)
        tidy["common_stock"] = pl.all_horizontal(tests)
    return tidy


def _amounts(source: Source, is_crsp: bool) -> dict[str, str]:
    """The columns of prices, sizes and volumes."""
    found = {
        role: (is_crsp and role not in source.entry.columns and source.find(*names)) or None
        for role, names in _CRSP_NAMES.items()
    }
    others = {role: next(iter(columns_for(source, role)), None) for role in _CRSP_NAMES}
    if "price" not in source.entry.columns:
        others["price"] = next(iter(columns_for(source, "traded_close")), None) or source.column_for("close")
    # CRSP's own caps come before any that were derived from them, in whatever unit.
    if "market_cap" not in source.entry.columns and (found["market_cap"] or (found["shares"] and source.find("prc"))):
        others["market_cap"] = None
    elif not found["start_market_cap"]:
        others["start_market_cap"] = source.find("mktcaplag", "marketcaplag")
    return {role: column for role in _CRSP_NAMES if (column := found[role] or others[role])}


def _other_returns(source: Source, column: str) -> dict[str, str]:
    """The columns that may hold the same return with the delisting return in it."""
    if "ret" in source.entry.columns or column.startswith(("mth", "dly")):
        return {}
    found = {
        "ADJUSTED": next((name for name in source.columns if WITH_DELISTING.fullmatch(bare_name(name))), None),
        "EXCESS": source.find(*EXCESS_RETURNS),
    }
    return {name: other for name, other in found.items() if other and other != column}


def _with_delistings(source: Source, others: dict[str, str], blocks: Sequence[pl.DataFrame]) -> dict[str, pl.Expr]:
    """Takes the other column's return, if it agrees with the plain one except in some stocks' last rows."""
    ret = without_crsp_codes("ret")
    for name, column in others.items():
        rows = pl.concat(block.select("stock", "date", "ret", name) for block in blocks)
        other = pl.col(name)
        if name == "EXCESS":
            rates = rows.group_by("date").agg(rate=(ret - other).median())
            other += pl.col("date").replace_strict(rates["date"], rates["rate"], default=None)
        differs = other.is_not_null() & ((other - ret).abs() > _SAME_RETURN).fill_null(True)
        is_last = pl.col("date") == pl.col("date").max().over("stock")
        at_exits, elsewhere = rows.select(at=(differs & is_last).sum(), before=(differs & ~is_last).mean()).row(0)
        if elsewhere < 0.01 and (at_exits or name == "ADJUSTED"):
            source.accounting.note(f"{source.name}: delisting returns are taken from {column}, which includes them.")
            return {"ret": pl.when(differs).then(other.clip(-1)).otherwise(ret), INCLUDED: pl.lit(True)}
    return {}
