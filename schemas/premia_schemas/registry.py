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
