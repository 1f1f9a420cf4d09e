"""The command that explains one forecast."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from premia.cli.options import Folder

if TYPE_CHECKING:
    import polars as pl

    from premia.actions.explaining import StockExplanation

_BAR_WIDTH = 14


def explain(
    folder: Folder,
    model: Annotated[str, typer.Option(metavar="M", help="One of the study's models.")],
    stock: Annotated[str, typer.Option(metavar="S", help="Its permno or ticker.")],
    month: Annotated[str, typer.Option(metavar="YYYY-MM", help="A month of a test year.")],
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many characteristics to name.")] = 10,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The waterfall, as .svg, .pdf or .png.")] = None,
) -> None:
    """Show what drove one stock's forecast in one month."""
    from premia.actions.explaining import stock_explanation
    from premia.cli.printing import print_facts, print_table
    from premia.folder.workspace import Workspace, absolute
    from premia.outputs.pictures import PICTURE_EXTENSIONS, write_waterfall
    from premia.outputs.places import check_file
    from premia_explain.shap.waterfall import largest, steps_to_forecast

    workspace = Workspace(absolute(folder))
    if out:
        check_file(absolute(out), PICTURE_EXTENSIONS)
    explained = stock_explanation(workspace, model, stock, month)
    steps = steps_to_forecast(explained.drivers, largest(explained.drivers, top), explained.meanings)
    title = f"{explained.model}'s forecast for {explained.stock} in {explained.month:%B %Y}"
    print_table(f"{title}, in percent", _readable(steps, explained), explained.simulated)
    earned = explained.excess_return
    print_facts({"Excess return earned": "not known" if earned is None else f"{100 * earned:.3f}%"})
    if out:
        write_waterfall(steps, title, explained.simulated, absolute(out))
    typer.echo(f"Waterfall: {absolute(out)}" if out else "For the waterfall as a picture, add --out FILE.")


def _readable(steps: "pl.DataFrame", explained: "StockExplanation") -> "pl.DataFrame":
    import polars as pl

    edges: list[float] = [*steps["start"], *steps["end"]]
    low, span = min(edges), max(edges) - min(edges) or 1

    def bar(start: float, end: float) -> str:
        left, right = sorted(round(_BAR_WIDTH * (edge - low) / span) for edge in (start, end))
        return " " * left + (("+" if end > start else "-") * (right - left) or "|")

    def total(name: str, at: float) -> pl.DataFrame:
        return pl.DataFrame({"name": name, "start": at, "end": at})

    first, last = total("Base", steps["start"][0]), total("Forecast", 100 * explained.forecast)
    rows = pl.concat([first, steps, last], how="diagonal")
    bars = pl.Series(list(map(bar, rows["start"], rows["end"])))
    return rows.select("name", "value", adds="contribution", total="end", waterfall=bars, meaning="meaning")
