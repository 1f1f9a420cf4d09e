from datetime import date

import pytest

from premia_schemas.inputs import Count

OLD_HEADER = "yyyymm,Index,D12,E12,b/m,tbl,AAA,BAA,lty,ntis,Rfree,svar\n"
THREE_FACTORS = """
    Made from a database, with commas, in free text.

    ,Mkt-RF,SMB,HML,RF
    202001,    2.50,   -1.00,  -99.99,    0.25
    202002,   -5.00,    2.00,    -999,    0.10

     Annual Factors: January-December
    ,Mkt-RF,SMB,HML,RF
      2020,   20.00,   10.00,    5.00,    1.00

    Copyright 2021
"""


def goyal(*months_and_prices, tbl=0.01):
    lines = (f"{month},{price},40,90,0.3,{tbl},0.04,0.05,0.02,NaN,9,0.001\n" for month, price in months_and_prices)
    return OLD_HEADER + "".join(lines)


def test_both_goyal_layouts_give_the_raw_columns(write, read):
    new = "yyyymm,price,d12,e12,ret,AAA,BAA,lty,tbl,d/p,b/m,ntis,svar\n"
    new += "201512,2043.94,40,90,0.1,0.04,0.05,0.02,0.01,0.02,0.3,,0.001\n"
    expected = {"month": date(2015, 12, 31), "input": "table.csv", "price": 2043.94, "d12": 40, "e12": 90}
    expected |= {"bm": 0.3, "ntis": None, "tbl": 0.01, "lty": 0.02, "baa": 0.05, "aaa": 0.04, "svar": 0.001}
    for content in (goyal((201512, '"2,043.94"')), new):
        assert read(write(content)).macro.to_dicts() == [expected]


def test_the_older_vintage_stands(write, read):
    older = write(goyal((201511, 10), (201512, 11)), "z.csv")
    newer = write(goyal((201511, 20), (201512, 21), (201601, 22)), "a.csv")
    for inputs in (read(older, newer), read(newer, older)):
        assert inputs.macro["price"].to_list() == [10, 11, 22]
        assert inputs.accounting == (
            Count("a.csv", "dropped: month is in an earlier vintage", 2),
            Count("a.csv", "kept", 1),
            Count("z.csv", "kept", 2),
        )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (goyal((20154, 1)).replace("yyyymm", "yyyyq"), "quarterly"),
        (goyal((2015, 1)).replace("yyyymm", "yyyy"), "annual"),
        (goyal((201512, 1)).replace("b/m", "other"), "no bm column"),
        (goyal((201512, 1), tbl=5.2), "column tbl, line 2: a rate of 5.2 looks like percent"),
        (goyal((201512, 1), (201512, 2)), "disagree about month 2015-12"),
        (",Mkt-RF,RF\n20200102,1,0\n20200103,1,0\n20200106,1,0\n", "daily"),
        (",SMALL LoBM,ME1 BM2\n202001,1,2\n", "portfolio"),
        (",Mkt-RF,RF\n202001,1,0\n2020x2,1,0\n202003,1,0\n", 'line 3: "2020x2" is not a date'),
    ],
)
def test_refusals(write, refusal, content, cause):
    assert cause in refusal(write(content))


def test_french_monthly_block_as_fractions(write, read):
    inputs = read(write(THREE_FACTORS))
    assert inputs.factors.columns == ["month", "mkt_rf", "smb", "hml", "rf"]
    assert inputs.factors.row(0) == (date(2020, 1, 31), 0.025, -0.01, None, 0.0025)
    assert inputs.factors.row(1) == (date(2020, 2, 29), -0.05, 0.02, None, 0.001)
    assert inputs.accounting == (Count("table.csv", "kept", 2),)


def test_a_blank_line_does_not_end_the_factors(write, read):
    assert read(write(",Mom\n202001,1\n\n202002,2\n")).factors.height == 2


def test_french_files_merge_by_column_and_five_factors_outrank_three(write, read):
    momentum = write("Text.\n\n,Mom   \n202002,   1.00\n202003,   3.00\n", "momentum.csv")
    five = write(",Mkt-RF,SMB,HML,RMW,CMA,RF\n202002,-5,4,1,1,1,0.1\n", "z.csv")
    inputs = read(write(THREE_FACTORS), momentum, five)
    assert inputs.factors.select("smb", "rmw", "mom").rows() == [
        (-0.01, None, None),
        (0.04, 0.01, 0.01),
        (None, None, 0.03),
    ]
    assert [note for note in inputs.notes if "table.csv differs from another factor file on smb." in note]


