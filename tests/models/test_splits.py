import pytest

from premia_models.splits import Split, default_split, split_table, yearly_splits
from premia_schemas.errors import InputError
from premia_schemas.fitting_settings import SplitSettings
from premia_schemas.inputs import YearRows


def years(first, last):
    return dict.fromkeys(range(first, last + 1), YearRows(10, 9))


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [(1957, 2016, (1987, 12)), (1957, 2021, (1987, 12)), (2001, 2020, (2011, 4)), (2001, 2003, (2003, 1))],
)
def test_the_default_split_keeps_the_papers_proportions(first, last, expected):
    split = default_split(years(first, last))
    assert (split.first_test_year, split.validation_years) == expected


def test_the_papers_walk_forward():
    splits = yearly_splits(years(1957, 2016), SplitSettings(first_test_year=1987, validation_years=12))
    assert list(splits) == list(range(1987, 2017))
    assert splits[1987].training_years == tuple(range(1957, 1975))
    assert splits[1987].validation_years == tuple(range(1975, 1987))
    assert splits[2016].training_years == tuple(range(1957, 2004))
    assert split_table(years(1957, 2016), [splits[1987]]).row(0) == (1987, 1957, 1975, 18 * 9, 12 * 9, 10)


def test_years_after_the_last_return_are_forecast_from_the_last_years_that_have_any():
    rows = years(2000, 2005) | dict.fromkeys((2006, 2007), YearRows(10, 0))
    splits = yearly_splits(rows, SplitSettings(first_test_year=2004, validation_years=1))
    assert [split.validation_years for split in splits.values()] == [(2003,), (2004,), (2005,), (2005,)]
    assert splits[2007].training_years == splits[2006].training_years


@pytest.mark.parametrize(("first", "validation", "cause"), [(2002, 2, "none to train"), (2010, 2, "first test year")])
def test_too_few_years(first, validation, cause):
    with pytest.raises(InputError, match=f"Too few years.*{cause}"):
        yearly_splits(years(2000, 2005), SplitSettings(first_test_year=first, validation_years=validation))


def test_data_from_1926_gets_the_papers_split():
    settings = default_split(years(1926, 2021))
    assert yearly_splits(years(1926, 2021), settings)[1987] == Split(
        1987, tuple(range(1957, 1975)), tuple(range(1975, 1987))
    )
    assert default_split(years(1957, 2021)).first_training_year is None
    assert default_split(years(1926, 2021), first_test_year=1960).first_training_year is None


def test_a_rolling_window_keeps_its_length_and_starts_no_earlier_than_asked():
    settings = SplitSettings(first_test_year=2006, validation_years=2, training_years=3, first_training_year=2002)
    splits = yearly_splits(years(2000, 2010), settings)
    assert [splits[year].training_years for year in (2006, 2010)] == [(2002, 2003), (2005, 2006, 2007)]
    with pytest.raises(InputError, match=r"from 2004 on.*split\.first_training_year"):
        yearly_splits(years(2000, 2010), settings.model_copy(update={"first_training_year": 2004}))
