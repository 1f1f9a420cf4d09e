"""The demo: a small simulated market, and a quick study of it."""

from pathlib import Path

from filelock import FileLock

from premia.folder.workspace import SETTINGS_FILE, Workspace
from premia.study import Study
from premia_schemas.errors import SettingsError
from premia_simulate import simulate_market
from premia_study.progress import watch


def demo_study(folder: Path) -> Study:
    """Sets the demo up in `folder`, unless it is there already."""
    folder = folder.expanduser()
    market, settings = folder / "market", folder / SETTINGS_FILE
    if settings.exists() and not market.is_dir():
        raise SettingsError(f"{folder} holds another study. Choose a new folder for the demo.")
    # Several of Dagster's processes may load the definitions at once.
    with FileLock(Workspace(folder).private_folder / "demo.lock"):
        if settings.exists():
            return Study(folder)
        with watch() as observer:
            observer.note("Simulating a market")
            simulate_market(market)
        files = [market / name for name in ("datashare.csv", "crsp.csv", "goyal.csv")]
        return Study.init(folder, files, preset="quick")
