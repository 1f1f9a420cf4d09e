"""Vendors' tables of characteristics as they are published, and the user's own with their usual traps."""

import math
from datetime import date

import numpy as np
import polars as pl
import pytest

from premia_schemas.errors import InputError, SettingsError
from tests.features.tables import build, goyal_rows, month_ends, write

STOCKS = range(1, 13)
MONTHS = month_ends(date(2020, 1, 1), 8)
OWN = {"role": "characteristics", "known_at": "month_start", "return_month": "same", "return_kind": "total"}
UNCHECKED = {"leak_threshold": 1}


def rows_of(stocks=STOCKS, months=MONTHS[:4], **columns):
    """Each column is a function of the stock and the month's number."""
    return [
        {name: value(s, m) if callable(value) else value for name, value in columns.items()} | {"stock": s, "date": m}
        for m in months
        for s in stocks
    ]


def table(folder, name, keys=("stock", "date"), **options):
    rows = pl.DataFrame(rows_of(**options), infer_schema_length=None).rename({"stock": keys[0], "date": keys[1]})
    if keys[1] == "yyyymm":
        rows = rows.with_columns(pl.col("yyyymm").dt.strftime("%Y%m"))
    return write(folder, name, rows.to_dicts())


def some_return(s, m):
    return (s * 7 + m.month * 5) % 11 / 100


def test_gkx_2021_is_weighted_by_the_cap_at_the_months_start_and_passes_the_leak_check(tmp_path):
    random = np.random.default_rng(0)
    months, caps, rows = month_ends(date(2000, 1, 1), 36), np.exp(random.normal(10, 2, 200)), []
    before = random.normal(0, 0.1, 200)
    for month in months:
        returns = random.normal(0, 0.1, 200)
        for s in range(200):
            end = caps[s] * (1 + returns[s])
            rows.append({"permno": s + 1, "DATE": month, "mvel1": caps[s], "RET": returns[s], "prc": end / 100})
            rows[-1] |= {"SHROUT": 100, "mve0": end, "mom1m": before[s]}
        caps, before = caps * (1 + returns), returns
    built = build([write(tmp_path, "gkx.csv", rows)])
    assert built.features["feature"].to_list() == ["mom1m", "mvel1"]
    assert built.panel.filter(stock="1")["market_cap"][0] == pytest.approx(rows[0]["mvel1"])


def test_a_loss_beyond_everything_in_gkx_2021_is_a_total_loss_and_crsps_codes_are_missing(tmp_path):
    odd = {1: -1.4, 2: -66}
    gkx = table(tmp_path, "gkx.csv", ("permno", "DATE"), mvel1=1000, RET=lambda s, m: odd.get(s, some_return(s, m)))
    built = build([gkx], features=UNCHECKED)
    assert [built.panel.filter(stock=s)["excess_return"][0] for s in "12"] == [-1, None]
    assert any("4 returns below" in note for note in built.notes)


def crsp(folder):
    """Stock 12's last row is February's, and the file ends in April."""
    rows = [
        {"permno": row["stock"], "date": row["date"], "ret": row["ret"], "prc": 10, "shrout": 100 * row["stock"]}
        for row in rows_of(ret=some_return)
        if row["stock"] < 12 or row["date"] <= MONTHS[1]
    ]
    return write(folder, "crsp.csv", rows)


def test_chen_and_zimmermann_lose_their_dead_stocks_and_their_months_past_crsp(tmp_path):
    signed = table(tmp_path, "cz.csv", ("permno", "yyyymm"), months=MONTHS, BM=lambda s, m: s)
    built = build([signed, crsp(tmp_path)], features=UNCHECKED)
    # When March began, nothing said that stock 12 would not trade again.
    assert built.panel.group_by("month").len().sort("month").rows() == list(
        zip(MONTHS[1:5], (12, 12, 11, 11), strict=True)
    )
    assert built.accounting.filter(input="cz.csv")["rows"].sum() == 96


def test_a_table_of_the_users_loses_its_dead_stocks_but_keeps_its_newest_months(tmp_path):
    values = table(tmp_path, "mine.csv", ("permno", "date"), months=MONTHS, value=lambda s, m: s)
    built = build([values | {"role": "characteristics", "known_at": "month_end"}, crsp(tmp_path)], features=UNCHECKED)
    assert built.panel.filter(stock="12")["month"].to_list() == MONTHS[1:3]
    assert built.panel["month"].max() == date(2020, 9, 30)


@pytest.mark.parametrize(("sign", "start"), [(-1, "minus: "), (1, "")])
def test_negated_signals_are_described_as_they_are(tmp_path, sign, start):
    columns = {"MaxRet": lambda s, m: sign * s / 100, "hire": lambda s, m: sign * (s - 6), "BM": lambda s, m: s}
    built = build([table(tmp_path, "cz.csv", ("permno", "yyyymm"), **columns), crsp(tmp_path)], features=UNCHECKED)
    assert built.features["meaning"].to_list() == [
        "book equity over market value",
        f"{start}yearly headcount growth",
        f"{start}best daily return of last month",
    ]


