"""Runs the reference pages' examples."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from premia.folder.workspace import parse_toml
from premia_schemas.presets import PRESETS
from premia_study.settings import STAND_IN_SPLIT, resolve_settings
from tests.docs.pages import PAGES, ROOT, page, run_python, write_frame
from tests.markets import make_study


@pytest.mark.usefixtures("follow")
def test_the_python_examples_run(monkeypatch):
    monkeypatch.setitem(PRESETS, "default", PRESETS["default"] | {"explain": {"shap_rows": 50}})
    write_frame(months=84)
    names = run_python("\n".join(re.findall(r"```python\n(.*?)```", page("docs/python.md"), re.DOTALL)))
    assert all("lasso" in names[table]["model"] for table in ("r2", "portfolios", "shap_values"))
    assert "value" in names["slopes"] and len(names["explanation"]) == 50
    assert "mine" in names["accuracy"]["model"] and "mine" in names["traded"]["model"]
    assert set(names["stored_r2"]["model"]) == {"mean", "pls"}
    assert names["ranking"]["rank"][0] == 1
    assert names["known"]["mvel1"].item() > 1


def test_the_notebook_runs_and_finds_what_it_planted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = json.loads((ROOT / "docs/example.ipynb").read_text(encoding="utf-8"))["cells"]
    names = run_python("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"))
    assert names["portfolios"].filter(model="blend")["t"].item() > 2 and names["audit"].passed
    for model in ("pls", "tree"):
        assert set(names["shares"].filter(model=model).top_k(2, by="share")["name"]) == {"value", "momentum"}
    assert all("<table" in names[shown]._repr_html_() for shown in ("panel", "result", "audit"))


def test_the_simulations_examples_run(follow):
    follow("docs/simulation.md", "Making one")
    stocks = [pl.read_parquet(f"{name}/truth.parquet")["month"].unique_counts()[0] for name in ("market", "tiny")]
    assert stocks == [600, 60]


@pytest.mark.usefixtures("follow")
def test_the_reports_example_runs():
    names = run_python(re.search(r"```python\n(.*?)```", page("docs/report.md"), re.DOTALL)[1])
    assert "R² &lt; 1%" in names["html"]


def test_the_examples_that_use_a_study_run(follow, market):
    study = make_study(Path("study"), market, models=["pls", "xgb"], first_test_year=2015)
    study.run(progress=False)
    shown, *_ = follow("docs/export.md")
    assert (shown.startswith("model,"), Path("r2.tex").exists(), Path("paper/tables").is_dir()) == (True, True, True)
    follow("docs/portfolios.md")
    follow("docs/explanations.md")
    follow("docs/own-models.md")
    assert "net" in study.table("r2")["model"]
    follow("docs/strategies.md")
    assert study.status().filter(asset="strategies")["state"].item() == "stale"


def test_the_examples_of_sweeps_run(follow, market):
    make_study(Path("study"), market, first_test_year=2015).run(progress=False)
    shutil.copytree("study", "other")
    _, table, compared = follow("docs/sweeps.md")
    assert table.startswith("fitting.target,portfolios.cost_bps,model,") and "spread_t" in compared


def test_the_examples_that_use_any_table_run(follow):
    random = np.random.default_rng(0)
    firms = pl.DataFrame({"gvkey": np.arange(240) % 30, "fyear": 2000 + np.arange(240) // 30})
    firms = firms.with_columns(f_score=random.normal(size=240), m_score=random.normal(size=240))
    firms = firms.with_columns(restated=(pl.col("f_score") + random.normal(size=240) > 0).cast(int))
    firms.write_csv("firms.csv")
    firms.write_excel("scores.xlsx")
    assert ["AUC on held-out rows" in output for output in follow("docs/classify.md")] == [True] * 3
    assert pl.read_csv("results/auc.csv")["auc"].min() > 0.98
    firms.select("f_score", "m_score", cik="gvkey", sic=10 + pl.col("gvkey") % 2).write_csv("topics.csv")
    follow("docs/clusters.md")
    assert (len(pl.read_csv("topics-clusters.csv")), Path("wine.html").exists()) == (240, True)


def test_every_example_of_settings_is_valid():
    blocks = [code for text in PAGES.values() for code in re.findall(r"```toml\n(.*?)```", text, re.DOTALL)]
    sections = [code for code in blocks if "[" in code]
    assert len(sections) >= 4
    for code in sections:
        resolve_settings({"split": STAND_IN_SPLIT} | parse_toml(code))
