"""The command that classifies the rows of a lone table."""

from pathlib import Path
from typing import Annotated

import typer

from premia.cli.options import comma_list


def classify(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV, Excel, Parquet, Stata or SAS file.")],
    label: Annotated[str, typer.Option(metavar="COL", help="Yes or no. Rows where it is empty are scored too.")],
    time: Annotated[str | None, typer.Option(metavar="COL", help="Dates or years, to walk forward in.")] = None,
    gap: Annotated[int, typer.Option(metavar="N", help="Periods that pass before a label is known.")] = 0,
    group: Annotated[str | None, typer.Option(metavar="COL", help="Keeps a firm's rows in one fold.")] = None,
    positive: Annotated[str | None, typer.Option(metavar="VALUE", help="The label's value that is the event.")] = None,
    models: Annotated[str | None, typer.Option(metavar="A,B", help="Of logit, lasso, enet, svc and xgb.")] = None,
    scores: Annotated[str | None, typer.Option(metavar="A,B", help="Only combine these columns of scores.")] = None,
    ignore: Annotated[str | None, typer.Option(metavar="A,B", help="Columns to leave out.")] = None,
    folds: Annotated[int | None, typer.Option(metavar="N", help="By default 5, or up to 10 steps in time.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Of text that is not UTF-8, as cp1252.")] = None,
    seed: Annotated[int, typer.Option(metavar="N")] = 0,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the scores and the page.")] = Path("premia-classify"),
) -> None:
    """Score a table's rows for a yes/no event, with five classifiers and their ensembles."""
    from premia.cli.printing import print_facts, print_notes, print_table
    from premia.folder.workspace import absolute
    from premia.standalone import classifying

    classifying.check_folder(absolute(out), table)
    result = classifying.classify(
        table,
        label,
        time,
        positive=positive,
        group=group,
        gap=gap,
        folds=folds,
        models=comma_list(models),
        scores=comma_list(scores),
        ignore=comma_list(ignore) or (),
        sheet=sheet,
        encoding=encoding,
        seed=seed,
    )
    page = result.save(out)
    print_table("AUC on held-out rows, with its 95% interval", result.auc)
    print_facts(result.facts)
    print_notes(result.notes)
    typer.echo(f"Scores: {page.with_name('scores.csv')}\nROC curves: {page}")
