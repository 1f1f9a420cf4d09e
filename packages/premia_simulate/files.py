"""Streams a simulated market to disk."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq

from premia_schemas.errors import SettingsError
from premia_simulate.layouts import crsp_table, datashare_table, labelled, truth_table
from premia_simulate.market import Market
from premia_simulate.shape import SIZES, MarketShape

_DATASHARE, _CRSP, _GOYAL, _TRUTH = "datashare.csv", "crsp.csv", "goyal.csv", "truth.parquet"
_TRUTH_SCHEMA = pa.schema({"stock": pa.large_string(), "month": pa.date32(), "expected_excess_return": pa.float64()})


def simulate_market(
    folder: Path,
    size: Literal["small", "full"] | MarketShape = "small",
    seed: int = 0,
    on_progress: Callable[[int, int], None] | None = None,
) -> None:
    """Writes datashare.csv, crsp.csv, goyal.csv and truth.parquet into `folder`.

    `on_progress` is called with the years done and the years in all.
    """
    shape = size if isinstance(size, MarketShape) else SIZES.get(size)
    if shape is None:
        raise SettingsError(f"A simulated market's size is {' or '.join(SIZES)}, not {size!r}.")
    if seed < 0:
        raise SettingsError(f"The seed must be 0 or more, not {seed}.")
    try:
        for name in (_DATASHARE, _CRSP, _GOYAL):
            _refuse_to_replace_real_data(folder / name)
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".simulating-", dir=folder) as scratch:
            _write_market(Path(scratch), shape, seed, on_progress)
            for whole_file in sorted(Path(scratch).iterdir()):
                whole_file.replace(folder / whole_file.name)
    except OSError as error:
        raise SettingsError(f"Cannot write a simulated market into {folder}: {error}") from error


def _refuse_to_replace_real_data(path: Path) -> None:
    if path.exists():
        with path.open("rb") as file:
            if not file.readline().rstrip().endswith(b",simulated"):
                raise SettingsError(f"{path} is not simulated data and would be lost. Choose another folder.")


def _write_market(folder: Path, shape: MarketShape, seed: int, on_progress: Callable[[int, int], None] | None) -> None:
    market = Market(shape, seed)
    labelled(market.economy.goyal).write_csv(folder / _GOYAL)
    with (
        (folder / _DATASHARE).open("wb") as datashare,
        (folder / _CRSP).open("wb") as crsp,
        pq.ParquetWriter(folder / _TRUTH, _TRUTH_SCHEMA) as truth,
    ):
        crsp_table(market.warm_up().crsp).write_csv(crsp)
        for year in range(shape.years):
            months = list(islice(market, 12))
            datashare_table([rows.datashare for rows in months]).write_csv(datashare, include_header=year == 0)
            crsp_table([part for rows in months for part in rows.crsp]).write_csv(crsp, include_header=False)
            truth.write_table(truth_table([rows.truth for rows in months]).to_arrow())
            if on_progress:
                on_progress(year + 1, shape.years)
