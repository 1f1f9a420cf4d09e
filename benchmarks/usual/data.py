"""Reads and ranks with pandas, and builds the dense design."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from premia_schemas.registry import MACRO_VARIABLES, THESIS_CHARACTERISTICS

CHARACTERISTICS = list(THESIS_CHARACTERISTICS)


class Rows(NamedTuple):
    z: np.ndarray
    y: np.ndarray


def read_and_rank(market: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The ranked panel with excess returns, and the macro state. Months count from the year 0."""
    # pyarrow's parser, given only the wanted columns, is the fastest that pandas has.
    panel = pd.read_csv(
        market / "datashare.csv",
        engine="pyarrow",
        usecols=["permno", "DATE", *CHARACTERISTICS],
        dtype=dict.fromkeys(CHARACTERISTICS, "float32"),
    )
    panel["month"] = _month(panel.pop("DATE") // 100)
    by_month = panel.groupby("month")
    for name in CHARACTERISTICS:
        ranks = 2 * by_month[name].rank() / (by_month[name].transform("count") + 1) - 1
        panel[name] = ranks.fillna(0).astype("float32")
    macro = _macro(market)
    panel = panel.merge(_returns(market), on=["permno", "month"])
    panel["y"] = panel.pop("ret") - panel["month"].map(macro["rf"])
    return panel.dropna(subset="y"), macro


def dense_windows(panel: pd.DataFrame, macro: pd.DataFrame, test_year: int, validation_years: int) -> list[Rows]:
    """Training, validation and test rows."""
    year = panel["month"] // 12
    first = test_year - validation_years
    windows = [panel[year < first], panel[(year >= first) & (year < test_year)], panel[year == test_year]]
    seen = macro.loc[windows[0]["month"].unique(), list(MACRO_VARIABLES)]
    scaled = (2 * (macro[seen.columns] - seen.min()) / (seen.max() - seen.min()) - 1).clip(-1, 1)
    scaled.insert(0, "one", 1.0)
    rows = []
    for window in windows:
        state = scaled.loc[window["month"]].to_numpy("float32")
        z = np.einsum("nm,np->nmp", state, window[CHARACTERISTICS].to_numpy("float32"), order="C")
        rows.append(Rows(z.reshape(len(window), -1), window["y"].to_numpy("float32")))
    return rows


def _month(yyyymm: pd.Series) -> pd.Series:
    return yyyymm // 100 * 12 + yyyymm % 100 - 1


def _returns(market: Path) -> pd.DataFrame:
    columns = ["PERMNO", "date", "RET", "DLRET", "DLSTCD", "EXCHCD"]
    crsp = pd.read_csv(market / "crsp.csv", engine="pyarrow", usecols=columns, na_values=["", *"ABCPST"])
    crsp = crsp.drop_duplicates(["PERMNO", "date"])
    ret, delisting = (crsp[name].where(crsp[name] >= -1) for name in ("RET", "DLRET"))
    failed = crsp["DLSTCD"].eq(500) | crsp["DLSTCD"].between(520, 584)
    delisting = delisting.mask(failed & delisting.isna(), np.where(crsp["EXCHCD"].isin([3, 33]), -0.55, -0.30))
    total = ((1 + ret) * (1 + delisting) - 1).fillna(ret).fillna(delisting)
    return pd.DataFrame({"permno": crsp["PERMNO"], "month": _month(crsp["date"] // 100), "ret": total})


def _macro(market: Path) -> pd.DataFrame:
    goyal = pd.read_csv(market / "goyal.csv")
    goyal.index = _month(goyal["yyyymm"]) + 1
    return goyal.assign(
        dp=np.log(goyal["D12"] / goyal["Index"]),
        ep=np.log(goyal["E12"] / goyal["Index"]),
        bm=goyal["b/m"],
        tms=goyal["lty"] - goyal["tbl"],
        dfy=goyal["BAA"] - goyal["AAA"],
        rf=(1 + goyal["tbl"]) ** (1 / 12) - 1,
    )
