import re
import runpy
import shutil
from pathlib import Path

from premia.cli import app
from premia.tables import TABLES
from tests.markets import FILES

DOCS = Path(__file__).parents[2] / "docs"
COMMANDS = (DOCS / "commands.md").read_text(encoding="utf-8")


def test_the_python_example_runs(market, tmp_path, monkeypatch):
    for name in FILES:
        shutil.copy(market / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "example.py").write_text(re.search(r"```python\n(.*?)```", COMMANDS, re.DOTALL)[1])
    names = runpy.run_path("example.py")
    assert set(names["r2"]["model"]) == {"mean", "pls"}
    assert names["known"]["mvel1"].item() > 1


def test_every_command_and_table_is_documented():
    text = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("*.md"))
    names = [f"`premia {command.callback.__name__.replace('_', '-')} " for command in app.registered_commands]
    assert [name for name in (*names, *(f"`{table}`" for table in TABLES)) if name not in text] == []
