"""The names that columns commonly go by."""

import re

# Spelled as `bare_name` leaves them, most specific first.
USUAL_NAMES: dict[str, tuple[str, ...]] = {
    "stock": (
        "permno", "lpermno", "stock", "ticker", "symbol", "id", "tic", "gvkey", "isin", "cusip", "sedol", "stkcd",
        "tscode", "stockid", "stockcode", "secid", "securityid", "instrument", "ric", "股票代码", "证券代码",
    ),
    "date": (
        "eom", "date", "mthcaldt", "yyyymm", "ym", "yearmonth", "mdate", "month", "datadate", "datetime", "timestamp",
        "dates", "tradedate", "tradingdate", "trdmnt", "trddt", "dateff", "monthend", "yyyymmdd", "日期", "交易日期",
    ),
    "ret": ("ret", "return", "returns", "excessreturn", "retexc", "exret"),
    "market_cap": ("marketcap", "mktcap"),
    "price": ("price", "prc"),
    "industry": ("sic2", "sic", "siccd", "siccode", "industry"),
    "country": ("country", "excntry", "countrycode"),
    "exchange": ("exchange", "exchcd", "primaryexch"),
    "common_stock": ("commonstock",),
    "traded_value": ("tradedvalue",),
    "bid_ask_spread": ("bidaskspread",),
    "close": (
        "close", "closeprice", "closelast", "closingprice", "priceclose", "price", "pxlast", "lastprice", "last",
        "prccd", "收盘", "收盘价", "終値", "schlusskurs", "clôture", "cierre", "fechamento", "zamkniecie",
    ),
    "adjusted_close": (
        "adjustedclose", "adjclose", "closeadj", "adjusted", "adjprice", "closeadjusted", "adjustedprice",
        "priceadjusted", "priceadj", "adjcloseprice", "adjustedcloseprice", "adjustedclosingprice",
    ),
    "high": ("high", "pxhigh"),
    "low": ("low", "pxlow"),
    "volume": ("volume", "vol", "pxvolume"),
    "shares": ("shares", "sharesoutstanding"),
}  # fmt: skip
CLOSE_NAMES = frozenset((*USUAL_NAMES["close"], *USUAL_NAMES["adjusted_close"]))

INDUSTRY_NAMES = (
    "sich", "hsiccd", "sic3", "sic4", "industrycode", "industryname", "gics", "gind", "gicsindustry", "gsubind",
    "ggroup", "industrygroup", "ff49", "ff48", "ff30", "ff17", "ff12", "naics", "naicsh", "icb", "sector", "gsector",
    "gicssector", "sectorcode",
)  # fmt: skip
"""Names for a column of industries beyond the usual ones, the better first."""
YEAR_NAMES, MONTH_NAMES = ("year", "yr", "yyyy", "yy"), ("month", "mth", "mm")
"""For a date that is split over two columns."""
IDENTIFIERS = {
    *USUAL_NAMES["stock"], *USUAL_NAMES["date"], "permco", "lpermco", "cik", "ncusip", "comnam", "conm", "name",
    *YEAR_NAMES, *MONTH_NAMES, "fyear", "fyearq", "fiscalyear", "fqtr", "fyr", "quarter", "index",
    "simfinid",
}  # fmt: skip
SIMULATED = "simulated"

# Looser likenesses, which only a draft goes by.
AHEAD = "lead|next|fwd|forward|future|ahead|tp1"
MENTIONS_RETURN = re.compile(r"ret(?!ain|ail|ent|urno[nv])|^rend|gain|perf|^r\d|^[ry]$|^target(\d+m?)?$")
# Names that can only mean one month's return. ret_1m may as well be last month's, and a feature.
_QUALIFIER = "total|tot|monthly|month|stock|excess|exc|simple|adj|raw|pct|usd|local"
PLAIN_RETURN = re.compile(rf"({_QUALIFIER})*(ret|returns?|rendite)({_QUALIFIER})*|mretwd")
NEXT_RETURN = re.compile(rf"(?=.*({AHEAD}))({_QUALIFIER}|{AHEAD}|1m?)*(ret|returns?)({_QUALIFIER}|{AHEAD}|1m?)*")
LIKE_MARKET_CAP = re.compile(
    r"(company|cur|current|total)?(me|mv|mve|mcap|cap|size|mkvalt|msmvttl|(market|mkt)(cap\w*|val\w*|equity))"
    r"(usd|eur|local|mn?|bn)?"
)


def plain_name(name: str) -> str:
    return name.strip().lower()


def bare_name(name: str) -> str:
    """`Adj. Close`, `adj_close`, `<ADJCLOSE>` and `5. adj close` all become `adjclose`."""
    return re.sub(r"^\s*\d\d?[a-z]?\. +(?=[a-z])|[\W_]", "", name.lower())


def is_pattern(name: str) -> bool:
    """Polars takes such a name for a pattern that selects other columns."""
    return re.fullmatch(r"\*|\^.*\$", name) is not None


def is_unnamed(name: str) -> bool:
    """Also true of the names that pandas and R invent for a row index, and Datastream for a series that failed."""
    return re.fullmatch(r"|#error(\.\d+)?|unnamed: \d+|__index_level_\d+__|\.\.\.\d+", plain_name(name)) is not None
