"""The forecasts of users' own models. premia cannot make them again, so they lie beside the store, not in it."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from premia.folder.workspace import Workspace
from premia_store.atomic import write_atomically

OWN_FOLDER = "own_models"
_FACTS = "premia"


def own_path(workspace: Workspace, name: str) -> Path:
    return workspace.folder / OWN_FOLDER / f"{name}.parquet"


def write_own(workspace: Workspace, name: str, rows: pl.DataFrame, facts: dict[str, Any]) -> None:
    buffer, path = io.BytesIO(), own_path(workspace, name)
    rows.write_parquet(buffer, metadata={_FACTS: json.dumps(facts)})
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, buffer.getvalue())


@dataclass(frozen=True)
class OwnForecasts:
    """From a file: stock, month and forecast. From an estimator: test_year, window and forecast, in the rows' order."""

    path: Path
    facts: dict[str, Any]
    """`own` says which. An estimator's `years` hold each fit's facts, and what it was made from."""

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open("rb") as file:
            return cls(path, json.loads(pl.read_parquet_metadata(file)[_FACTS]))

    def where(self, condition: pl.Expr) -> pl.DataFrame:
        return pl.scan_parquet(self.path, glob=False).filter(condition).collect()


def matched(rows: pl.DataFrame, forecasts: pl.DataFrame) -> pl.DataFrame:
    """The study's rows, in their order, with the file's forecast or null."""
    by_name = forecasts.rename({"stock": "key"})
    keyed = rows.with_columns(key=pl.col("stock").str.to_lowercase())
    return keyed.join(by_name, ["key", "month"], "left", maintain_order="left").drop("key")


def describe_gaps(rows: pl.DataFrame) -> str | None:
    """`rows` are matched, and have their returns."""
    gaps = rows.filter(pl.col("forecast").is_null())
    if gaps.is_empty():
        return None
    stock, month = gaps.select("stock", "month").row(0)
    return (
        f"has no forecast for {len(gaps):,} of {len(rows):,} rows ({gaps['excess_return'].count():,} of them with "
        f"a return), the first being stock {stock} in {month:%Y-%m}"
    )
