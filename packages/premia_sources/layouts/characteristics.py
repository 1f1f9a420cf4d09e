"""Tables of characteristics, one row a stock and month."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import EntryError, InputError
from premia_schemas.input_tables import LOWEST_EXCESS_RETURN
from premia_schemas.inputs import COST_COLUMNS, DESCRIPTORS, CharacteristicsTable
from premia_schemas.registry import CHARACTERISTICS
from premia_sources.cells.codes import parse_flags
from premia_sources.fields import Field, Label
from premia_sources.layouts.features import FeatureBlocks, by_features, feature_columns, no_features_error
from premia_sources.layouts.vendors import CharacteristicsLayout
from premia_sources.messages import IN_ENTRY, listing
from premia_sources.repeats import collapse_repeats, stacked
from premia_sources.return_values import check_losses, check_unit, positive, return_field
from premia_sources.source import Source

_KEYS = ("stock", "month")
_SIZES = ("mvel1", "mve")
_FEWEST_CAPS_TO_JUDGE = 30
# No log of a market cap in any currency reaches this, and real caps have a mean far above their median.
_LARGEST_LOG, _LEAST_SKEW = 40, 1.15
_WIDEST_LOG_RANGE = 6
_WIDEST_TYPICAL_SPREAD = 0.2
_MOST_RANKS, _FEWEST_CAPS_A_RANK = 1001, 20


@dataclass(frozen=True)
class CharacteristicsFile:
    name: str
    layout: CharacteristicsLayout
    features: tuple[str, ...]
    blocks: list[pl.DataFrame]


def read_characteristics(
    sources: Sequence[Source], layouts: Sequence[CharacteristicsLayout], wanted: Collection[str] | None
) -> list[CharacteristicsFile]:
    """One input's tables: several where it is a folder of one file a feature."""
    parts = by_features(_read(source, layout, wanted) for source, layout in zip(sources, layouts, strict=True))
    return [CharacteristicsFile(sources[0].name, layouts[0], part.features, part.blocks) for part in parts]


def _read(source: Source, layout: CharacteristicsLayout, wanted: Collection[str] | None) -> FeatureBlocks:
    columns = {role: column for role, column in layout.columns.items() if column is not None}
    costs = {role: column for role in COST_COLUMNS if (column := source.column_for(role))}
    mapped_costs = (column for role, column in costs.items() if role in source.entry.columns)
    # Size is a characteristic too, where it also serves as the weight.
    offered = feature_columns(source, {*columns.values(), *mapped_costs, *layout.not_features} - set(_SIZES))
    if not offered and "market_cap" not in columns:
        raise no_features_error(source)
    features = {
        name: source.number(column, pl.Float32)
        for name, column in offered.items()
        if wanted is None or name in wanted or name in layout.always_read
    }
    from_crsp = layout.name == "datashare"
    if from_crsp and (added := [name for name in offered if name not in features and name not in CHARACTERISTICS]):
        source.accounting.caveat(
            f"No model uses {listing(added)} from {source.name}. Name each in features.characteristics, or list it "
            f"under ignore {IN_ENTRY}."
        )
    fields = {
        "month" if role == "date" else role: _field(source, role, column, from_crsp) for role, column in columns.items()
    }
    fields |= {name.upper(): Label(source.place(name), pl.Boolean, parse_flags) for name in layout.screens}
    fields |= {COST_COLUMNS[role]: source.number(column) for role, column in costs.items()}
    blocks = source.read_some(fields | features)
    for name in layout.screens:
        for place, block in enumerate(blocks):
            blocks[place] = source.accounting.filter(block, pl.col(name.upper()), f"{name} is not 1").drop(name.upper())

    tidy = {COST_COLUMNS[role]: _costs(source, role, column, blocks) for role, column in costs.items()}
    if "market_cap" in fields:
        tidy["market_cap"] = _market_caps(source, columns["market_cap"], blocks, from_crsp)
    if "price" in fields:
        tidy["price"] = positive(pl.col("price").abs())
    if "ret" in fields:
        tidy["ret"] = _returns(source, columns["ret"], blocks, layout)
    for place, block in enumerate(blocks):
        blocks[place] = block.with_columns(**tidy)
    return FeatureBlocks(tuple(features), blocks)


