"""Monthly factors and the risk-free rate: French's, or those of any other model or market."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import EntryError, InputError
from premia_schemas.input_tables import FACTOR_COLUMNS
from premia_sources.column_names import IDENTIFIERS, bare_name, plain_name
from premia_sources.fields import Field, Number
from premia_sources.layouts.features import numeric_columns
from premia_sources.messages import IN_ENTRY, listing
from premia_sources.repeats import collapse_repeats
from premia_sources.source import Source

_EXCESS_MARKET = ("mktrf", "mktexcess", "marketexcess", "rmrf", "rmkt")
_USUAL_NAMES = {name: (name,) for name in FACTOR_COLUMNS} | {
    "mkt_rf": (*_EXCESS_MARKET, "mkt"),
    "mom": ("mom", "umd", "wml"),
    "rf": ("rf", "riskfree", "riskfreerate", "rfrate", "rfmon", "rfmonthly"),
}
_FRENCHS_REVERSALS = ("strev", "ltrev")
_MOST_FACTORS = 15
_MISSING_CODES = (-99.99, -999.0)
# A factor moves by 1% to 4% in a typical month, and none ever has by 100%.
_LARGEST_TYPICAL_FRACTION, _SMALLEST_TYPICAL_PERCENT, _LARGEST_TYPICAL_PERCENT = 0.1, 0.2, 30
# A year of values is enough to contradict the unit that the user stated.
_FEWEST_TO_OVERRULE = 12
_FEWEST_TO_EXPECT_A_LOSS = 36
# US bills have never paid more in a month. Higher rates exist, but more often the rate is a year's.
_HIGHEST_USUAL_RATE = 0.015
_POSSIBLE_RATES = (-0.01, 0.1)


@dataclass(frozen=True)
class FactorFile:
    rows: pl.DataFrame
    """month, input and the factors."""
    is_declared: bool
    """Whether the user gave it the role."""

    @property
    def name(self) -> str:
        return str(self.rows["input"][0])

    @property
    def factors(self) -> tuple[str, ...]:
        return tuple(name for name in self.rows.columns if name not in ("month", "input", "rf"))


def holds_factors(source: Source) -> bool:
    """For a table by date. RF and MKT are tickers too, so a wide table of prices must not pass."""
    names = {bare_name(column) for column in source.columns if column != source.column_for("date")} - IDENTIFIERS
    known = {*_FRENCHS_REVERSALS, *(name for names in _USUAL_NAMES.values() for name in names)}
    found = _known_columns(source)
    return bool(
        source.find(*_EXCESS_MARKET)
        or (names and names <= known)
        or (any(pair <= found.keys() for pair in ({"mkt_rf", "rf"}, {"smb", "hml"})) and len(names) <= _MOST_FACTORS)
        or source.entry.columns.keys() & set(FACTOR_COLUMNS)
    )


def _known_columns(source: Source) -> dict[str, str]:
    mapped = {name: plain_name(column) for name, column in source.entry.columns.items() if name in FACTOR_COLUMNS}
    usual = {name: source.find(*spellings) for name, spellings in _USUAL_NAMES.items()}
    return {name: column for name, column in usual.items() if column and column not in mapped.values()} | mapped


def read_factors(source: Source) -> FactorFile:
    date = source.required("date")
    columns = _known_columns(source)
    others = [name for name in source.columns if name not in (date, *columns.values(), *columns, "month", "input")]
    # Beside its excess return, the market's own would be the same factor twice.
    twins = ("rm", "mkt", "market") if "mkt_rf" in columns else ()
    others = numeric_columns(source, (name for name in others if bare_name(name) not in twins))
    if others and source.entry.role is None and source.find("mktrf"):
        source.accounting.note(
            f'{listing(others)} in {source.name} went unread. To use as factors, set role = "factors" {IN_ENTRY}.'
        )
    else:
        columns |= {name: name for name in sorted(others)}
    if not columns:
        raise source.lacks("factor", "Add a column of monthly returns.")
    blocks = [_as_fractions(source, date, columns)]
    collapse_repeats(blocks, ("month",), source.accounting)
    rows = blocks[0].select("month", "input", *columns)
    return FactorFile(_with_monthly_rate(source, rows) if "rf" in columns else rows, source.entry.role is not None)


def _as_fractions(source: Source, date: str, columns: dict[str, str]) -> pl.DataFrame:
    is_stated = source.entry.return_unit == "percent"
    numbers = {name: Number(source.place(column), in_percent=is_stated) for name, column in columns.items()}
    fields: dict[str, Field] = {"date": source.date(date), **numbers}
    rows = pl.concat(source.read_some(fields, ends_at_text=True)).with_columns(month=pl.col("date").dt.month_end())
    if rows["date"].n_unique() > 2 * rows["month"].n_unique():
        raise InputError(f"{source.name} holds daily or weekly factors. Download the monthly file instead.")
    values, scale = pl.col(list(columns)), 100 if is_stated else 1
    is_missing = (values * scale).round(4).is_in(_MISSING_CODES)
    rows = rows.drop("date").with_columns(pl.when(~is_missing).then(values).name.keep())
    others = (name for name in columns if name not in FACTOR_COLUMNS and rows[name].count() >= _FEWEST_TO_EXPECT_A_LOSS)
    if rates := [name for name in others if (rows[name] >= 0).all()]:
        raise EntryError(
            f"{source.name}: {listing(rates)} is never negative, so it is no factor's return. If it is the risk-free "
            f'rate, set columns = {{ rf = "{rates[0]}" }} {IN_ENTRY}; otherwise list it under ignore.'
        )
    if _is_in_percent(source, rows.select(values * scale)) and not is_stated:
        return rows.with_columns(rows[name] / 100 for name in columns)
    return rows


def _is_in_percent(source: Source, written: pl.DataFrame) -> bool:
    stated = source.entry.return_unit
    sizes = {name: written[name].drop_nulls().abs() for name in written.columns if name != "rf"}
    sizes = {name: size.filter(size > 0) for name, size in sizes.items() if (size > 0).any()}
    if levels := [name for name, size in sizes.items() if _median(size) > _LARGEST_TYPICAL_PERCENT]:
        raise EntryError(
            f"{source.name}: {listing(levels)} is too large for monthly returns. List it under ignore {IN_ENTRY}."
        )
    if sizes:
        shown = _unit_of_factors(pl.concat(sizes.values()))
        units = {_unit_of_factors(size) for size in sizes.values() if len(size) >= _FEWEST_TO_OVERRULE}
        if {"percent", "fraction"} <= units and stated is None:
            raise EntryError(
                f"{source.name} seems to hold some factors in percent and some as fractions. Write them alike, or "
                f"if they are, set return_unit {IN_ENTRY}."
            )
        is_sure = max(map(len, sizes.values())) >= _FEWEST_TO_OVERRULE or any((s > 1).any() for s in sizes.values())
        if stated and shown and stated != shown and is_sure:
            raise EntryError(
                f"{source.name}: a factor's typical value is {_median(pl.concat(sizes.values())):.2g}, so the unit "
                f'looks wrong. Set return_unit = "{shown}" {IN_ENTRY}.'
            )
    else:
        shown = _unit_of_rate(written["rf"].drop_nulls()) if "rf" in written else "percent"
    if (stated or shown) is None:
        raise EntryError(
            f'The size of the values in {source.name} does not show their unit. Set return_unit = "percent" or '
            f'"fraction" {IN_ENTRY}, and for a yearly rate role = "factors" and rate_period = "year".'
        )
    return (stated or shown) == "percent"


def _unit_of_factors(sizes: pl.Series) -> str | None:
    typical = _median(sizes)
    if typical < _LARGEST_TYPICAL_FRACTION:
        return None if (sizes > 1).any() else "fraction"
    return "percent" if typical >= _SMALLEST_TYPICAL_PERCENT or (sizes > 1).any() else None


def _unit_of_rate(rates: pl.Series) -> str | None:
    """A lone rate of 0.05 may be a month's in percent or a year's as a fraction."""
    if (rates.abs() > 10 * _HIGHEST_USUAL_RATE).any() or not (rates != 0).any():
        return "percent"
    return "fraction" if _looks_like_fractions(rates) else None


def _looks_like_fractions(rates: pl.Series) -> bool:
    """French's rate in percent has been as small, but has only two decimals."""
    has_more_decimals = ((rates - rates.round(2)).abs() > 1e-7).any()
    return bool(has_more_decimals and (rates.abs() <= _HIGHEST_USUAL_RATE).all())


