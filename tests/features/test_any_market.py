"""Industries by name, a local risk-free rate, and the user's own macro variables."""

from datetime import date

import polars as pl
import pytest

from premia_features.rows.stock_months import stock_months
from premia_schemas.errors import InputError
from premia_schemas.panel_settings import PanelSettings
from premia_sources.industry_codes import IndustryCodes
from premia_sources.reading import read_inputs
from tests.features.tables import goyal_rows, month_ends, write
from tests.features.test_vendors import MONTHS, OWN, some_return, table


def lined_up(*entries, **settings):
    settings = PanelSettings(inputs=entries, **settings)
    return stock_months(read_inputs(settings.inputs, settings.reading), settings)


def stocks(folder, **columns):
    return table(folder, "a.csv", **{"ret": some_return, "value": 1} | columns) | OWN


@pytest.mark.parametrize(
    ("column", "texts", "expected"),
    [
        ("siccd", ["2834", "100", "Z", "0", "99"], [28, 1, None, None, None]),
        ("industry", ["2834.0", "100", ""], [28, 1, None]),
        ("sic2", ["28", "1"], [28, 1]),
        ("industry", ["7", "101", "150"], [7, "101", "150"]),
        ("gsubind", ["45103010", "45103020", "10102010"], ["451030", "451030", "101020"]),
        ("naics", ["325412", "3254", "52"], ["325", "325", 52]),
        ("sector", ["Util", " util", "Hi  Tec", "Z", "NA"], ["util", "util", "hi  tec", "z", None]),
    ],
)
def test_industries_in_any_code(column, texts, expected):
    codes = IndustryCodes()
    found = codes.parse(texts, column)
    assert [codes.names[code - 100].lower() if code and code >= 100 else code for code in found] == expected


def test_a_later_industry_changes_no_earlier_code(tmp_path):
    def sector(s, m):
        return "Aero" if s == 1 and m == MONTHS[3] else "Util" if s % 3 else "Banks"

    early, late = (lined_up(stocks(tmp_path, months=MONTHS[:count], sector=sector)) for count in (3, 4))
    assert late.rows["industry"][:36].equals(early.rows["industry"])
    assert late.industry_names == {0: "Util", 1: "Banks", 2: "Aero"}
    assert late.rows["industry"][36] == 2


def test_industries_beyond_the_hundredth_have_no_code_and_are_counted(tmp_path):
    found = lined_up(stocks(tmp_path, stocks=range(120), industry=lambda s, m: f"trade {min(s, 104)}"))
    assert (found.rows["industry"].max(), found.rows["industry"].null_count()) == (99, 20)
    assert found.industry_names[0] == "trade 104"
    assert any("in 20 stock-months" in caveat for caveat in found.caveats)


def test_a_table_of_sectors_replaces_sic_codes_and_is_not_mixed_with_them(tmp_path):
    sectors = write(tmp_path, "sectors.csv", [{"stock": s, "Sector": "Energy"} for s in range(1, 7)])
    found = lined_up(stocks(tmp_path, sic=2834), sectors)
    assert found.rows["industry"].drop_nulls().to_list() == [0] * 24


def test_a_declared_rate_comes_before_goyals(tmp_path):
    goyal = write(tmp_path, "goyal.csv", goyal_rows(month_ends(date(2019, 1, 1), 24)))
    rate = write(tmp_path, "rate.csv", [{"date": month, "rf": 0.55} for month in MONTHS])
    found = lined_up(stocks(tmp_path, ret=0.05), goyal, rate | {"role": "factors"})
    assert found.rows["excess_return"][0] == pytest.approx(0.0445)


def test_macro_variables_of_any_frequency_wait_for_their_lag(tmp_path):
    days = [date(2019, 12, 2), date(2019, 12, 30), date(2020, 1, 31), date(2020, 2, 3), date(2020, 3, 31)]
    vix = write(tmp_path, "vix.csv", [{"day": day, "VIX": 10 + n} for n, day in enumerate(days)])
    quarters = {"2019-06-30": 1, "2019-09-30": 2, "2019-12-31": 3}
    gdp = write(tmp_path, "gdp.csv", [{"date": day, "gdp": value} for day, value in quarters.items()])
    vix |= {"role": "macro", "lag_months": 0, "columns": {"date": "day"}}
    found = lined_up(stocks(tmp_path, months=MONTHS[:5]), vix, gdp | {"role": "macro", "lag_months": 2})
    assert found.macro_variables == ("gdp", "vix")
    assert found.macro.select("gdp", "vix").rows() == [(2, 11), (2, 12), (3, 13), (3, 14), (3, 14)]
    assert any("macro data ends 1 month before" in caveat for caveat in found.caveats)


def test_a_macro_variable_cannot_have_the_name_of_one_in_use(tmp_path):
    goyal = write(tmp_path, "goyal.csv", goyal_rows(month_ends(date(2019, 1, 1), 24)))
    local = write(tmp_path, "local.csv", [{"date": "2019-12", "dp": -3}]) | {"role": "macro", "lag_months": 0}
    with pytest.raises(InputError, match="has a macro variable named dp, as goyal"):
        lined_up(stocks(tmp_path), goyal, local)
    found = lined_up(stocks(tmp_path), goyal, local, features={"macro": ["tbl"]})
    assert (found.macro_variables, found.macro["dp"].to_list()) == (("tbl", "dp"), [-3] * 4)


def test_macro_data_from_other_years_is_refused(tmp_path):
    later = write(tmp_path, "m.csv", [{"date": "2024-12", "vix": 20}]) | {"role": "macro", "lag_months": 0}
    with pytest.raises(InputError, match=r"m.csv \(2024-12 to 2024-12\) share no months"):
        lined_up(stocks(tmp_path), later)


def test_months_before_a_macro_variable_begins_are_dropped_and_counted(tmp_path):
    vix = write(tmp_path, "m.csv", [{"date": m, "vix": 20} for m in MONTHS[1:]]) | {"role": "macro", "lag_months": 0}
    found = lined_up(stocks(tmp_path), vix)
    assert found.accounting.filter(pl.col("outcome").str.contains("no macro state"))["rows"].to_list() == [24]
