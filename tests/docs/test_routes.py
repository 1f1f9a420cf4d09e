"""Follows the README and the guides on the tiny market."""

import re
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from premia import Study
from premia_schemas.presets import PRESETS
from tests.docs.pages import page, write_frame
from tests.markets import month_of, rewrite


def test_the_readmes_notebook_runs(follow):
    write_frame(months=84)
    follow("README.md", "In a notebook")
    assert "optimal" in Path("report.html").read_text(encoding="utf-8")


def test_the_readmes_study_runs(follow):
    _, run, audit, forecast = follow("README.md", "From files")
    assert ("report.html" in run, "The audit passed" in audit, "December 2016" in forecast) == (True, True, True)


def test_the_tutorial_with_no_data(follow):
    _, explained, audit, r2, ranking, status, _ = follow("docs/tutorial.md", "With no data")
    assert ("June 2016" in explained, "The audit passed" in audit, "\npls,monthly,all," in r2) == (True, True, True)
    assert "December 2016" in ranking
    assert re.findall(r"(\w+) +(?:[\d-]+ +)?(?:stale|missing)", status) == ["portfolios", "strategies"]
    assert "100 basis points" in Path("premia-demo/report.html").read_text(encoding="utf-8")


def test_the_papers_study_and_a_signal_added_to_it(follow):
    follow("docs/tutorial.md", "With datashare, CRSP and Goyal")
    names = re.findall(r"^\| [^|]+ \| `([\w-]+)` \| `\w+` \|$", page("docs/export.md"), re.MULTILINE)
    # Alphas need factors, which the market lacks.
    patterns = [name.replace("MODEL", "*") for name in names if "alphas" not in name]
    assert len(patterns) == 4 and all(any(Path("paper/tables").glob(f"{name}.tex")) for name in patterns)

    rows = pl.read_csv("datashare.csv", columns=["permno", "DATE"])
    rows.with_columns(tone=np.random.default_rng(0).normal(size=len(rows))).write_csv("tone.csv")
    write_frame()
    (verdict,) = follow("docs/signals.md")
    assert verdict.startswith("Verdict")
    assert Path("with-signal/signals/tone/signal.html").exists() and Path("value/signal.html").exists()
    assert "tone" not in Study("base").table("features")["feature"]


def test_from_crsp_alone_to_next_months_trades(follow, monkeypatch):
    # On so few stocks PLS chooses the constant, which trades nothing.
    monkeypatch.setitem(PRESETS, "default", PRESETS["default"] | {"models": ("mean", "ols")})
    Path("download").mkdir()
    shutil.copy("crsp.csv", "download")
    rewrite(Path("download/crsp.csv"), lambda rows: rows.filter(month_of(rows) == 201612))
    rewrite(Path("crsp.csv"), lambda rows: rows.filter(month_of(rows) < 201612))
    _, ranking, _, _, rebalanced, next_ranking = follow("docs/forecast.md")
    assert ("December 2016" in ranking, "long_only" in rebalanced, "January 2017" in next_ranking) == (True, True, True)
    trades = pl.read_csv("trades.csv")
    assert {"stock", "held", "weight", "trade", "expected_return", "cost"} <= set(trades.columns)
    assert trades["weight"].sum() == pytest.approx(0, abs=1e-6) and trades["weight"].max() > 0


def test_a_folder_of_prices_in_place_of_crsp(follow, cli):
    months = pl.date_range(date(2009, 1, 1), date(2016, 11, 1), "1mo", eager=True).dt.month_end()
    walks = 50 * np.cumprod(1 + np.random.default_rng(0).normal(0.01, 0.08, (12, len(months))), axis=1)
    for folder, span in {"prices": slice(-1), "download": slice(-6, None)}.items():
        Path(folder).mkdir()
        for number, closes in enumerate(walks):
            pl.DataFrame({"Date": months, "Adj Close": closes})[span].write_csv(f"{folder}/T{number}.csv")
    cli("init", "live", "prices")
    assert Study("live").forecast(progress=False).month == date(2016, 11, 30)
    follow("docs/forecast.md", "Each month")
    assert pl.read_excel("ranking.xlsx")["month"].to_list() == [date(2016, 12, 31)] * 12
