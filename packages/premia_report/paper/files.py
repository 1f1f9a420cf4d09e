"""Every table and figure of the report as a file of its own, and a document that gathers them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Literal

from premia_report.blocks import Answer, Block, Figure, Sentences, Table, Verdict
from premia_report.paper.figures import figure_pdf, figure_svg
from premia_report.paper.latex import escape, latex_document, latex_figure, latex_table, slug
from premia_report.study.content import ReportContent
from premia_report.study.page import SECTIONS

DOCUMENT = "tables-and-figures.tex"
# LaTeX holds back only so many floats.
_FLOATS_A_BATCH = 12


def paper_files(study: ReportContent, figures: Literal["pdf", "svg"]) -> dict[str, bytes]:
    return section_files(
        study.name, {name: blocks(study) for name, blocks in SECTIONS.items()}, study.simulated, figures
    )


def section_files(
    title: str, page: Mapping[str, Iterable[Block]], simulated: bool, figures: Literal["pdf", "svg"] | None
) -> dict[str, bytes]:
    """By relative path, the document last. It includes the figures only as PDF, since LaTeX cannot read SVG."""
    files: dict[str, bytes] = {}
    sections: dict[str, list[str]] = {}
    taken: Counter[str] = Counter()
    for section, blocks in page.items():
        parts = []
        for block in _with_warnings_in_captions(blocks):
            if isinstance(block, Verdict):
                parts.append(escape(f"{block.text} {block.grounds}") + "\n")
            if isinstance(block, Sentences | Answer):
                parts += [escape(sentence) + "\n" for sentence in block.sentences]
            if not isinstance(block, Table | Figure) or (isinstance(block, Figure) and not figures):
                continue
            name = f"{'tables' if isinstance(block, Table) else 'figures'}/{slug(block.title)}"
            taken[name] += 1
            if taken[name] > 1:
                name += f"--{taken[name]}"
            label = name.partition("/")[2]
            if isinstance(block, Table):
                files[f"{name}.tex"] = latex_table(block, label, simulated).encode()
                parts.append(rf"\input{{{name}}}")
            elif figures == "pdf":
                files[f"{name}.pdf"] = figure_pdf(block, simulated)
                parts.append(latex_figure(block, f"{name}.pdf", label, simulated))
            else:
                files[f"{name}.svg"] = figure_svg(block, simulated).encode()
            if taken.total() % _FLOATS_A_BATCH == 0:
                parts.append(r"\clearpage")
        if parts:
            sections[section] = parts
    title = f"{title} (simulated data)" if simulated else title
    return files | {DOCUMENT: latex_document(title, sections).encode()}


def _with_warnings_in_captions(blocks: Iterable[Block]) -> Iterator[Block]:
    """A warning is about the table or figure after it, and must stay with that wherever it is pasted."""
    warning: list[str] = []
    for block in blocks:
        if isinstance(block, Sentences) and block.tone == "warning":
            warning += block.sentences
        elif isinstance(block, Table | Figure):
            yield replace(block, caption=" ".join([block.caption, *warning]).strip())
            warning = []
        else:
            yield block
    yield Sentences("warning", warning)
