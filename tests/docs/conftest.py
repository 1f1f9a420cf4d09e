import re
import shlex
import shutil
from pathlib import Path

import pytest

from premia_schemas.fitting_settings import SplitSettings
from premia_schemas.presets import PRESETS
from tests.docs.pages import edit_settings, page, run_python
from tests.markets import FILES, UNEXPLAINED

CHEAP_MODELS = {"default": ("mean", "pls"), "quick": ("mean", "pls"), "gkx": ("mean", "pls", "pcr")}
TWO_TEST_YEARS = SplitSettings(first_test_year=2015, validation_years=2)


@pytest.fixture
def follow(market, tmp_path, monkeypatch, cli):
    """Does what a page's or a heading's code blocks say, beside the market's files. Gives each command's output."""
    for name in FILES:
        shutil.copy(market / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("premia.demo.simulate_market", lambda folder: shutil.copytree(market, folder))
    monkeypatch.setattr("premia_study.settings.default_split", lambda *_: TWO_TEST_YEARS)
    for name, models in CHEAP_MODELS.items():
        monkeypatch.setitem(PRESETS, name, PRESETS[name] | UNEXPLAINED | {"models": models, "model": {}})

    def run_line(line):
        match shlex.split(line, comments=True):
            case ["cp", "-r", source, target]:
                shutil.copytree(source, target)
            case ["cp", source, target]:
                shutil.copy(source, target)
            case ["premia", "ui", _]:
                pass  # It serves until stopped; tests/operation starts it.
            case ["premia", *arguments]:
                status, output, errors = cli(*arguments)
                assert status == 0, f"{line}: {errors}"
                return output
            case _:
                pytest.fail(f"Cannot run {line}")

    def run(name, heading=None):
        section, printed = page(name).split(f"\n## {heading}")[1].split("\n## ")[0] if heading else page(name), []
        for before, language, code in re.findall(r"([^\n]*)\n\n```(\w+)\n(.*?)```", section, re.DOTALL):
            if language == "sh":
                printed += filter(None, map(run_line, code.splitlines()))
            elif language == "python":
                run_python(code)
            elif language == "toml":
                edit_settings(Path(re.search(r"`(\S+\.toml)`", before)[1]), code)
        return printed

    return run