def _with_monthly_rate(source: Source, rows: pl.DataFrame) -> pl.DataFrame:
    entry = source.entry
    if entry.rate_period == "year":
        rows = rows.with_columns(rf=(1 + pl.col("rf")) ** (1 / 12) - 1)
    rates = rows["rf"].drop_nulls()
    if rates.is_empty():
        return rows.drop("rf")
    typical = _median(rates)
    if (entry.rate_period is None and typical > _HIGHEST_USUAL_RATE) or not rates.is_between(*_POSSIBLE_RATES).all():
        raise EntryError(
            f"{source.name}: as read, the risk-free rate is typically {typical:.2%} a month, and reaches "
            f'{rates.abs().sort()[-1]:.2%}. Check return_unit {IN_ENTRY}, and set role = "factors" and rate_period = '
            '"year" if it is a yearly rate, or "month" if it is not.'
        )
    if entry.return_unit is None and len(rates) >= _FEWEST_TO_OVERRULE and _looks_like_fractions(100 * rates):
        raise EntryError(
            f"{source.name}: as read, the risk-free rate is under 0.2% a year throughout, so it may be in another unit "
            f"than the factors. If so, list it under ignore and give it as an input of its own; if not, set "
            f"return_unit {IN_ENTRY}."
        )
    if rows.columns == ["month", "input", "rf"] or entry.role:
        source.accounting.note(
            f"As read from {source.name}, the risk-free rate is typically {12 * typical:.1%} a year."
        )
    return rows


