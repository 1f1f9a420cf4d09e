"""Follows the manual on the tiny market, and checks that it names what exists."""

import re
import runpy
import shlex
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.main import get_command

from premia import Study
from premia.actions.reading import TABLES
from premia.cli import app
from premia_schemas.presets import PRESETS
from premia_schemas.section import Section
from premia_schemas.settings import Settings, SplitSettings
from tests.markets import FILES, UNEXPLAINED

ROOT = Path(__file__).parents[2]
PAGES = {page: page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
OPTIONS = {
    name: {option for parameter in command.params for option in parameter.opts if option.startswith("--")}
    for name, command in get_command(app).commands.items()
}
CHEAP_MODELS = {"default": ("mean", "pls"), "quick": ("mean", "pls"), "gkx": ("mean", "pls", "pcr")}
TWO_TEST_YEARS = SplitSettings(first_test_year=2015, validation_years=2)


def page(name):
    return PAGES[ROOT / name]


@pytest.fixture
def follow(market, tmp_path, monkeypatch, cli):
    """Does what the code blocks under a heading say, beside the market's files. Gives what each command printed."""
    for name in FILES:
        shutil.copy(market / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("premia.demo.simulate_market", lambda folder: shutil.copytree(market, folder))
    monkeypatch.setattr("premia.actions.creating.default_split", lambda *_: TWO_TEST_YEARS)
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

    def run(name, heading):
        section, printed = page(name).split(f"\n## {heading}")[1].split("\n## ")[0], []
        for before, language, code in re.findall(r"([^\n]*)\n\n```(\w+)\n(.*?)```", section, re.DOTALL):
            if language == "sh":
                printed += filter(None, map(run_line, code.splitlines()))
            elif language == "python":
                run_python(code)
            elif language == "toml":
                edit_settings(Path(re.search(r"`(\S+\.toml)`", before)[1]), code)
        return printed

    return run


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


def test_the_readmes_study_runs(follow):
    _, run, audit, forecast = follow("README.md", "Your own study")
    assert ("report.html" in run, "The audit passed" in audit, "December 2016" in forecast) == (True, True, True)


def test_the_tutorial_with_no_data(follow):
    _, explained, audit, r2, ranking, status, _ = follow("docs/tutorial.md", "With no data")
    assert ("June 2016" in explained, "The audit passed" in audit, "\npls,monthly,all," in r2) == (True, True, True)
    assert "December 2016" in ranking
    assert re.findall(r"(\w+) +(?:[\d-]+ +)?(?:stale|missing)", status) == ["portfolios"]
    assert "100 basis points" in Path("premia-demo/report.html").read_text(encoding="utf-8")


def test_the_tutorial_with_the_papers_files(follow):
    rows = pl.read_csv("datashare.csv", columns=["permno", "DATE"])
    rows.with_columns(tone=np.random.default_rng(0).normal(size=len(rows))).write_csv("tone.csv")
    *_, compared = follow("docs/tutorial.md", "With datashare, CRSP and Goyal")
    assert Path("paper/tables/diebold-mariano-statistics.tex").exists()
    assert "pcr" in compared
    assert ["tone" in Study(name).table("features")["feature"] for name in ("base", "with-signal")] == [False, True]


def test_the_tutorial_with_a_folder_of_prices(follow):
    months = pl.date_range(date(2009, 1, 1), date(2016, 11, 1), "1mo", eager=True).dt.month_end()
    walks = 50 * np.cumprod(1 + np.random.default_rng(0).normal(0.01, 0.08, (12, len(months))), axis=1)
    for folder, span in {"prices": slice(-1), "download": slice(-6, None)}.items():
        Path(folder).mkdir()
        for number, closes in enumerate(walks):
            pl.DataFrame({"Date": months, "Adj Close": closes})[span].write_csv(f"{folder}/T{number}.csv")
    _, first, _, second = follow("docs/tutorial.md", "With a folder of prices")
    assert ("November 2016" in first, "December 2016" in second) == (True, True)
    assert pl.read_excel("ranking.xlsx")["month"].to_list() == [date(2016, 12, 31)] * 12


@pytest.mark.usefixtures("follow")
def test_the_python_example_runs():
    names = run_python(re.search(r"```python\n(.*?)```", page("docs/python.md"), re.DOTALL)[1])
    assert set(names["r2"]["model"]) == {"mean", "pls"}
    assert names["ranking"]["rank"][0] == 1
    assert names["known"]["mvel1"].item() > 1


def test_the_simulations_examples_run(follow):
    follow("docs/simulation.md", "Making one")
    stocks = [pl.read_parquet(f"{name}/truth.parquet")["month"].unique_counts()[0] for name in ("market", "tiny")]
    assert stocks == [600, 60]


@pytest.mark.usefixtures("follow")
def test_the_reports_example_runs():
    names = run_python(re.search(r"```python\n(.*?)```", page("docs/report.md"), re.DOTALL)[1])
    assert "R² &lt; 1%" in names["html"]


def test_the_reference_pages_list_every_command_call_table_and_section():
    sections = [name for name, field in Settings.model_fields.items() if isinstance(field.default, Section)]
    wanted = {
        "commands": [f"`premia {name} " for name in OPTIONS],
        "python": [f".{name}" for name in vars(Study) if not name.startswith("_")],
        "tables": [f"`{name}`" for name in TABLES],
        "settings": [f"`[{name}]`" for name in sections],
    }
    assert [text for name, texts in wanted.items() for text in texts if text not in page(f"docs/{name}.md")] == []


def test_every_command_and_option_in_the_manual_exists():
    for path, text in PAGES.items():
        code = "\n".join(re.findall(r"```.*?```|`[^`\n]+`", text, re.DOTALL))
        for command, rest in re.findall(r"(?:^|`)premia ([a-z][a-z-]*)([^`\n]*)", code, re.MULTILINE):
            assert command in OPTIONS, path.name
            assert set(re.findall(r"--[a-z-]+", rest)) <= OPTIONS[command] | {"--help"}, (path.name, command)


def test_every_link_leads_to_a_file_and_heading_and_the_readme_links_every_page():
    for path, text in PAGES.items():
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
            target = (path.parent / name).resolve() if name else path
            assert target.exists(), (path.name, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in anchors, (path.name, name, anchor)
    assert [path.name for path in ROOT.glob("docs/*.md") if f"(docs/{path.name})" not in page("README.md")] == []
