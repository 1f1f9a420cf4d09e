"""Follows the README and the tutorial on the tiny market."""

import re
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from premia import Study


def test_the_readmes_study_runs(follow):
    _, run, audit, forecast = follow("README.md", "Your own study")
    assert ("report.html" in run, "The audit passed" in audit, "December 2016" in forecast) == (True, True, True)


def test_the_tutorial_with_no_data(follow):
    _, explained, audit, r2, ranking, status, _ = follow("docs/tutorial.md", "With no data")
    assert ("June 2016" in explained, "The audit passed" in audit, "\npls,monthly,all," in r2) == (True, True, True)
    assert "December 2016" in ranking
    assert re.findall(r"(\w+) +(?:[\d-]+ +)?(?:stale|missing)", status) == ["portfolios", "strategies"]
    assert "100 basis points" in Path("premia-demo/report.html").read_text(encoding="utf-8")


def test_the_tutorial_with_the_papers_files(follow):
    rows = pl.read_csv("datashare.csv", columns=["permno", "DATE"])
    rows.with_columns(tone=np.random.default_rng(0).normal(size=len(rows))).write_csv("tone.csv")
    *_, compared = follow("docs/tutorial.md", "With datashare, CRSP and Goyal")
    assert Path("paper/tables/diebold-mariano-statistics.tex").exists()
    assert "pcr" in compared
    assert ["tone" in Study(name).table("features")["feature"] for name in ("base", "with-signal")] == [False, True]


def test_the_tutorial_with_a_folder_of_prices(follow):
    months = pl.date_range(date(2009, 1, 1), date(2016, 11, 1), "1mo", eager=True).dt.month_end()
    walks = 50 * np.cumprod(1 + np.random.default_rng(0).normal(0.01, 0.08, (12, len(months))), axis=1)
    for folder, span in {"prices": slice(-1), "download": slice(-6, None)}.items():
        Path(folder).mkdir()
        for number, closes in enumerate(walks):
            pl.DataFrame({"Date": months, "Adj Close": closes})[span].write_csv(f"{folder}/T{number}.csv")
    _, first, _, second = follow("docs/tutorial.md", "With a folder of prices")
    assert ("November 2016" in first, "December 2016" in second) == (True, True)
    assert pl.read_excel("ranking.xlsx")["month"].to_list() == [date(2016, 12, 31)] * 12
