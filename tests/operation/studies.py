"""Ways to change a study's data and to see what has been fitted."""

import json
import shutil

from premia import Study
from tests.markets import FILES, month_of, rewrite

YEARS = [2013, 2014, 2015, 2016]


def copy_of(study, folder):
    return Study(shutil.copytree(study.folder, folder))


def stored_fits(study):
    """When each fit in the store was made, by its folder."""
    manifests = (study.folder / "store").glob("fit_*/*/*/manifest.json")
    return {path.parent: json.loads(path.read_text())["content"]["created_at"] for path in manifests}


def is_fresh(study):
    return set(study.status()["state"]) == {"fresh"}


def cut_off_after(study, month, names=FILES):
    for name in names:
        rewrite(study.folder / "inputs" / name, lambda rows: rows.filter(month_of(rows) <= month))


def add_months_after(study, market, month):
    for name in FILES:
        hidden = shutil.copy(market / name, study.folder / "inputs" / f".{name}")
        rewrite(hidden, lambda rows: rows.filter(month_of(rows) > month))
        hidden.rename(hidden.with_name(f"new_{name}"))


def add_model(study, name):
    path = study.folder / "study.toml"
    assert "\nmodels = [" in path.read_text()
    path.write_text(path.read_text().replace("\nmodels = [", f'\nmodels = ["{name}", ', 1))


def add_disagreeing_returns(study):
    """A second CRSP file that has other returns for one month."""
    path = shutil.copy(study.folder / "inputs" / "crsp.csv", study.folder / "inputs" / "again.csv")
    rewrite(path, lambda rows: rows.filter(month_of(rows) == 201403).with_columns(RET=0.123))
    return path
