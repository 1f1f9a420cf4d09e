"""The ticker in a file's name, without what vendors, browsers and people add to it."""

import re

_WORDS = r"daily|monthly|weekly|adj|adjusted|prices?|stocks?|history|historical|data|quotes|ohlcv?"
_DATE = r"(19|20)\d\d([-_.]?(0\d|1[0-2])([-_.]?[0-3]\d)?)?"
_VERSIONS = rf"(to[-_ ])?{_DATE}|copy( \d+)?|(?-i:new|old)|1d|1mo|us_[dm]"
_ENDINGS = r"(\.(csv|txt|tsv|parquet|xlsx?|dta|sas7bdat|xpt|gz|zip))*"
_AFTER = re.compile(rf"(?<=.)([-_ ]+({_WORDS}|{_VERSIONS})| ?\(\d+\))*{_ENDINGS}$", re.I)
_BEFORE = re.compile(rf"^(({_WORDS}|{_DATE})[-_ ]+)+(?=.)", re.I)


def ticker_of_file(name: str) -> str:
    """`AAPL (1).csv`, `AAPL_2016-11.csv` and `daily_AAPL.csv` are all AAPL, or a new download would be a new stock."""
    return _BEFORE.sub("", _AFTER.sub("", name.rpartition("/")[2], count=1))


def without_market(ticker: str) -> str:
    """Stooq writes AAPL.US."""
    return ticker[:-3] if ticker[-3:].lower() == ".us" else ticker
