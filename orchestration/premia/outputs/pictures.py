"""Writes a forecast's waterfall as a picture."""

from pathlib import Path

import polars as pl

from premia_store.atomic import write_atomically

PICTURE_EXTENSIONS = (".svg", ".pdf", ".png")


def write_waterfall(steps: pl.DataFrame, title: str, simulated: bool, path: Path) -> None:
    import vl_convert

    from premia_report.blocks import Figure, Panel
    from premia_report.charts.contributions import waterfall
    from premia_report.paper import figure_svg

    svg = figure_svg(Figure(title, [Panel(waterfall(steps), title)], half_width=True), simulated)
    match path.suffix.lower():
        case ".pdf":
            write_atomically(path, vl_convert.svg_to_pdf(svg))
        case ".png":
            write_atomically(path, vl_convert.svg_to_png(svg, scale=2))
        case _:
            write_atomically(path, svg.encode())
