import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from pydantic import ValidationError

from premia_schemas import input_tables
from premia_schemas.errors import InputError
from premia_schemas.input_settings import InputFile
from premia_schemas.reading_settings import ReadingSettings
from premia_schemas.validation import validate
from premia_sources.reading import read_inputs

KEYS = st.lists(st.tuples(st.integers(1, 5), st.integers(1, 6)), min_size=1, max_size=20)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(KEYS, min_size=1, max_size=3), st.randoms(use_true_random=False))
def test_order_has_no_say_and_the_counts_add_up(write, read, tiny_blocks, files, random):
    def read_shuffled():
        paths = []
        for place, keys in enumerate(files):
            lines = [f"{stock},20200{month},0.{stock}{month},{random.choice(['1', '1.0'])}\n" for stock, month in keys]
            random.shuffle(lines)
            paths.append(write("permno,date,ret,prc\n" + "".join(lines), f"{place}.csv"))
        random.shuffle(paths)
        return read(*paths)

    first, second = read_shuffled(), read_shuffled()
    assert_frame_equal(first.returns, second.returns, check_row_order=False)
    assert first.accounting == second.accounting
    expected = {(str(stock), month, float(f"0.{stock}{month}")) for keys in files for stock, month in keys}
    found = [(stock, month.month, ret) for stock, month, ret in first.returns.select("stock", "month", "ret").rows()]
    assert sorted(found) == sorted(expected)
    for place, keys in enumerate(files):
        counted = sum(count.rows for count in first.accounting if count.input == f"{place}.csv")
        assert counted + first.returns.filter(input=f"{place}.csv").height == len(keys)


def test_names_are_unique_and_announced(write):
    paths = [write(f"permno,date,ret\n1,{year}01,0\n", f"{year}/crsp.csv") for year in (2020, 2021)]
    entries = [InputFile(path=str(path)) for path in (*paths, paths[0])]
    started = []
    inputs = read_inputs(entries, ReadingSettings(), on_file=started.append)
    assert started == list(inputs.layouts) == ["2020/crsp.csv", "2021/crsp.csv"]


def test_a_missing_file_is_refused_before_any_is_parsed(write, tmp_path):
    entries = [InputFile(path=str(path)) for path in (write("permno,date,ret\n1,202001,0\n"), tmp_path / "z.csv")]
    with pytest.raises(InputError, match=r"z\.csv does not exist"):
        read_inputs(entries, ReadingSettings(), on_file=pytest.fail)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"role": "signals", "lag_months": 1}, "needs both"),
        ({"lag_months": 1}, "applies only"),
        ({"role": "prices", "known_at": "month_end"}, "applies only"),
        ({"role": "characteristics", "known_at": "month_end", "return_month": "next"}, "together"),
        ({"columns": {"retrun": "gain"}}, "not retrun"),
        ({"role": "macro"}, "needs lag_months"),
        ({"role": "signals", "lag_months": 0, "max_age_months": 1, "columns": {"ret": "gain"}}, "not ret"),
        ({"role": "prices", "columns": {"close": "p", "high": "P"}}, "named twice"),
    ],
)
def test_settings_that_do_not_fit_together(entry, cause):
    with pytest.raises(ValidationError, match=cause):
        InputFile(path="table.csv", **entry)


@pytest.mark.parametrize(
    "fault", [{"ret": float("inf")}, {"ret": float("nan")}, {"ret": -1.5}, {"price": 0.0}, {"extra": 1}]
)
def test_the_schema_rejects_a_faulty_table(write, read, fault):
    returns = read(write("permno,date,ret\n1,202001,0\n")).returns
    with pytest.raises(InputError):
        validate(returns.with_columns(**fault), input_tables.RETURNS, "table")
