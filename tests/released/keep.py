"""Stores a small study of simulated data, for every later version to open: `python -m tests.released.keep`.

Run it for each release. Never make a released one again.
"""

import tarfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.linear_model import Ridge

from premia import PremiaError
from premia_schemas.result_tables import TABLES
from premia_simulate import MarketShape
from tests.markets import make_market, make_study

SHAPE = MarketShape(years=5, stocks=40, characteristics=("mom1m", "mom12m", "mvel1", "agr", "ep"))
# One of each kind of stored file and rule.
MODELS = ("pls", "glm", "rf", "xgb", "nn1", "screened", "blend", "stack", "vote", "distil")


def keep(scratch):
    folder = scratch / "study"
    study = make_study(
        folder,
        make_market(scratch / "market", SHAPE),
        models=MODELS,
        first_test_year=2016,
        validation_years=1,
        explain={"shap_rows": 50},
        clusters={},
        fitting={"refit": True, "industry_dummies": True},
    )
    study.run()
    study.add_forecasts("my_file", study.table("forecasts").filter(model="pls").select("stock", "month", "forecast"))
    study.add_model("my_ridge", Ridge(1000))
    study.run()
    study.clean()
    (folder / "expected").mkdir()
    for name in TABLES:
        with suppress(PremiaError):  # Such as alphas, which need factors.
            study.table(name).write_parquet(folder / "expected" / f"{name}.parquet", compression="uncompressed")
    with tarfile.open(Path(__file__).with_name(f"{version('premia')}.tar.xz"), "x:xz") as archive:
        archive.add(folder, "study", filter=_portable)


def _portable(member):
    """Without the caches, the page that any version can write again, and the owner's name."""
    if Path(member.name).name in (".premia", "report.html"):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        keep(Path(temporary))
