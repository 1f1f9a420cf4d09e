"""French's monthly factors."""

from collections.abc import Sequence

import polars as pl

from premia_schemas.errors import EntryError, InputError
from premia_schemas.input_tables import FACTOR_COLUMNS
from premia_schemas.ledger import Ledger
from premia_sources.fields import Field, Number
from premia_sources.repeats import collapse_repeats
from premia_sources.source import Source
from premia_sources.wording import IN_ENTRY, listing

FACTOR_OF_COLUMN = {name.replace("_", ""): name for name in FACTOR_COLUMNS} | {"umd": "mom"}
_MISSING_CODES = (-99.99, -999.0)
# Over a year some factor moves by more than half a percent, and none ever has by 100% in a month.
_MONTHS_TO_JUDGE_UNIT = 12
_SMALLEST_PEAK = 0.005


def read_french(source: Source) -> pl.DataFrame:
    in_percent = source.entry.return_unit != "fraction"
    factors = {
        name: Number(source.place(column), in_percent=in_percent)
        for bare, name in FACTOR_OF_COLUMN.items()
        if (column := source.find(bare))
    }
    fields: dict[str, Field] = {"date": source.date(source.required("date")), **factors}
    rows = pl.concat(source.read_some(fields, ends_at_text=True)).with_columns(month=pl.col("date").dt.month_end())
    if rows["date"].n_unique() > 2 * rows["month"].n_unique():
        raise InputError(f"{source.name} holds French's daily or weekly factors. Download the monthly file instead.")
    scale = 100 if in_percent else 1
    values = pl.col(list(factors))
    is_missing = (values * scale).round(4).is_in(_MISSING_CODES)
    blocks = [rows.drop("date").with_columns(pl.when(~is_missing).then(values).name.keep())]
    collapse_repeats(blocks, ("month",), source.ledger)
    rows = blocks[0].select("month", "input", *factors)
    _check_unit(source, rows.drop("month", "input", "rf", strict=False), in_percent)
    return rows


def _check_unit(source: Source, factors: pl.DataFrame, in_percent: bool) -> None:
    peak = factors.select(pl.max_horizontal(pl.all().abs().max())).item() if factors.width else None
    if peak is None:
        return
    too_small = peak < _SMALLEST_PEAK and factors.height >= _MONTHS_TO_JUDGE_UNIT
    if too_small if in_percent else peak > 1:
        unit = "fraction" if in_percent else "percent"
        raise EntryError(
            f"{source.name}: as read, the largest monthly factor return is {peak:.2%}, so the unit looks "
            f'wrong. Set return_unit = "{unit}" {IN_ENTRY}.'
        )


def merge_french(files: Sequence[pl.DataFrame], ledger: Ledger) -> pl.DataFrame:
    """Each value comes from the first file that has it: the one with most factors, then the oldest.

    Files are not expected to agree. French revises history, and builds SMB differently for five factors.
    """
    ranked = sorted(files, key=lambda rows: (-rows.width, rows["month"].max(), rows["input"][0]))
    cells = pl.concat(rows.unpivot(index=["month", "input"], variable_name="factor") for rows in ranked).drop_nulls()
    used = cells.unique(["month", "factor"], keep="first", maintain_order=True)
    overruled = cells.join(used, on=["month", "factor", "value"], how="anti")
    for rows in ranked:
        name = rows["input"][0]
        kept = used.filter(input=name)["month"].n_unique()
        ledger.keep(name, kept)
        ledger.drop(name, "adds no factor value", rows.height - kept)
        if factors := sorted(overruled.filter(input=name)["factor"].unique()):
            ledger.note(
                f"{name} differs from another factor file on {listing(factors)}. "
                "The file with more factors was used, or of two alike the one that ends first."
            )
    names = [name for name in FACTOR_COLUMNS if any(name in rows.columns for rows in files)]
    by_month = (pl.col("value").filter(pl.col("factor") == name).first().alias(name) for name in names)
    return used.group_by("month").agg(by_month).sort("month")
