"""The names that columns commonly go by."""

import re

# Spelled as `bare_name` leaves them, most specific first.
USUAL_NAMES: dict[str, tuple[str, ...]] = {
    "stock": ("permno", "lpermno", "stock", "ticker", "symbol", "id", "tic", "gvkey", "isin", "cusip"),
    "date": (
        "eom",
        "date",
        "mthcaldt",
        "yyyymm",
        "ym",
        "yearmonth",
        "mdate",
        "month",
        "datadate",
        "datetime",
        "timestamp",
    ),
    "ret": ("ret", "return", "returns", "excessreturn", "retexc", "exret"),
    "market_cap": ("marketcap", "mktcap"),
    "price": ("price", "prc"),
    "industry": ("sic2", "sic", "siccd", "siccode", "industry"),
    "exchange": ("exchange", "exchcd", "primaryexch"),
    "common_stock": ("commonstock",),
    "close": ("close", "closeprice", "closelast", "price"),
    "adjusted_close": ("adjustedclose", "adjclose", "closeadj", "adjusted", "adjprice"),
    "high": ("high",),
    "low": ("low",),
    "volume": ("volume", "vol"),
    "shares": ("shares", "sharesoutstanding"),
}
IDENTIFIERS = {
    *USUAL_NAMES["stock"], *USUAL_NAMES["date"], "permco", "lpermco", "cik", "ncusip", "comnam", "conm", "name",
    "year", "fyear", "fyearq", "fqtr", "fyr", "quarter", "index",
}  # fmt: skip
SIMULATED = "simulated"


def plain_name(name: str) -> str:
    return name.strip().lower()


def bare_name(name: str) -> str:
    """`Adj. Close`, `adj_close` and `<ADJCLOSE>` all become `adjclose`."""
    return re.sub(r"[\W_]", "", name.lower())


def is_unnamed(name: str) -> bool:
    """Also true of the names that pandas and R invent for a row index."""
    return re.fullmatch(r"|unnamed: \d+|__index_level_\d+__|\.\.\.\d+", plain_name(name)) is not None