@pytest.fixture
def jkp(tmp_path):
    """Stocks 1 to 12 are American and 13 to 24 Japanese. Each of 25 to 28 fails one screen."""
    screens = ("obs_main", "exch_main", "primary_sec", "common")
    flags = {name: lambda s, m, n=n: int(s != 25 + n) for n, name in enumerate(screens)}
    return table(
        tmp_path, "jkp.csv", ("id", "eom"), stocks=range(1, 29), excntry=lambda s, m: "USA" if s <= 12 else "JPN",
        me=lambda s, m: 2.0**s, be_me=lambda s, m: s, ret_exc_lead1m=some_return, conditionaltype="RW",
        primaryexch=lambda s, m: "N" if s <= 12 else None, size_grp="mega", gics=10101010, **flags,
    )  # fmt: skip


def test_jkp_is_screened_and_ranked_within_each_country(jkp):
    built = build([jkp], features=UNCHECKED)
    month = built.panel.filter(month=MONTHS[1]).sort(pl.col("stock").cast(int))
    assert month["be_me"].to_list() == pytest.approx([2 * rank / 13 - 1 for rank in range(1, 13)] * 2)
    assert built.features["feature"].to_list() == ["be_me"]
    assert ("jkp.csv", "dropped: primary_sec is not 1", 4) in built.accounting.rows()
    assert any("pools 2 countries" in note for note in built.notes)
    pooled = build([jkp | {"ignore": ["common"]}], features=UNCHECKED | {"rank_within_country": False})
    assert pooled.panel.filter(stock="13")["be_me"][0] == pytest.approx(2 * 13 / 26 - 1)


def test_the_country_filter(jkp):
    kept = build([jkp], features=UNCHECKED, universe={"countries": ["jpn"]}).panel["stock"]
    assert set(kept.cast(int)) == set(range(13, 25))
    with pytest.raises(SettingsError, match=r"names JP, which the inputs do not have. They have JPN, USA"):
        build([jkp], universe={"countries": ["JP"]})


def test_market_cap_floors(tmp_path):
    exchange = {"exchange": lambda s, m: "NYSE" if s > 19 else "Nasdaq"}
    columns = {"stocks": range(1, 31), "ret": some_return, "market_cap": lambda s, m: 100 * s, "value": 1}

    def smallest(entry, **floor):
        return build([entry | OWN], features=UNCHECKED, universe=floor | {"min_stocks": 2}).panel["market_cap"].min()

    assert smallest(table(tmp_path, "a.csv", **columns), min_market_cap=1250) == 1300
    # The median of 100 to 3,000 is 1,550, and that of the NYSE's 2,000 to 3,000 is 2,500.
    assert smallest(table(tmp_path, "a.csv", **columns), min_market_cap_percentile=50) == 1600
    assert smallest(table(tmp_path, "b.csv", **columns, **exchange), min_market_cap_percentile=50) == 2500


def test_size_is_a_feature_where_asked_for_and_not_there_already(tmp_path):
    columns = {"ret": some_return, "cap": lambda s, m: 100 * s, "value": 1}
    mapped = OWN | {"columns": {"market_cap": "cap"}}
    entry, sized = table(tmp_path, "a.csv", **columns) | mapped, UNCHECKED | {"add_size": True}
    assert "mvel1" not in build([entry], features=UNCHECKED).panel
    assert build([entry], features=sized).panel.filter(stock="12")["mvel1"][0] == pytest.approx(11 / 13)
    assert "mvel1" not in build([table(tmp_path, "b.csv", **columns, size=3) | mapped], features=sized).panel


CAPS = np.exp(np.random.default_rng(1).normal(6, 2, 2400))
RANKS = CAPS.argsort().argsort() / len(CAPS)


def with_caps(folder, caps):
    cap = lambda s, m: float(caps[4 * s + m.month - 1])  # noqa: E731
    return table(folder, "a.csv", stocks=range(600), ret=some_return, market_cap=cap, value=1) | OWN


@pytest.mark.parametrize(
    "caps", [np.log(CAPS), np.log(CAPS * 1e6), np.log10(CAPS / 1e3), RANKS, 2 * RANKS - 1, np.round(100 * RANKS)]
)
def test_a_log_or_rank_of_size_is_no_market_cap(tmp_path, caps):
    with pytest.raises(InputError, match="looks like a log, rank or score of size"):
        build([with_caps(tmp_path, caps)])


@pytest.mark.parametrize("caps", [CAPS, CAPS / 1e6, np.round(CAPS + 1)])
def test_market_caps_in_any_unit_pass(tmp_path, caps):
    assert build([with_caps(tmp_path, caps)], features=UNCHECKED).panel["market_cap"].max() == pytest.approx(caps.max())


def test_a_datashare_with_the_log_of_size_keeps_it_as_a_feature_only(tmp_path):
    entry = table(tmp_path, "a.csv", ("permno", "DATE"), RET=some_return, mve=lambda s, m: math.log(1e5 * s))
    built = build([entry], features=UNCHECKED)
    assert built.panel["mvel1"].n_unique() == 12
    assert built.panel["market_cap"].count() == 0