def test_factors_already_in_fractions(write, read, refusal):
    path = write("date,Mkt-RF,RF\n" + "".join(f"2020-{month:02},0.05,0.001\n" for month in range(1, 13)))
    assert read(path).factors.row(0)[1:] == read(path, return_unit="fraction").factors.row(0)[1:] == (0.05, 0.001)
    assert 'return_unit = "fraction"' in refusal(path, return_unit="percent")
    assert 'return_unit = "percent"' in refusal(write(THREE_FACTORS), return_unit="fraction")


def test_one_wild_month_does_not_make_percent_of_fractions(write, read):
    text = "date,mktrf,smb,rf,umd\n1932-08-01,0.37,0.13,0.0003,-0.52\n"
    text += "".join(f"2012-{month:02}-01,-0.0519,0.0108,0.004,0.0181\n" for month in (1, 2, 3))
    assert read(write(text)).factors.row(1) == (date(2012, 1, 31), -0.0519, 0.0108, 0.0181, 0.004)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dateff,mktrf,rf,umd\n2012-01-31,0.02,0.004,-0.01\n", {"mkt_rf": 0.02, "mom": -0.01, "rf": 0.004}),
        ("date,mkt_excess,risk_free\n2012-01-01,0.02,0.004\n", {"mkt_rf": 0.02, "rf": 0.004}),
        ("Regional momentum.\n\n,WML\n201201    ,0.25\n", {"mom": 0.0025}),
        ("year,month,R_F,R_MKT,R_ME\n2012,1,0.4,2.5,-1.5\n", {"mkt_rf": 0.025, "rf": 0.004, "r_me": -0.015}),
    ],
)
def test_factors_under_other_names(write, read, text, expected):
    assert read(write(text)).factors.row(0, named=True) == {"month": date(2012, 1, 31), **expected}


def test_any_factor_model_with_the_role(write, read):
    path = write("when,Market,Quality,Bills,Source\n2012-01,2.5,-1.5,6.0,RBI\n")
    columns = {"date": "when", "mkt_rf": "Market", "rf": "Bills"}
    inputs = read(path, role="factors", columns=columns, rate_period="year")
    assert inputs.factors.row(0)[1:] == pytest.approx((0.025, 1.06 ** (1 / 12) - 1, -0.015))
    assert inputs.factor_models == {"table.csv": ("mkt_rf", "quality")}


@pytest.mark.parametrize(
    ("rates", "entry", "expected"),
    [
        ((0.38, 0.41), {}, 0.0038),
        ((0.0038, 0.0041), {}, 0.0038),
        ((0.05, 0.052), {}, "does not show their unit"),
        ((0.01, 0.01), {}, "does not show their unit"),
        ((0.01, 0.01), {"return_unit": "percent"}, 0.0001),
        ((5.2, 5.1), {}, 'rate_period = "year"'),
        ((0.38, 0.41), {"return_unit": "fraction"}, "Check return_unit"),
        ((0.05, 0.052), {"role": "factors", "return_unit": "fraction", "rate_period": "year"}, 1.05 ** (1 / 12) - 1),
        ((2.5, 2.6), {"role": "factors", "rate_period": "month"}, 0.025),
    ],
)
def test_the_unit_of_a_lone_rate(write, read, refusal, rates, entry, expected):
    path = write("date,rf\n2012-01,{}\n2012-02,{}\n".format(*rates))
    if isinstance(expected, str):
        assert expected in refusal(path, **entry)
    else:
        assert read(path, **entry).factors["rf"][0] == pytest.approx(expected)


@pytest.mark.parametrize(("smb", "rf", "cause"), [(0.02, 0.4, "some factors in percent"), (2, 0.0041, "another unit")])
def test_a_mix_of_units_is_refused(write, refusal, smb, rf, cause):
    text = "date,mktrf,hml,smb,rf\n" + "".join(f"2020-{month:02},3,-2,{smb},{rf}\n" for month in range(1, 13))
    assert cause in refusal(write(text))


def test_goyal_under_other_names(write, read, refusal):
    header = "month,SP500,Dividends,profits,b.m,tbl,aaa,baa,lty,ntis,svar\n"
    path = write(header + "2015-12-01,2000,40,90,0.3,0.01,0.04,0.05,0.02,0.01,0.001\n")
    assert 'columns = { e12 = "..." }' in refusal(path)
    macro = read(path, columns={"e12": "profits"}).macro
    assert macro.select("price", "d12", "e12", "bm").row(0) == (2000, 40, 90, 0.3)
