from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from premia_schemas.errors import InputError, PremiaError
from premia_sources.any_table import fit_encoding, opening, read_any_table
from premia_sources.any_table.as_of import as_of, years_asked

FIRMS = pl.DataFrame(
    {
        "Firm": [f"firm {number}" for number in range(24)],
        "serial": range(100, 124),
        "Size": [None if number == 3 else (number * 7 % 24) / 8 + 0.25 for number in range(24)],
        "debt": [(number * 5 % 24) / 4 - 2.5 for number in range(24)],
        "auditor": ["big", "small", "big"] * 8,
        "unit": [1.5] * 24,
        "Restated": [1.0, 0.0, None] * 8,
    }
)


def _saved(way, folder):
    path = folder / "firms"
    if way == "csv":
        FIRMS.write_csv(path, null_value="?")
    elif way == "german":
        path.write_text("Firms, all\n\n" + FIRMS.write_csv(separator=";", decimal_comma=True) + ";;;;;;\n")
    elif way == "parquet":
        FIRMS.write_parquet(path)
    elif way == "xlsx":
        FIRMS.write_excel(path := path.with_suffix(".xlsx"), position="A3")
    return {"polars": FIRMS, "pandas": FIRMS.to_pandas().set_index("Firm")}.get(way, path)


@pytest.mark.parametrize("way", ["csv", "german", "parquet", "xlsx", "polars", "pandas"])
def test_every_way_of_saving_gives_the_same_columns(way, tmp_path):
    table = read_any_table(_saved(way, tmp_path), label="restated")
    assert table.numbers.equals(FIRMS.select("Size", "debt", "unit"))
    assert table.texts.equals(FIRMS.select("auditor"))
    assert table.ids.columns == ["Firm", "serial"]
    assert table.label.to_list() == ["1", "0", None] * 8
    assert "Firm, serial" in table.notes[0]
    assert read_any_table(_saved(way, tmp_path)).numbers.columns == ["Size", "debt", "unit", "Restated"]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["2004", "2005"], [2004, 2005]),
        (["2004Q1", "2004 q4"], [date(2004, 3, 31), date(2004, 12, 31)]),
        (["13/01/2004", "01/02/2004"], [date(2004, 1, 13), date(2004, 2, 1)]),
    ],
)
def test_times_are_dates_or_numbers(written, read):
    assert read_any_table({"when": written, "x": [1, 2]}, time="when").time.to_list() == read


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\n" + "1.5,2\n" * 20 + "1.5,2o\n", {}, 'table.csv, column b, line 22: "2o" is not a number.*--ignore'),
        ("a,b\n1,2\n1,2,3\n3,4\n", {}, "line 3: the header has 2 cells and this line 3"),
        ("a,b\n1,2\n", {"label": "c"}, "no column c, only: a, b"),
        ("a,a\n1,2\n", {}, "2 columns named a"),
        ("1.25,2.75\n3.25,4.75\n", {}, "names the columns"),
        ("a,b\n", {}, "no usable rows"),
        ("a,t\n1,2004\n2,\n", {"time": "t"}, "column t, line 3: no time"),
        ("a,t\n1,01/02/2004\n", {"time": "t"}, "Write dates as 1984-07-31.$"),
        ("a,b\n1,2\n", {"label": "a", "ignore": ["A"]}, "named twice"),
    ],
)
def test_refusals_name_the_cause(write, text, options, message):
    with pytest.raises(PremiaError, match=message):
        read_any_table(write(text), **options)


def test_a_table_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(opening, "MAX_CELLS", 100)
    with pytest.raises(InputError, match="over 100 cells"):
        read_any_table(FIRMS)


def test_a_pandas_column_may_mix_numbers_and_text():
    table = read_any_table(pd.DataFrame({0: [1.5, "2.5", "NA"], 1: [True, False, True]}))
    assert table.numbers.to_dict(as_series=False) == {"0": [1.5, 2.5, None], "1": [1.0, 0.0, 1.0]}


def test_the_matrix_is_scikit_learns_and_is_learnt_from_the_fitted_rows_alone():
    table, fitted = read_any_table(FIRMS, label="restated"), np.arange(12)
    encoding = fit_encoding(table, fitted, flag_missing=True)
    assert encoding.names == ["Size", "debt", "Size is missing", "auditor = big", "auditor = small"]
    numbers = FIRMS.select("Size", "debt").to_numpy()
    usual = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(numbers[fitted])
    matrix = encoding.matrix(table)
    np.testing.assert_allclose(matrix[:, :2], usual.transform(numbers), atol=1e-6)
    assert matrix[2:5, 2:].tolist() == [[0, 1, 0], [1, 1, 0], [0, 0, 1]]
    assert [note.split(": ")[1] for note in encoding.notes] == ["unit.", "auditor.", "Size."]


