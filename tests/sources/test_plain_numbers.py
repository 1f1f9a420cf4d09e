import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from premia_sources.containers import plain_numbers
from premia_sources.containers.plain_numbers import parse_plain

TYPES = {0: pl.String, 1: pl.Float32, 3: pl.Float32}
FILLER = "x" * 64 + ",1,,2\n"
NUMBERS = (
    st.from_regex(r"-?([0-9]{1,20}\.?[0-9]{0,25}|\.[0-9]{1,20})([eE][-+]?[0-3]?[0-9])?", fullmatch=True)
    | st.floats(-(2.0**100), 2.0**100, width=32).map(repr)
    | st.sampled_from(["", "0", "-0.0", "16777217", "8388608.5"])
)


def parse(text, separator=","):
    return parse_plain(text.replace(",", separator).encode(), separator, 4, TYPES)


@given(
    st.lists(st.tuples(st.sampled_from(["", "NA", "007", "é"]), NUMBERS, st.just("unread"), NUMBERS), max_size=5),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(",;\t"),
)
def test_it_agrees_with_polars(rows, line_end, separator):
    lines = "".join(",".join(row) + line_end for row in rows)
    text = lines + FILLER + lines * 30
    schema = {"0": pl.String, "1": pl.Float64, "2": pl.String, "3": pl.Float64}
    expected = pl.read_csv(text.encode(), has_header=False, schema=schema).cast({pl.Float64: pl.Float32})
    assert_frame_equal(parse(text, separator), expected.select("1", "3", "0"), rel_tol=1.2e-7, abs_tol=1e-45)


def test_numbers_as_files_write_them_are_polars_own_to_the_bit():
    random = np.random.default_rng(0)
    values = random.normal(size=5000) * 10.0 ** random.integers(-8, 10, 5000)
    text = "".join(f"a,{value!r},,{value:.6f}\n" for value in values.tolist())
    schema = {"0": pl.String, "1": pl.Float32, "2": pl.String, "3": pl.Float32}
    assert parse(text).equals(pl.read_csv(text.encode(), has_header=False, schema=schema).select("1", "3", "0"))


@given(st.text("0189.-+eENAa /:\x00é", max_size=7))
def test_any_cell_that_it_takes_is_that_number_or_a_word_for_missing(cell):
    if (rows := parse(f"{FILLER}a,{cell},,{cell}\n")) is not None:
        with np.errstate(over="ignore"):
            expected = None if cell.lower() in ("", ".", "na", "nan") else pytest.approx(np.float32(float(cell)))
        assert rows.row(1)[:2] == (expected, expected)


@pytest.mark.parametrize(
    "line",
    [
        *("a,1,2", "a,1,2,3,4", "a,1,2,3,", "", "a" + ",1" * 200, 'a,1,"b",3', "a,1,b\rc,3", "a,1,b,3\r\r"),
        *(f"a,{cell},b,3" for cell in ("-", "1.2.3", "1.23456789.1", "1-2", "1e", "e5", " 1", "5%", "inf", "B", "-.")),
    ],
)
def test_it_gives_up_at_whatever_is_amiss(line):
    assert parse(f"{FILLER}{line}\n{FILLER}") is None
    assert parse(f"{line}\n{FILLER}") is None


def test_a_short_line_and_a_long_one_do_not_cancel():
    assert parse(f"{FILLER}a,1,2\na,1,2,3,4\n") is None


def datashare(**changed):
    lines = [f"{10000 + line},19840731,{line}.5,0.{line},-1.5,NA,.,7,8,35" for line in range(40)]
    for name, line in changed.items():
        lines[int(name.removeprefix("line")) - 2] = line
    return "permno,DATE,mvel1,mom1m,beta,bm,ep,sp,agr,sic2\n" + "\n".join(lines) + "\n"


@pytest.fixture
def as_if_large(monkeypatch):
    def start():
        results = []
        monkeypatch.setattr("premia_sources.containers.line_blocks.MAX_BLOCK_BYTES", 256)
        monkeypatch.setattr("premia_sources.containers.text._SMALL_FILE_BYTES", 0)
        monkeypatch.setattr(plain_numbers, "parse_plain", lambda *given: kept(results, parse_plain(*given)))
        return results

    def kept(results, rows):
        results.append(rows is not None)
        return rows

    return start


def test_a_large_file_reads_as_a_small_one_does(read, write, as_if_large):
    path = write(datashare(line20='10018,19840731,"1,018.5",5%,(1.5),n/a,,7,8,35'))
    small, taken = read(path), as_if_large()
    assert_frame_equal(read(path).characteristics.rows, small.characteristics.rows)
    assert taken.count(False) == 1 < taken.count(True)


@pytest.mark.parametrize("line", ["10028,19840731,1,2", "10028,19840731" + ",1" * 9, "10028,19840731,1,2,oops,,,,,35"])
def test_a_large_file_is_refused_as_a_small_one_is(refusal, write, as_if_large, line):
    path = write(datashare(line30=line))
    small, taken = refusal(path), as_if_large()
    assert refusal(path) == small
    assert "line 30" in small
    assert any(taken)
