"""Follows each recipe for getting data, on files made from the tiny market."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from premia import Study
from tests.docs.pages import edit_settings, page
from tests.markets import FILES

RECIPES = {section.partition("\n")[0]: section for section in page("docs/data.md").split("\n## ")[1:]}
# For each study that a recipe starts, a feature that it must have.
FEATURES = {
    "papers": "mom1m", "jkp": "be_me", "signals": "mom1m", "momentum": "mom12m", "downloads": "mom12m",
    "accounts": "roa", "mine": "mvel1", "wide": "ep", "local": "indmom",
}  # fmt: skip


@pytest.fixture(scope="module")
def files(market, tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("files"), np.random.default_rng(0)
    for name in FILES:
        shutil.copy(market / name, folder)
    crsp = pl.read_csv(market / "crsp.csv", infer_schema=False)
    rows = crsp.select(
        permno=pl.col("PERMNO").cast(int),
        date=pl.col("date").str.replace_all("-", "").str.to_date("%Y%m%d").dt.month_end(),
        ret=pl.col("RET").cast(float, strict=False),
        me=pl.col("PRC").cast(float).abs() * pl.col("SHROUT").cast(float),
    )
    rows = rows.drop_nulls().filter(pl.col("ret") > -1).unique(["permno", "date"]).sort("permno", "date")
    rows = rows.with_columns(
        bm=random.normal(size=len(rows)), ep=random.normal(size=len(rows)), lead=pl.col("ret").shift(-1).over("permno")
    )
    screens = dict.fromkeys(("obs_main", "exch_main", "primary_sec", "common"), 1)
    country = pl.when(pl.col("permno") % 3 == 0).then(pl.lit("CAN")).otherwise(pl.lit("USA"))
    rows.select("me", id="permno", eom="date", excntry=country, be_me="bm", ret_exc_lead1m="lead", **screens).write_csv(
        folder / "jkp.csv"
    )
    signals = rows.select("permno", yyyymm=pl.col("date").dt.strftime("%Y%m"), BM="bm", MaxRet=-pl.col("ep").abs())
    signals.write_csv(folder / "signed_predictors_dl_wide.csv")
    rows.select("bm", ticker="permno", month="date", ret="lead", mktcap="me").write_parquet(folder / "panel.parquet")

    firm = pl.col("permno") + 500_000
    quarters = rows.filter(pl.col("date").dt.month() % 3 == 0)
    accounts = {"gvkey": firm, "datadate": "date", "rdq": pl.col("date").dt.offset_by("40d"), "consol": pl.lit("C")}
    quarters.select(**accounts, roa="ep").write_csv(folder / "fundq.csv")
    links = rows.group_by(LPERMNO="permno").agg(gvkey=firm.first(), LINKDT=pl.min("date"), LINKENDDT=pl.lit("E"))
    links.write_csv(folder / "ccm_links.csv")

    for name in ("features", "prices"):
        (folder / name).mkdir()
    for name in ("bm", "ep"):
        rows.pivot("permno", index="date", values=name).write_csv(folder / f"features/{name}.csv")
    for (stock,), history in rows.group_by("permno"):
        history.select("date", adj_close=50 * (1 + pl.col("ret")).cum_prod()).write_csv(folder / f"prices/T{stock}.csv")
    sector = (pl.col("permno") % 2).replace_strict({0: "Banks", 1: "Utilities"})
    rows.select(ticker=pl.format("T{}", "permno"), sector=sector).unique().write_csv(folder / "sectors.csv")
    months = rows.select(pl.col("date").unique().sort())
    months.with_columns(quality=random.normal(0, 3, len(months)), bills=0.5).write_csv(folder / "local_factors.csv")
    months.with_columns(inflation=random.normal(size=len(months))).write_csv(folder / "macro.csv")
    return folder


@pytest.mark.parametrize("heading", RECIPES)
def test_each_recipe_makes_a_study(heading, files, cli, monkeypatch):
    monkeypatch.chdir(files)
    commands = [shlex.split(line)[1:] for line in re.findall(r"^premia init .*", RECIPES[heading], re.MULTILINE)]
    assert commands
    for command in commands:
        status, _, errors = cli(*command, "--models", "pls")
        assert status == 0, errors
        for code in re.findall(r"```toml\n(.*?)```", RECIPES[heading], re.DOTALL):
            edit_settings(Path(command[1], "study.toml"), code)
        study = Study(command[1])
        study.build_features()
        panel = study.table("panel")
        assert panel[FEATURES[command[1]]].n_unique() > 2
        assert panel["excess_return"].count() > 0.9 * len(panel)
