"""A refusal lists every fault, and the settings that it spells out give the right values."""

import re
import tomllib

import pytest

SIGNALS = {"role": "signals", "lag_months": 0, "max_age_months": 1}


def advised(message):
    return tomllib.loads("\n".join(re.findall(r"set (\w+ = \[.*?\]) in", message)))


@pytest.mark.parametrize("in_blocks", [False, True])
def test_codes_in_several_columns_are_mended_at_one_go(write, read, refusal, request, in_blocks):
    if in_blocks:
        request.getfixturevalue("tiny_blocks")
    good = "".join(f"T{number},2020-01-31,{number},1\n" for number in range(30))
    path = write(f"ticker,date,tone,words\n{good}X,2020-01-31,n.r.,2\n{good.replace('T', 'U')}Y,2020-01-31,ND,s\n")
    message = refusal(path, **SIGNALS, missing=["zz"])
    assert "column tone, line 32" in message and "column words, line 63" in message
    assert advised(message) == {"missing": ["zz", "n.r.", "ND", "s"]}
    rows = read(path, **SIGNALS, **advised(message)).signals[0].rows
    assert rows.select("stock", "tone", "words").tail(2).rows() == [("X", None, 2), ("Y", None, None)]


def test_a_column_of_text_is_to_be_ignored_but_never_one_that_returns_come_from(write, read, refusal):
    path = write("ticker,date,close,adj close,volume,high\nA,2020-01-31,9,3,heavy,up\nA,2020-02-28,3,halt,thin,down\n")
    advice = advised(refusal(path))
    assert advice == {"missing": ["halt"], "ignore": ["volume", "high"]}
    assert read(path, **advice).prices.rows["adjusted_close"].to_list() == [3]
    assert "ignore" not in refusal(write("ticker,date,close,adj close\nA,2020-01-31,9,3 USD\n"))


def test_faults_of_every_kind_are_listed_together(write, refusal):
    lines = refusal(write("permno,date,ret,prc\n1,202001,0,1\n2,202001,0\n3,2020-13,0,1\n4,202001,x1,1o\n")).split("\n")
    assert [re.search(r"line \d", line)[0] for line in lines] == ["line 3", "line 4", "line 5", "line 5"]


def test_all_absent_columns_are_named(write, refusal):
    assert "no a or b column" in refusal(write("ticker,date,close\nA,202001,1\n"), ignore=["a", "b"])


@pytest.mark.parametrize("code", [-1, "-1", -1.0])
def test_a_stated_code_is_missing_however_it_is_written(write, read, code):
    path = write("ticker,date,tone\nA,202001,-1\nB,202001,-1.00\nC,202001,-1.5\n")
    assert read(path, **SIGNALS, missing=[code]).signals[0].rows["tone"].to_list() == [None, None, -1.5]


def test_nines_are_a_code_only_far_from_the_other_values(write, read):
    path = write("ticker,date,coded,once,real\nA,202001,-99.99,-999,-999\nB,202001,-99.99,1,-999\nC,202001,-2,2,-700\n")
    inputs = read(path, **SIGNALS)
    assert inputs.signals[0].rows.select("coded", "once", "real").null_count().row(0) == (2, 1, 0)
    assert "In table.csv, -99.99 was read as missing in 2 cells of coded." in inputs.notes
