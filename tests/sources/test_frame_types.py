"""A frame, however it is indexed and typed, reads as its CSV does."""

import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from premia_schemas.errors import InputError
from premia_schemas.input_settings import InputFile
from premia_schemas.reading_settings import ReadingSettings
from premia_sources.containers.frames import as_polars
from premia_sources.reading import read_inputs

DATING = {"role": "characteristics", "known_at": "month_end", "return_month": "next", "return_kind": "total"}
PANEL = pd.DataFrame(
    {
        "stock": np.tile([10001, 10002, 10003], 4),
        "date": np.repeat(pd.date_range("2020-01-31", periods=4, freq="ME"), 3),
        "ret": np.arange(-6, 6) / 64,
        "bm": [np.nan, *np.arange(11) / 4],
        "7": np.arange(12),
    }
)
KEYS = ["date", "stock"]
FRAMES = {
    "plain": PANEL,
    "filtered index": PANEL.set_axis(range(100, 124, 2)),
    "date index": PANEL.set_index("date"),
    "unnamed date index": PANEL.set_index("date").rename_axis(None),
    "two levels": PANEL.set_index(KEYS),
    "two unnamed levels": PANEL.set_index(KEYS).rename_axis([None, None]),
    "index kept as columns": PANEL.set_index(KEYS, drop=False),
    "periods": PANEL.assign(date=PANEL["date"].dt.to_period("M")),
    "period level": PANEL.assign(date=PANEL["date"].dt.to_period("M")).set_index(KEYS),
    "categoricals": PANEL.assign(date=PANEL["date"].dt.to_period("M")).astype("category"),
    "nullable": PANEL.convert_dtypes(),
    "arrow": PANEL.convert_dtypes(dtype_backend="pyarrow"),
    "objects": PANEL.astype(object).assign(date=PANEL["date"].dt.date),
    "mixed objects": PANEL.assign(bm=["NM", *PANEL["bm"][1:]], ret=PANEL["ret"].map(decimal.Decimal)),
    "sparse": PANEL.astype({"bm": "Sparse[float]"}),
    "narrow types": PANEL.astype({"stock": "float32", "bm": "float16", "7": "uint8"}),
    "local midnights": PANEL.assign(date=PANEL["date"].dt.tz_localize("Asia/Tokyo")),
    "a number for a label": PANEL.rename(columns={"7": 7}),
    "label rows": pd.concat(
        [pd.DataFrame([["code", "month", "return", "value", "seven"]], columns=PANEL.columns), PANEL]
    ),
    "polars": pl.from_pandas(PANEL),
    "polars with NaN": pl.from_pandas(PANEL, nan_to_null=False),
    "polars categoricals": pl.from_pandas(PANEL).with_columns(pl.col("stock").cast(pl.String).cast(pl.Categorical)),
    "lazy": pl.from_pandas(PANEL).lazy(),
    "mapping": PANEL.to_dict("list"),
}


def from_frame(frame, **entry):
    return read_inputs([InputFile(path="table.csv", **entry)], ReadingSettings(), frames={"table.csv": frame})


@pytest.mark.parametrize("name", FRAMES)
def test_every_frame_reads_as_the_csv_does(name, write, read, tmp_path, monkeypatch):
    monkeypatch.setattr("premia_sources.containers.frames.CELLS_A_BLOCK", 25)
    expected = read(write(PANEL.to_csv(index=False)), **DATING).characteristics.rows
    assert_frame_equal(from_frame(FRAMES[name], **DATING).characteristics.rows, expected)
    as_polars(FRAMES[name]).write_parquet(tmp_path / "table.csv")
    assert_frame_equal(read(tmp_path / "table.csv", **DATING).characteristics.rows, expected)


def test_wide_prices_with_one_level_of_columns_or_two(tmp_path, read):
    wide = pd.DataFrame({"AAA": [1.0, 2.0], "BBB": [3.0, 4.0]}, pd.date_range("2020-01-31", periods=2, freq="ME"))
    wide.to_parquet(tmp_path / "wide.parquet")
    both = pd.concat({"Close": wide, "Volume": wide * 10}, axis=1)
    for inputs in (*map(from_frame, (wide, both, both.reset_index(names="Date"))), read(tmp_path / "wide.parquet")):
        closes = inputs.prices.rows.select("stock", "adjusted_close")
        assert closes.rows() == [("AAA", 1), ("AAA", 2), ("BBB", 3), ("BBB", 4)]


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (PANEL.assign(bm=[*PANEL["bm"][:11], "x"]), 'column bm, row 12: "x" is not a number'),
        (PANEL.assign(date=[pd.NaT, *PANEL["date"][1:]]), "column date, row 1: no date"),
        (PANEL.rename(columns={"7": "bm"}), "2 columns named bm"),
        (PANEL[:0], "no usable rows"),
        (3.5, "Give a pandas or polars frame"),
    ],
)
def test_a_frames_faults_are_named_as_a_files_are(frame, cause):
    with pytest.raises(InputError, match=cause):
        from_frame(frame, **DATING)


def test_a_frame_is_left_as_it_was():
    frame = PANEL.assign(date=PANEL["date"].dt.to_period("M"), bm=[-999.0, -999.0, *PANEL["bm"][2:]])
    before = frame.copy()
    assert from_frame(frame, **DATING, missing=[0.25]).characteristics.rows["bm"].null_count() == 3
    pd.testing.assert_frame_equal(frame, before)