def test_a_table_with_nothing_to_learn_from_is_refused():
    with pytest.raises(InputError, match="no column of numbers that vary"):
        fit_encoding(read_any_table(FIRMS.select("Firm", "auditor", "unit")), text=False)


def test_trimming_tames_one_wild_cell_and_spares_a_rare_flag():
    table = read_any_table({"ratio": [0.5, 1e300, 1.5, 2.5, -9.0], "flag": [0, 0, 0, 0, 1]})
    matrix = fit_encoding(table, trim=0.001).matrix(table, standardise=False)
    assert matrix.T.tolist() == [[0.5, 2.5, 1.5, 2.5, 0.5], [0, 0, 0, 0, 1]]


def test_a_column_of_lists_is_refused_unless_ignored():
    with pytest.raises(InputError, match="column id: not numbers or text"):
        read_any_table({"id": [[1], [2]], "x": [1, 2]})
    assert read_any_table({"id": [[1], [2]], "x": [1, 2]}, ignore=["id"]).numbers.columns == ["x"]


def ratios(rows=60):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "company": [f"Firm {number}" for number in range(rows)],
            "assets": random.integers(100, 9000, rows),
            "sales": random.normal(500, 90, rows).round(1),
            "pe": random.normal(15, 4, rows).round(2),
        }
    )


@pytest.mark.parametrize("code", ["NM", "n.m.", "Neg", "#DIV/0!", "-999"])
@pytest.mark.parametrize("every", [2, 5, 30])
def test_codes_among_numbers_are_missing_however_many(write, code, every):
    firms = ratios()
    is_coded = firms.index % every == 1
    table = read_any_table(write(firms.assign(pe=firms["pe"].astype(str).mask(is_coded, code)).to_csv(index=False)))
    np.testing.assert_array_equal(table.numbers["pe"], firms["pe"].mask(is_coded))


def test_words_that_only_look_like_codes_for_missing_stay():
    states = ["NM", "TX", "nm", "NM"] * 6
    table = read_any_table({"state": states, "rooms": ["1", "2", "5+"] * 8})
    assert table.texts.to_dict(as_series=False) == {
        "state": ["NM", "TX", "NM", "NM"] * 6,
        "rooms": ["1", "2", "5+"] * 8,
    }


def test_every_bad_column_is_named_at_once(write):
    text = "a,b,c\n" + "1.5,2,3\n" * 20 + "1o,2,three\n"
    with pytest.raises(InputError, match=r"(?s)column a, line 22.*column c, line 22.*leave out a, c with --ignore"):
        read_any_table(write(text))


@pytest.mark.parametrize("label", ["Total", "GRAND TOTAL", "Total (60 firms)", "合计", "Average", None])
@pytest.mark.parametrize("at_top", [False, True])
def test_a_row_of_totals_is_no_firm(write, label, at_top):
    firms = ratios()
    figures = firms.mean(numeric_only=True).round(2) if label == "Average" else firms.sum(numeric_only=True)
    total = pd.DataFrame([{"company": label, **figures, "pe": 15.1}])
    at_top &= label is not None
    table = read_any_table(write(pd.concat([total, firms] if at_top else [firms, total]).to_csv(index=False)))
    assert table.ids["company"].to_list() == firms["company"].to_list()
    assert f"Left out, as totals or averages of the other rows: line {2 if at_top else 62}." in table.notes


def test_subtotals_go_and_a_firm_called_total_stays():
    firms = ratios().replace({"company": {"Firm 59": "Total", "Firm 7": "Total System Services"}})
    assert read_any_table(firms).height == 60
    halves = [firms[:30], firms[30:]]
    sums = [pd.DataFrame([{"company": "Subtotal", **half.sum(numeric_only=True)}]) for half in halves]
    table = read_any_table(pd.concat([halves[0], sums[0], halves[1], sums[1]], ignore_index=True))
    assert table.ids["company"].to_list() == firms["company"].to_list()


def test_another_encoding_is_refused_until_named(write):
    path = write("kind,x\nSociété,1\nSociètè,2\n".encode("cp1252") + "Société,3\n".encode("cp1252") * 4)
    with pytest.raises(InputError, match=r"line 2, is not UTF-8.*--encoding"):
        read_any_table(path)
    assert read_any_table(path, encoding="cp1252").texts["kind"][:2].to_list() == ["Société", "Sociètè"]
    with pytest.raises(PremiaError, match="not a text encoding"):
        read_any_table(path, encoding="klingon")


def test_features_are_looked_up_for_stocks_and_dates_in_any_spelling():
    months = [date(2019, 12, 31), date(2020, 1, 31)]
    values = [pl.DataFrame({"stock": ["00003"], "month": [month], "bm": [month.year]}) for month in months]
    rows = pd.DataFrame({"stock": [3, 4, 3, 3], "date": ["15/01/2020", "15/01/2020", None, "02/12/2019"]})
    assert years_asked(rows) == [2019, 2020]
    assert as_of(rows, values)["bm"].to_list() == [2020, None, None, 2019]