def test_codes_dates_and_text_are_not_features(tmp_path):
    codes = {"sic2": 28, "sic": 2834, "exchg": 11, "rdq": 20200215, "atq_dc": 3, "rating": "BB+", "paid": "2020-02-01"}
    built = build([table(tmp_path, "a.csv", ret=some_return, atq=5.5, **codes) | OWN], features=UNCHECKED)
    assert built.features["feature"].to_list() == ["atq"]
    assert any("atq_dc, exchg, paid, rating, rdq, sic." in note for note in built.notes)


@pytest.mark.parametrize("cells", [lambda s, m: f"{s} bps", lambda s, m: "soon" if m < MONTHS[3] else str(s)])
def test_a_column_with_numbers_in_it_is_never_passed_over(tmp_path, cells):
    with pytest.raises(InputError, match="column spread"):
        build([table(tmp_path, "a.csv", stocks=range(800), ret=some_return, value=1, spread=cells) | OWN])


def test_a_delisting_return_beside_the_return_is_compounded(tmp_path):
    columns = {"gain": 0.1, "value": 1, "dlret": lambda s, m: -0.3 if (s, m) == (1, MONTHS[3]) else None}
    entry = table(tmp_path, "a.csv", **columns) | OWN
    with pytest.raises(InputError, match='delisting_return = "dlret"'):
        build([entry | {"columns": {"ret": "gain"}}])
    built = build([entry | {"columns": {"ret": "gain", "delisting_return": "dlret"}}], features=UNCHECKED)
    assert built.panel.filter(stock="1")["excess_return"].to_list() == pytest.approx([0.1, 0.1, 0.1, -0.23])
    assert built.features["feature"].to_list() == ["value"]


@pytest.mark.parametrize(("known_at", "first"), [("month_start", 0), ("month_end", 1)])
def test_crsp_with_the_users_features_keeps_crsps_codes_and_timing(tmp_path, known_at, first):
    def last(value):
        return lambda s, m: value if (s, m) == (1, MONTHS[3]) else None

    columns = {"RET": lambda s, m: "C" if s == 2 else "0.1", "DLRET": last("S"), "DLSTCD": last(552), "EXCHCD": 3}
    columns |= {"PRC": lambda s, m: -m.month, "SHROUT": 100, "accruals": lambda s, m: s}
    entry = table(tmp_path, "a.csv", ("PERMNO", "date"), **columns) | OWN | {"known_at": known_at}
    built = build([entry], features=UNCHECKED)
    assert built.features["feature"].to_list() == ["accruals"]
    rows = built.panel.filter(stock="1")
    assert rows["excess_return"].to_list() == pytest.approx([0.1, 0.1, 0.1, 1.1 * 0.45 - 1][first:])
    assert rows["market_cap"].to_list() == [None, 100, 200, 300][first:]
    assert built.accounting.filter(input="a.csv")["rows"].sum() == 48


def test_of_two_returns_the_user_chooses_and_the_other_is_no_feature(tmp_path):
    entry = table(tmp_path, "a.csv", ret=0.1, ret_adj=-0.3, ret_excess=-0.31, value=1) | OWN
    with pytest.raises(InputError, match=r'columns = \{ ret = "ret_adj" \}'):
        build([entry])
    built = build([entry | {"columns": {"ret": "ret_adj"}}], features=UNCHECKED)
    assert (built.panel["excess_return"][0], built.features["feature"].to_list()) == (-0.3, ["value"])


def test_a_vendors_column_under_another_name(tmp_path):
    entry = table(tmp_path, "a.csv", ("firm", "DATE"), RET=some_return, size=lambda s, m: 100 * s, bm=1)
    built = build([entry | {"columns": {"permno": "firm", "mvel1": "size"}}], features=UNCHECKED)
    assert built.panel.select("month", "market_cap").row(0) == (MONTHS[0], 100)


@pytest.mark.parametrize("kind", ["total", "excess"])
def test_months_past_goyals_end_are_scored_where_a_rate_or_none_is_needed(tmp_path, kind):
    goyal = write(tmp_path, "goyal.csv", goyal_rows(month_ends(date(2015, 1, 1), 12)))
    months = month_ends(date(2015, 12, 1), 50)
    french = write(tmp_path, "ff.csv", [{"date": m, "Mkt-RF": 2.5, "RF": 0.2} for m in months[:-2]])
    entry = table(tmp_path, "a.csv", months=months, ret=0.05, value=1) | OWN | {"return_kind": kind}
    built = build([entry, goyal, french], features=UNCHECKED)
    returns = built.panel.filter(stock="1")["excess_return"].to_list()
    assert returns[2:] == (pytest.approx([0.048] * 46 + [None] * 2) if kind == "total" else [0.05] * 48)
    assert built.macro["tbl"].to_list()[1:] == pytest.approx([0.021] * 49)
