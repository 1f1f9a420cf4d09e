"""Workbooks, LaTeX and figure files."""

import io
import shutil
import subprocess
import zipfile
from datetime import date
from xml.etree import ElementTree

import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from premia import OutOfDateWarning, PremiaError
from premia_report.export import write_delimited, write_table
from premia_report.paper.latex import escape
from tests.markets import set_setting

HOSTILE = ["<script>", "=1+1", "a_b%", "{=1+1}", "<r>&</r>", "http://a.b", r"\input{x}", "[1]", "*", "#$&~^", "--"]
needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="pdflatex or pdftotext is not on PATH"
)


def compiled(document):
    """The text of the PDF."""
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", document.name]
    done = subprocess.run(command, cwd=document.parent, capture_output=True, text=True, errors="replace", timeout=120)
    assert done.returncode == 0, done.stdout[-2000:]
    return subprocess.check_output(["pdftotext", "-layout", document.with_suffix(".pdf"), "-"], text=True)


def in_a_document(*tables):
    document = tables[0].with_name("document.tex")
    inputs = "".join(rf"\input{{{table.name}}}\clearpage" for table in tables)
    document.write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{inputs}\end{{document}}"
    )
    return document


def test_a_workbook_keeps_every_type_and_its_text_stays_text(tmp_path):
    values = {"number": 0.1234567890123, "day": date(1987, 5, 31), "flag": True}
    table = pl.DataFrame({"=1+1": HOSTILE, "<r>&</r>": [*HOSTILE[1:], None], **values})
    write_table(table, tmp_path / "t.xlsx", "a/b", simulated=True)
    assert_frame_equal(pl.read_excel(tmp_path / "t.xlsx", sheet_name="a b (simulated)"), table, check_exact=True)
    with zipfile.ZipFile(tmp_path / "t.xlsx") as archive:
        tags = {
            cell.tag.split("}")[1] for cell in ElementTree.fromstring(archive.read("xl/worksheets/sheet1.xml")).iter()
        }
    assert tags.isdisjoint({"f", "hyperlink"})


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(["=1+1"])])
def test_text_of_any_type_stays_text_in_a_csv_file(kind):
    write_delimited(pl.DataFrame({"a": pl.Series(["=1+1"], dtype=kind)}), text := io.BytesIO())
    assert text.getvalue() == b"a\n'=1+1\n"


@needs_latex
def test_latex_prints_text_as_it_was_written(tmp_path):
    table = pl.DataFrame({"<script>=1+1": [*HOSTILE, "中"], "n": -1234.5})
    write_table(table, tmp_path / "text.tex", "100% <mine>")
    every_character = "".join(map(chr, [*range(0x250), *range(0x370, 0x400), *range(0x2010, 0x2030)]))
    pieces = [every_character[start : start + 8] for start in range(0, len(every_character), 8)]
    write_table(pl.DataFrame({"text": pieces}), tmp_path / "characters.tex")
    text = compiled(in_a_document(tmp_path / "text.tex", tmp_path / "characters.tex"))
    # The default font draws an underscore as a rule, and these two as accents, so they come back changed.
    text = text.replace("a b%", "a_b%").replace("˜", "~").replace("ˆ", "^")
    assert [cell for cell in (*HOSTILE, "100% <mine>", "[U+4E2D]", "−1,234", "continued") if cell not in text] == []


@given(st.text())
@example("\\}{%\n")
def test_escaped_text_never_opens_a_group_or_a_comment(text):
    bare = escape(text).replace(r"\{", "").replace(r"\}", "").replace(r"\%", "")
    assert (bare.count("{"), bare.count("$") % 2, "%" in bare, "\n" in bare) == (bare.count("}"), 0, False, False)


@needs_latex
def test_a_studys_tables_compile_and_show_its_figures(finished, tmp_path):
    names = ("r2", "r2_by_year", "r2_by_decade", "dm", "fits", "features", "macro")
    for name in names:
        finished.export(name, tmp_path / f"{name}.tex")
    text = compiled(in_a_document(*(tmp_path / f"{name}.tex" for name in names)))
    shown = next(line.split()[2:] for line in text.splitlines() if line.split()[:2] == ["pls", "monthly"])
    r2 = finished.table("r2").filter(model="pls")["r2"].to_list()
    assert [float(cell.replace("−", "-")) for cell in shown] == pytest.approx(r2, abs=0.005)
    assert "(simulated data)" in text


@needs_latex
def test_the_whole_report_compiles_with_its_figures(finished, cli, tmp_path):
    assert cli("export", finished.folder, "report", "--out", tmp_path)[0] == 0
    text = compiled(tmp_path / "tables-and-figures.tex")
    figures, page = list(tmp_path.glob("figures/*.pdf")), finished.report_path.read_text(encoding="utf-8")
    assert len(figures) == page.count('<div class="panels">') == text.count("Simulated data\n")
    assert len(list(tmp_path.glob("tables/*.tex"))) == page.count("<table aria-label")


def test_out_of_date_figures_are_exported_as_svg_with_a_warning(study, tmp_path):
    set_setting(study, "seed = 0", "seed = 1")
    with pytest.warns(OutOfDateWarning):
        study.export_report(tmp_path / "paper", "svg", progress=False)
    drawing = ElementTree.parse(tmp_path / "paper/figures/out-of-sample-r2-of-monthly-returns.svg").getroot()
    assert {"All stocks", "Largest", "Smallest", "pls"} <= set(drawing.itertext())


@pytest.mark.parametrize(
    ("shape", "name"),
    [((1_048_576, 1), "t.xlsx"), ((1_000_000, 11), "t.xlsx"), ((1_001, 1), "t.tex"), ((1, 41), "t.tex")],
)
def test_a_table_past_a_formats_limit_is_refused(tmp_path, shape, name):
    table = pl.select(pl.repeat(0, shape[0]).alias(str(place)) for place in range(shape[1]))
    with pytest.raises(PremiaError, match=r"the limit for .* Use \.csv or \.parquet"):
        write_table(table, tmp_path / name)
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize("name", ["panel", "forecasts"])
def test_a_large_table_is_refused_before_it_is_read(finished, tmp_path, monkeypatch, name):
    monkeypatch.delattr("premia_study.panel.Panel.rows")
    with pytest.raises(PremiaError, match=r"the limit for \.tex is 1,000"):
        finished.export(name, tmp_path / "t.tex")


@pytest.mark.parametrize("rows", [0, 50_000, 120_001])
def test_a_csv_file_written_in_blocks_is_the_whole_table(tmp_path, rows):
    table = pl.DataFrame({"a": pl.int_range(rows, eager=True)})
    write_table(table, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == table.write_csv()