def _field(source: Source, role: str, column: str, from_crsp: bool) -> Field:
    match role:
        case "stock":
            return source.stock(column, pl.Categorical)
        case "date":
            return source.month(column)
        case "ret":
            return return_field(source, column, from_crsp)
        case "industry":
            return source.industry(column)
        case "country":
            return source.country(column)
        case "exchange":
            return source.exchange(column)
        case "common_stock":
            return Label(source.place(column), pl.Boolean, parse_flags)
        case _:
            return source.number(column)


def _returns(source: Source, column: str, blocks: Sequence[pl.DataFrame], layout: CharacteristicsLayout) -> pl.Expr:
    check_unit(source, column, blocks)
    ret = pl.col("ret")
    if layout.name != "datashare":
        check_losses(source, column, blocks, LOWEST_EXCESS_RETURN if layout.timing.return_is_excess else -1)
        return ret
    # GKX's 2021 edition adds a delisting return to the month's, which can pass -100%. CRSP's codes are lower.
    if losses := sum(block["ret"].is_between(-2, -1, closed="left").sum() for block in blocks):
        source.accounting.note(f"In {source.name}, {losses:,} returns below −100% were read as a total loss.")
    return pl.when(ret >= -2).then(ret.clip(-1))


def _market_caps(source: Source, column: str, blocks: Sequence[pl.DataFrame], is_also_feature: bool) -> pl.Expr:
    """A log or a rank of size would weigh a giant hardly more than a tiny firm."""
    caps = pl.concat([block["market_cap"] for block in blocks], rechunk=False)
    if not _are_transformed(caps):
        return positive(pl.col("market_cap"))
    problem = f"{source.table.name}, column {column}, looks like a log, rank or score of size, not market caps"
    if is_also_feature and "market_cap" not in source.entry.columns:
        source.accounting.caveat(f"{problem}, so it is a feature but weights nothing.")
        return pl.lit(None, pl.Float64)
    raise EntryError(
        f"{problem}: it runs from {caps.min():.3g} to {caps.max():.3g}. Map market_cap to a column in money "  # type: ignore[str-bytes-safe]
        f"{IN_ENTRY}. Under another name, and unmapped, this one is a feature."
    )


def _costs(source: Source, role: str, column: str, blocks: Sequence[pl.DataFrame]) -> pl.Expr:
    """A column that only has the role's name, and is not in its unit, is just a feature."""
    name = COST_COLUMNS[role]
    values = pl.concat([block[name] for block in blocks]).drop_nulls()
    if role == "traded_value":
        is_unfit, unit = _are_transformed(values), "the value traded in a day, in money"
    else:
        is_unfit = bool(len(values)) and not 0 <= values.to_frame().median().item() <= _WIDEST_TYPICAL_SPREAD
        unit = "the spread as a fraction of the price, such as 0.002"
    if not is_unfit:
        return positive(pl.col(name)) if role == "traded_value" else pl.when(pl.col(name) >= 0).then(name)
    if role in source.entry.columns:
        raise EntryError(f"{source.table.name}, column {column}, is not {unit}. Convert it, or unmap it {IN_ENTRY}.")
    source.accounting.note(f"In {source.name}, {column} is not {unit}, so it is a feature but sets no costs.")
    return pl.lit(None, pl.Float64)


