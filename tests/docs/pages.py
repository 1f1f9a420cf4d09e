"""The manual's pages, and running what they say."""

import re
import runpy
from pathlib import Path

from tests.markets import make_frame

ROOT = Path(__file__).parents[2]
PAGES = {page: page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def page(name):
    return PAGES[ROOT / name]


def edit_settings(path, code):
    """An input's entry is added at the end. Any other line replaces that of the same key."""
    text = path.read_text(encoding="utf-8")
    if code.startswith("[[inputs]]"):
        text += f"\n{code}"
    else:
        for line in re.findall(r"^\w.*\n", code, re.MULTILINE):
            text, replaced = re.subn(rf"^(# )?{line.split()[0]} =.*\n", line, text, flags=re.MULTILINE)
            assert replaced == 1
    path.write_text(text, encoding="utf-8")


def run_python(code):
    Path("example.py").write_text(code, encoding="utf-8")
    return runpy.run_path("example.py")


def write_frame(**shape):
    """The `panel.parquet` that the examples read."""
    columns = {"firm": "permno", "period": "date", "gain": "ret", "worth": "me"}
    make_frame(**shape).rename(columns=columns).to_parquet("panel.parquet")
