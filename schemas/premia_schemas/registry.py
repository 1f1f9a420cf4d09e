"""What each known characteristic means. Groups and themes are model-labelled."""

import csv
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal, get_args


@dataclass(frozen=True)
class Characteristic:
    name: str
    frequency: str
    group: str
    theme: str
    meaning: str


_LINES = files(__package__).joinpath("characteristics.csv").read_text(encoding="utf-8").splitlines()

CHARACTERISTICS = {row["name"]: Characteristic(**row) for row in csv.DictReader(_LINES)}

THESIS_CHARACTERISTICS = (
    "agr", "cashpr", "chcsho", "chmom", "dolvol", "ep", "indmom", "lev", "maxret", "mom12m",
    "mom1m", "mom6m", "mvel1", "nincr", "operprof", "rd_mve", "retvol", "sp", "std_turn", "turn",
)  # fmt: skip

MacroVariable = Literal["dp", "ep", "bm", "ntis", "tbl", "tms", "dfy", "svar"]
MACRO_VARIABLES: tuple[MacroVariable, ...] = get_args(MacroVariable)

OWN_FEATURE_MEANING = "a column of your own"
UNATTRIBUTED_MEANING = "what ranking, voting or a file of forecasts adds"

# What `mix` works out from past returns. Features are named in lower case, so these collide with none.
PAST_THEME = "past returns"
PAST_SIGNALS = {
    "Residual 1m": "last month's return beyond what its characteristics explain, over its volatility",
    "Residual 3m": "its recent returns beyond what its characteristics explain, over its volatility",
    "Residual 12m": "its returns 2 to 12 months ago beyond what its characteristics explain, over its volatility",
    "Volatility 3m": "the size of its recent monthly returns",
    "Volatility 3y": "the size of its monthly returns over several years",
    "Same month": "its returns in the same month of earlier years",
    "Same month of quarter": "its returns 3, 6, 9… months ago, less those in other months",
    "Age": "its months in the panel",
    "Peers 1m": "last month's return of the stocks that it has moved with",
    "Industry 1m": "last month's return of the rest of its industry",
    "Industry 12m": "the rest of its industry's returns 2 to 12 months ago",
    "Trend": "the recent changes in its characteristics, each by what such a change has earned",
    "Factors 1m": "what its characteristics earned last month",
    "Factors 6m": "what its characteristics have earned lately",
    "Factors same month": "what its characteristics earned in the same month of earlier years",
    "Market 1m": "the median stock's return last month",
    "Market 12m": "the median stock's return over the last year",
    "Dispersion": "how far stocks' returns have lately differed, against their usual spread",
}
