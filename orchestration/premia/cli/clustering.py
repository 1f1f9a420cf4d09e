"""The command that clusters any table."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from premia_schemas.errors import SettingsError


def cluster(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV, Excel, Parquet or Stata file.")],
    label: Annotated[
        str | None, typer.Option(metavar="COL", help="Compare with this column, and fill its gaps.")
    ] = None,
    id: Annotated[str | None, typer.Option(metavar="COL", help="Names each row's firm. Guessed if left out.")] = None,
    columns: Annotated[str | None, typer.Option(metavar="A,B", help="Cluster on these alone, text included.")] = None,
    ignore: Annotated[str | None, typer.Option(metavar="A,B", help="Leave these columns out.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="Which sheet of a workbook.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Of text that is not UTF-8, as cp1252.")] = None,
    scale: Annotated[
        Literal["standard", "rank", "none"], typer.Option(help="rank tames outliers; none suits columns in one unit.")
    ] = "standard",
    k: Annotated[int | None, typer.Option(help="How many clusters. By default the gap statistic chooses.")] = None,
    max_k: Annotated[int, typer.Option(help="The most clusters that it tries.")] = 10,
    sample: Annotated[int, typer.Option(help="The most rows that choose k and are mapped.")] = 3000,
    maps: Annotated[str, typer.Option(metavar="A,B", help="Which maps to draw, or none.")] = "pca,tsne,umap",
    neighbours: Annotated[int, typer.Option(help="How many rows vote on a missing label.")] = 5,
    votes: Annotated[Literal["uniform", "distance"], typer.Option(help="Whether nearer rows count more.")] = "uniform",
    seed: int = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The rows' file, with the page beside it. [TABLE-clusters.csv]")
    ] = None,
) -> None:
    """Find which rows of any table are alike, map them, and fill missing labels."""
    from premia.cli.options import comma_list
    from premia.cli.printing import print_notes, print_table
    from premia.folder.workspace import absolute
    from premia.outputs.tables import check_target, write_table
    from premia.standalone import clustering
    from premia_sources.any_table import has_columns
    from premia_store.atomic import is_premia_page

    target = absolute(out or f"{table.stem}-clusters.csv")
    page = target.with_suffix(".html")
    check_target(target)
    if absolute(table) in (target, page):
        raise SettingsError(f"{table} is the table itself. Choose another --out.")
    # Only a file that the user named may be replaced whatever it holds.
    if page.exists() and not (page.is_file() and is_premia_page(page)):
        raise SettingsError(f"The page would replace {page}, which premia did not write. Choose another --out.")
    if out is None and target.exists() and not (page.exists() and has_columns(target, ["cluster", "distance"])):
        raise SettingsError(f"The rows would replace {target}, which premia did not write. Name a file with --out.")
    found = clustering.cluster(
        table,
        label,
        id=id,
        columns=comma_list(columns),
        ignore=comma_list(ignore) or (),
        sheet=sheet,
        encoding=encoding,
        maps=[name.replace("-", "") for name in comma_list(maps) or () if name != "none"],
        scale=scale,
        k=k,
        max_k=max_k,
        sample=sample,
        neighbours=neighbours,
        votes=votes,
        seed=seed,
    )
    found.write_page(page)
    write_table(found.rows, target)
    print_table("Clusters", found.summary.drop(["label", "label_share"] if found.cross_table.is_empty() else []))
    typer.echo("\n".join(found.findings))
    print_notes(found.notes)
    typer.echo(f"Rows: {target}\nPage: {page}")
