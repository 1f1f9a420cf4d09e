"""The parts that a page is made of. They hold plain text; only the template writes HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import altair as alt

LONGEST_OPEN_TABLE = 40


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Sentences:
    """Statements set apart from the running text. With none, nothing is shown."""

    tone: Literal["findings", "caveats", "warning"]
    sentences: Sequence[str]


@dataclass(frozen=True)
class Listing:
    title: str
    text: str


@dataclass(frozen=True)
class Column:
    title: str
    cells: Sequence[str]
    kind: Literal["name", "text", "number", "code"] = "name"
    """Names and numbers stay on one line; text and code may wrap."""
    bold: Sequence[bool] = ()


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[Column]
    caption: str = ""
    half_width: bool = False
    for_reference: bool = False
    """It repeats a chart, or few will read it."""

    @property
    def height(self) -> int:
        return len(self.columns[0].cells)

    @property
    def folded(self) -> bool:
        return self.for_reference or self.height > LONGEST_OPEN_TABLE


@dataclass(frozen=True)
class Subplot:
    chart: alt.Chart | alt.LayerChart
    title: str = ""


@dataclass(frozen=True)
class Figure:
    """Panels are separate charts, so that they can sit side by side on a desk and stack on a phone."""

    title: str
    panels: Sequence[Subplot]
    caption: str = ""
    half_width: bool = False


Block = Heading | Paragraph | Sentences | Listing | Table | Figure
