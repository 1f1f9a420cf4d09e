"""The manual's pages, and running what they say."""

import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {page: page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def page(name):
    return PAGES[ROOT / name]


def edit_settings(path, code):
    """A section is added at the end, and a bare line replaces that of the same key."""
    text = path.read_text(encoding="utf-8")
    if code.startswith("["):
        text += f"\n{code}"
    else:
        text, replaced = re.subn(rf"^{code.split()[0]} = .*\n", code, text, flags=re.MULTILINE)
        assert replaced == 1
    path.write_text(text, encoding="utf-8")


def run_python(code):
    Path("example.py").write_text(code, encoding="utf-8")
    return runpy.run_path("example.py")
