"""Stores a small study of simulated data, for every later version to open: `python -m tests.released.keep`.

It also notes every setting's default. Run it for each release, and never make a released one again.
"""

import json
import tarfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.linear_model import Ridge

from premia import PremiaError
from premia_models.registry import ENSEMBLES, MODELS
from premia_schemas.input_settings import InputFile
from premia_schemas.result_tables import TABLES
from premia_schemas.settings import Settings
from premia_simulate import MarketShape
from tests.markets import SMALL_BUDGETS, make_market, make_study

SHAPE = MarketShape(years=5, stocks=40, characteristics=("mom1m", "mom12m", "mvel1", "agr", "ep"))
# One of each kind of stored file and rule.
KEPT_MODELS = (
    "pls", "glm", "rf", "gbrt", "xgb", "nn1", "ipca", "autoencoder", "random_features", "components", "screened", "mix",
    "blend", "stack", "vote", "distil",
)  # fmt: skip
BUDGETS = SMALL_BUDGETS | {
    "gbrt": {"trees": 10},
    "autoencoder": {"factors": [2], "widths": [4], "epochs": 3, "seeds": 1},
    "random_features": {"features": 20},
    "components": {"components": 3},
    "mix": {"trees": 4, "units": 8},
}
DEFAULTS = Path(__file__).with_name("defaults.json")


def defaults():
    sections = {name: type(field.default) for name, field in Settings.model_fields.items()}
    sections |= {"inputs": InputFile} | {f"model.{name}": kind.options for name, kind in (MODELS | ENSEMBLES).items()}
    return {
        f"{section}.{name}": json.loads(json.dumps(field.get_default(call_default_factory=True)))
        for section, kind in sections.items()
        for name, field in getattr(kind, "model_fields", {}).items()
        if not field.is_required()
    }


def keep(scratch):
    folder = scratch / "study"
    study = make_study(
        folder,
        make_market(scratch / "market", SHAPE),
        models=KEPT_MODELS,
        model=BUDGETS,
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
    study.sweep({"fitting.target": ["excess", "rank"]}, ["pls"])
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
    DEFAULTS.write_text(json.dumps(defaults(), indent=2) + "\n")
