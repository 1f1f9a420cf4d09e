"""The parts that a page is made of. They hold plain text; only the template writes HTML."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import altair as alt

from premia_report.charts.heat_map import HeatMap

LONGEST_OPEN_TABLE = 40


@dataclass(frozen=True)
class Heading:
    """Begins a part that folds away. The part runs to the next heading."""

    text: str
    hint: str = ""
    """What the part holds, for a reader who has not opened it."""
    is_open: bool = False


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Sentences:
    """Statements set apart from the running text. With none, nothing is shown."""

    tone: Literal["findings", "caveats", "warning"]
    sentences: Sequence[str]


@dataclass(frozen=True)
class KeyFigure:
    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Verdict:
    """What a page opens with."""

    text: str
    grounds: str = ""
    figures: Sequence[KeyFigure] = ()


@dataclass(frozen=True)
class Answer:
    """A reader's question, and its answer. With no sentences, nothing is shown."""

    question: str
    sentences: Sequence[str]
    section: str
    """The title of the section that has the evidence."""


@dataclass(frozen=True)
class Ranking:
    """Both ends of a long list of stocks, and a search for any other."""

    title: str
    stocks: Sequence[tuple[str, str, str, str, Sequence[tuple[str, str, str]]]]
    """Rank, name, forecast, decile and drivers. A driver is its contribution, its name, and the stock's standing."""
    meanings: Mapping[str, str]
    caption: str = ""

    @property
    def has_drivers(self) -> bool:
        return any(drivers for *_, drivers in self.stocks)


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
    """Folds it away, since it repeats a chart or few will read it."""

    @property
    def height(self) -> int:
        return len(self.columns[0].cells)

    @property
    def folded(self) -> bool:
        return self.for_reference or self.height > LONGEST_OPEN_TABLE


@dataclass(frozen=True)
class Subplot:
    chart: alt.Chart | alt.LayerChart | HeatMap
    title: str = ""


@dataclass(frozen=True)
class Figure:
    """Panels are separate charts, so that they can sit side by side on a desk and stack on a phone."""

    title: str
    panels: Sequence[Subplot]
    caption: str = ""
    half_width: bool = False


Block = Heading | Paragraph | Sentences | Verdict | Answer | Ranking | Listing | Table | Figure
