from datetime import date

import pytest

from premia_schemas.inputs import Count


@pytest.mark.parametrize(
    ("ret", "dlret", "code", "exchange", "expected"),
    [
        ("0.10", "-0.30", "552", 1, -0.23),
        ("-0.60", "-0.55", "552", 3, -0.82),
        ("", "-0.30", "231", 1, -0.30),
        ("0.10", "", "231", 1, 0.10),
        ("0.10", "S", "500", 1, -0.23),
        ("0.10", "-55", "584", 3, -0.505),
        ("B", "", "520", 32, -0.30),
        ("0.10", "", "519", 3, 0.10),
        ("0.10", "0.5", "100", 3, 0.10),
        ("0.10", "-1", "574", 1, -1),
        ("-1", "", "", 1, -1),
        ("C", "", "", 1, None),
        ("-66", "", "", 1, None),
        ("-99.0", "A", "100", 1, None),
    ],
)
def test_legacy_return(write, read, ret, dlret, code, exchange, expected):
    path = write(f"PERMNO,date,RET,DLRET,DLSTCD,EXCHCD\n10001,19870529,{ret},{dlret},{code},{exchange}\n")
    assert read(path).returns["ret"].to_list() == [pytest.approx(expected)]


def test_delisting_uses_the_last_known_exchange_and_the_settings(write, read):
    late = write("permno,date,ret,dlret,dlstcd,exchcd\n1,19870630,,,560,0\n2,19870630,,,560,\n", "late.csv")
    early = write("permno,date,ret,exchcd\n1,19870430,0,1\n1,19870529,0,3\n2,19870529,0,2\n", "early.csv")
    settings = {"delisting_return_nasdaq": -0.9, "delisting_return_nyse_amex": -0.2}
    inputs = read(late, early, settings=settings)
    assert inputs.returns.filter(input="late.csv").sort("stock")["ret"].to_list() == [-0.9, -0.2]
    assert any("2 delistings" in note for note in inputs.notes)
    assert any("no DLRET column beside the returns in early.csv" in caveat for caveat in inputs.caveats)


def test_legacy_descriptors(write, read):
    inputs = read(
        write("""
            PERMNO,date,RET,PRC,SHROUT,SHRCD,EXCHCD,SICCD,COMNAM
            10001.0,1987-05-29,0.01,-2.5,1000,11,33,3571,"ACME, INC"
            10002,1987-05-29,0.02,0,1000,73,4,Z,TRUST
            10003,1987-05-29,0.03,4,,,,100,FARM
        """)
    )
    columns = ("stock", "month", "price", "market_cap", "common_stock", "exchange", "industry")
    assert inputs.layouts == {"table.csv": "crsp_legacy"}
    assert inputs.returns.select(columns).rows() == [
        ("10001", date(1987, 5, 31), 2.5, 2500, True, "Nasdaq", 35),
        ("10002", date(1987, 5, 31), None, None, False, "other", None),
        ("10003", date(1987, 5, 31), 4, None, None, None, 1),
    ]


def test_ciz_return_stands_beside_a_delisting_column(write, read):
    inputs = read(
        write("""
            PERMNO,YYYYMM,MthCalDt,MthRet,DLRET,MthCap,MthPrevCap,PrimaryExch,ShareType,USIncFlg,IssuerType
            10001,202001,2020-01-31,-0.23,-0.3,770,1000,Q,NS,Y,CORP
            10002,202001,2020-01-31,0.05,,105,100,A,AD,Y,ACOR
        """)
    )
    assert inputs.layouts == {"table.csv": "crsp_ciz"}
    assert inputs.returns.select("ret", "market_cap", "start_market_cap", "exchange", "common_stock").rows() == [
        (-0.23, 770, 1000, "Nasdaq", True),
        (0.05, 105, 100, "AMEX", False),
    ]


def test_copies_collapse_to_the_fullest(write, read):
    inputs = read(write("permno,date,ret,prc\n1,19870529,0.01,\n1,19870529,0.01,5\n1,19870630,0.02,6\n"))
    assert inputs.returns["price"].to_list() == [5, 6]
    assert inputs.accounting == (Count("table.csv", "dropped: repeats another row", 1),)


def test_disagreeing_copies_name_both_files_the_stock_and_the_month(write, refusal):
    old = write("permno,date,ret\n10001,19870529,0.01\n", "old.csv")
    new = write("permno,date,ret\n10002,19870529,0.5\n10001,1987-05-31,0.02\n", "new.csv")
    message = refusal(old, new)
    assert "new.csv (row 3) and old.csv (row 2) disagree about stock 10001, month 1987-05" in message
    assert message == refusal(new, old)


def test_returns_in_percent_are_caught_and_can_be_declared(write, read, refusal):
    path = write("permno,date,ret\n1,19870529,5.5\n2,19870529,-3\n3,19870529,12\n4,19870529,0.5\n")
    assert 'return_unit = "percent"' in refusal(path)
    assert read(path, return_unit="percent").returns["ret"].to_list() == pytest.approx([0.055, -0.03, 0.12, 0.005])


def test_missing_codes_are_not_losses_in_a_percent_file(write, read):
    path = write("permno,date,ret\n1,19870529,-9900\n2,19870529,-66.5\n")
    assert read(path, return_unit="percent").returns["ret"].to_list() == [None, pytest.approx(-0.665)]


def test_fractions_declared_as_percent_are_caught(write, refusal):
    path = write("permno,date,ret\n" + "".join(f"{stock},19870529,0.05\n" for stock in range(40)))
    assert "look like fractions" in refusal(path, return_unit="percent")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("PERMNO,date,PRC\n1,19870529,5\n", "no RET or MthRet column"),
        ("PERMNO,RET,SICCD\n1,0.1,3571\n", "no date column"),
        ("date,RET,DLRET\n19870529,0.1,\n", "no stock column"),
        ("PERMNO,date,RET\n1,19870529,oops\n", 'column RET, line 2: "oops" is not a number'),
    ],
)
def test_refusals(write, refusal, content, cause):
    assert cause in refusal(write(content))
