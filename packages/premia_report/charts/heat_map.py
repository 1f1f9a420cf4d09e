"""A grid of signed values: blue above zero, orange below.

A page shows it as a shaded table, which keeps every number at any width. For a paper it is drawn as a chart.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import altair as alt
import polars as pl

from premia_report.charts.style import BLUE, INK, NEUTRAL, ORANGE, name_axis
from premia_report.formatting import decimals

_ROW_HEIGHT = 28
_CHARACTER_WIDTH = 7


@dataclass(frozen=True)
class HeatMap:
    cells: pl.DataFrame
    """row, column, value, and a label if the value alone will not do."""
    rows: Sequence[str]
    row_title: str
    limit: float
    """Colour is strongest at ± this."""
    places: int = 2
    meanings: Mapping[str, str] = field(default_factory=dict)
    """Of the rows."""
    column_order: Sequence[str] = ()
    """By default, that of the cells."""

    @property
    def columns(self) -> Sequence[str]:
        return self.column_order or self.cells["column"].cast(pl.String).unique(maintain_order=True).to_list()

    def labelled(self) -> pl.DataFrame:
        cells = self.cells.filter(pl.col("row").is_in(self.rows)).drop_nulls("value")
        labels = (
            cells["label"] if "label" in cells else pl.Series(decimals(cells["value"], self.places), dtype=pl.String)
        )
        return cells.select("row", pl.col("column").cast(pl.String), "value", label=labels)

    def lines(self) -> Iterator[tuple[str, list[tuple[str, float]]]]:
        """Each row's name, and its cells' labels and shades from -1 to 1."""
        shades = self.labelled().with_columns((pl.col("value") / self.limit).clip(-1, 1))
        found, columns = {(row, column): (label, shade) for row, column, shade, label in shades.rows()}, self.columns
        return ((row, [found.get((row, column), ("", 0.0)) for column in columns]) for row in self.rows)

    def drawn(self) -> alt.LayerChart:
        cells, limit = self.labelled().with_columns(dark=pl.col("value").abs() > 0.7 * self.limit), self.limit
        is_crowded = f"bandwidth('x') < {_CHARACTER_WIDTH * max(map(len, self.columns))}"
        axis = alt.Axis(
            orient="top",
            labelAngle=alt.ExprRef(f"{is_crowded} ? -90 : 0"),
            labelAlign=alt.ExprRef(f"{is_crowded} ? 'left' : 'center'"),
            labelBaseline=alt.ExprRef(f"{is_crowded} ? 'middle' : 'bottom'"),
        )
        y, height = name_axis(self.rows, _ROW_HEIGHT, "row")
        x = alt.X("column:N", title=None, scale=alt.Scale(domain=list(self.columns)), axis=axis)
        base = alt.Chart(cells).encode(x=x, y=y)
        colours = alt.Scale(domain=[-limit, 0, limit], range=[ORANGE, NEUTRAL, BLUE], clamp=True, interpolate="lab")
        legend = alt.Legend(title=None, gradientLength=180, gradientThickness=8, tickCount=3, format="~f")
        squares = base.mark_rect(stroke="white").encode(color=alt.Color("value:Q", scale=colours, legend=legend))
        labels = base.mark_text(
            fontSize=alt.ExprRef(f"min(11, 1.7 * bandwidth('x') / {max(map(len, cells['label']), default=1)})"),
            color=alt.ExprRef(f"datum.dark ? 'white' : '{INK}'"),
        ).encode(text="label:N")
        return alt.LayerChart(layer=[squares, labels], height=height)
