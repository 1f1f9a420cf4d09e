"""Tables of characteristics, one row a stock and month."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from premia_schemas.errors import InputError
from premia_schemas.input_tables import LOWEST_EXCESS_RETURN
from premia_schemas.inputs import CharacteristicsTable
from premia_schemas.ledger import Ledger
from premia_schemas.registry import CHARACTERISTICS
from premia_sources.cells.codes import parse_exchanges, parse_flags
from premia_sources.fields import Field, Label
from premia_sources.layouts.characteristics_layouts import CharacteristicsLayout
from premia_sources.layouts.features import feature_columns
from premia_sources.layouts.returns import (
    check_losses,
    check_unit,
    positive,
    return_field,
    without_crsp_codes,
)
from premia_sources.repeats import collapse_repeats, stacked
from premia_sources.source import Source
from premia_sources.wording import IN_ENTRY, listing


@dataclass(frozen=True)
class CharacteristicsFile:
    name: str
    layout: CharacteristicsLayout
    features: tuple[str, ...]
    blocks: list[pl.DataFrame]


def read_characteristics(
    source: Source, layout: CharacteristicsLayout, wanted: Collection[str] | None
) -> CharacteristicsFile:
    columns = {role: column for role, column in layout.columns.items() if column is not None}
    # Size is a characteristic too, where it also serves as the weight.
    taken = {*columns.values(), *layout.not_features} - {"mvel1", "mve"}
    offered = feature_columns(source, taken)
    features = {
        name: source.number(column, pl.Float32)
        for name, column in offered.items()
        if wanted is None or name in wanted or name in layout.always_read
    }
    from_crsp = layout.name == "datashare"
    if from_crsp and (added := [name for name in offered if name not in features and name not in CHARACTERISTICS]):
        source.ledger.caveat(
            f"No model uses {listing(added)} from {source.name}. Name each in features.characteristics, or list it "
            f"under ignore {IN_ENTRY}."
        )
    fields = {
        "month" if role == "date" else role: _field(source, role, column, from_crsp) for role, column in columns.items()
    }
    blocks = source.read_some(fields | features)

    tidy = {}
    if "market_cap" in fields:
        tidy["market_cap"] = positive(pl.col("market_cap"))
    if "price" in fields:
        tidy["price"] = positive(pl.col("price").abs())
    if "ret" in fields:
        check_unit(source, columns["ret"], blocks)
        if from_crsp:
            tidy["ret"] = without_crsp_codes("ret")
        else:
            check_losses(source, columns["ret"], blocks, LOWEST_EXCESS_RETURN if layout.timing.return_is_excess else -1)
    for place, block in enumerate(blocks):
        blocks[place] = block.with_columns(**tidy)
    return CharacteristicsFile(source.name, layout, tuple(features), blocks)


def _field(source: Source, role: str, column: str, from_crsp: bool) -> Field:
    match role:
        case "stock":
            return source.stock(column)
        case "date":
            return source.month(column)
        case "ret":
            return return_field(source, column, from_crsp)
        case "industry":
            return source.industry(column)
        case "exchange":
            return Label(source.place(column), pl.String, parse_exchanges)
        case "common_stock":
            return Label(source.place(column), pl.Boolean, parse_flags)
        case _:
            return source.number(column)


def merge_characteristics(files: Sequence[CharacteristicsFile], ledger: Ledger) -> CharacteristicsTable:
    first = files[0]
    for file in files[1:]:
        _check_extends(first, file)
    blocks: list[pl.DataFrame] = []
    for file in files:
        # Moved, not copied: a block that loses a repeated row must be free to go.
        blocks += file.blocks
        file.blocks.clear()
    collapse_repeats(blocks, ("stock", "month"), ledger)
    rows = stacked(blocks, ("stock", "month", "input", *first.features))
    return CharacteristicsTable(rows, first.features, first.layout.name, *first.layout.timing)


def _check_extends(first: CharacteristicsFile, other: CharacteristicsFile) -> None:
    if first.layout.timing != other.layout.timing:
        difference = "they date their rows or returns differently"
    elif odd := sorted(set(first.features) ^ set(other.features)):
        difference = f"only one of them has {listing(odd)}"
    else:
        return
    raise InputError(
        f"{first.name} and {other.name} cannot form one table of characteristics: {difference}. "
        'To add the features of one to the other, give it role = "signals", lag_months and max_age_months.'
    )
