"""A frame in memory is read as its file would be."""

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pydantic import ValidationError

from premia_schemas.errors import InputError
from premia_schemas.input_settings import InputFile
from premia_schemas.reading_settings import ReadingSettings
from premia_sources.reading import read_inputs

DATING = {"role": "characteristics", "known_at": "month_end", "return_month": "next", "return_kind": "total"}
TEXT = "stock,date,ret,value\nA,2020-01-31,0.1,1\nA,2020-01-31,0.1,1\nB,2020-01-31,,2\n,2020-01-31,0.2,3\n"


def from_frame(frame):
    return read_inputs([InputFile(path="table.csv", **DATING)], ReadingSettings(), frames={"table.csv": frame})


@pytest.mark.parametrize("load", [pl.read_csv, pd.read_csv, lambda path: pd.read_csv(path, index_col=[0, 1])])
def test_a_frame_gives_the_rows_and_accounting_of_its_file(write, read, load):
    path = write(TEXT)
    expected, found = read(path, **DATING), from_frame(load(path))
    assert_frame_equal(found.characteristics.rows, expected.characteristics.rows)
    assert found.accounting == expected.accounting
    assert len(found.accounting) == 2


def test_a_bad_cell_is_located_in_the_frame():
    frame = pl.DataFrame({"stock": ["A", "B"], "date": ["2020-01-31", "soon"], "ret": [0.1, 0.2], "value": [1, 2]})
    with pytest.raises(InputError, match=r"table\.csv, column date, row 2"):
        from_frame(frame)


@pytest.mark.parametrize("setting", [{"encoding": "klingon"}, {"encoding": "hex"}, {"time_zone": "Mars/Olympus"}])
def test_an_unknown_encoding_or_time_zone_is_refused(setting):
    with pytest.raises(ValidationError, match="Use a name such as"):
        InputFile(path="table.csv", **setting)