def _are_transformed(caps: pl.Series) -> bool:
    if caps.count() < _FEWEST_CAPS_TO_JUDGE or (caps > _MOST_RANKS).any():
        return False
    caps, cap = caps.drop_nulls(), pl.col(caps.name)
    found = caps.to_frame().select(
        low=cap.quantile(0.05), high=cap.quantile(0.95), largest=cap.abs().max(), smallest=cap.min(),
        is_even=cap.mean() < _LEAST_SKEW * cap.median(), is_whole=(cap == cap.round()).all(),
    ).row(0, named=True)  # fmt: skip
    if found["is_whole"]:
        is_ranked = found["is_even"] and found["smallest"] in (0, 1) and found["largest"] <= _MOST_RANKS
        return bool(is_ranked and len(caps) >= _FEWEST_CAPS_A_RANK * found["largest"] >= _FEWEST_CAPS_A_RANK * 100)
    if found["largest"] >= _LARGEST_LOG:
        return False
    is_narrow = found["high"] < _WIDEST_LOG_RANGE * found["low"] or found["largest"] <= 1
    return bool(found["smallest"] < 0 or (found["is_even"] and is_narrow))


def merge_characteristics(files: Sequence[CharacteristicsFile], accounting: RowAccounting) -> CharacteristicsTable:
    """Files with the same features add rows to each other, and files with none in common add columns."""
    groups: dict[tuple[str, ...], list[CharacteristicsFile]] = {}
    for file in files:
        for other in (group[0] for group in groups.values()):
            _check_fit(other, file)
        groups.setdefault(file.features, []).append(file)
    # The table with the returns leads, so that its timing and its rows' accounting stand.
    ordered = sorted(groups.values(), key=lambda group: (not group[0].layout.columns.get("ret"), not group[0].features))
    rows, *others = (_stacked(group, accounting) for group in ordered)
    features = tuple(sorted(name for names in groups for name in names))
    for table in others:
        rows = _joined(rows, table, accounting)
    layout = ordered[0][0].layout
    return CharacteristicsTable(rows, features, layout.name, *layout.timing)


def _stacked(files: Sequence[CharacteristicsFile], accounting: RowAccounting) -> pl.DataFrame:
    blocks: list[pl.DataFrame] = []
    for file in files:
        # Moved, not copied: a block that loses a repeated row must be free to go.
        blocks += file.blocks
        file.blocks.clear()
    collapse_repeats(blocks, _KEYS, accounting)
    return stacked(blocks, (*_KEYS, "input", *files[0].features))


def _joined(rows: pl.DataFrame, other: pl.DataFrame, accounting: RowAccounting) -> pl.DataFrame:
    """Every stock-month of either. A row that both have goes on under the first's name."""
    shared = [name for name in ("input", *DESCRIPTORS, *COST_COLUMNS.values()) if name in rows and name in other]
    joined = rows.join(other, _KEYS, "full", coalesce=True, suffix="OTHER", maintain_order="left_right")
    accounting.count(joined.drop_nulls(["input", "inputOTHER"]).select(input="inputOTHER"), pl.lit("kept"))
    filled = joined.with_columns(pl.coalesce(name, f"{name}OTHER") for name in shared)
    return filled.drop(f"{name}OTHER" for name in shared)


def _check_fit(first: CharacteristicsFile, other: CharacteristicsFile) -> None:
    layouts = (first.layout, other.layout)
    with_returns = [layout for layout in layouts if layout.columns.get("ret")]
    odd = sorted(set(first.features) ^ set(other.features))
    are_apart = set(first.features).isdisjoint(other.features) and {layout.name for layout in layouts} == {"long_table"}
    if first.layout.timing != other.layout.timing and not (
        odd and first.layout.timing.known_at == other.layout.timing.known_at
    ):
        difference = "they date their rows or returns differently"
    elif odd and not are_apart:
        difference = f"only one of them has {listing(odd)}"
    elif odd and len(with_returns) > 1:
        difference = "they have different features, and both have returns"
    else:
        return
    raise InputError(
        f"{first.name} and {other.name} cannot form one table of characteristics: {difference}. "
        'To add the features of one to the other, give it role = "signals", lag_months and max_age_months.'
    )