def _median(values: pl.Series) -> float:
    return float(values.to_frame().median().item())


def merge_factors(files: Sequence[FactorFile], accounting: RowAccounting) -> pl.DataFrame:
    """Each value comes from the first file that has it: one with the role, the one with most factors, the oldest.

    Files are not expected to agree. French revises history, and builds SMB differently for five factors.
    """
    ranked = sorted(
        files, key=lambda file: (not file.is_declared, -file.rows.width, file.rows["month"].max(), file.name)
    )
    cells = pl.concat(file.rows.unpivot(index=["month", "input"], variable_name="factor") for file in ranked)
    cells = cells.drop_nulls()
    used = cells.unique(["month", "factor"], keep="first", maintain_order=True)
    overruled = cells.join(used, on=["month", "factor", "value"], how="anti")
    for file in ranked:
        kept = used.filter(input=file.name)["month"].n_unique()
        accounting.keep(file.name, kept)
        accounting.drop(file.name, "adds no factor value", file.rows.height - kept)
        if factors := sorted(overruled.filter(input=file.name)["factor"].unique()):
            accounting.note(
                f"{file.name} differs from another factor file on {listing(factors)}. Of the two, one with a role "
                "was used, or else the one with more factors, or the one that ends first."
            )
    present = {name for file in files for name in file.rows.columns} - {"month", "input"}
    names = [*(name for name in FACTOR_COLUMNS if name in present), *sorted(present - set(FACTOR_COLUMNS))]
    by_month = (pl.col("value").filter(pl.col("factor") == name).first().alias(name) for name in names)
    return used.group_by("month").agg(by_month).sort("month")


def factor_models(files: Sequence[FactorFile]) -> dict[str, tuple[str, ...]]:
    return {file.name: file.factors for file in files if not set(file.factors) <= set(FACTOR_COLUMNS)}
