"""Commands that need no study."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from premia.cli.terminal import comma_list, print_lines, print_notes, print_table
from premia_schemas.errors import SettingsError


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
    from premia_study import classify as classifying
    from premia_study.system import absolute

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
    print_lines(result.summary)
    print_notes(result.notes)
    typer.echo(f"Scores: {page.with_name('scores.csv')}\nROC curves: {page}")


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
    max_k: Annotated[int, typer.Option(help="It tries this many, and more while the gap is rising.")] = 10,
    k_limit: Annotated[int, typer.Option(help="The most clusters that it ever tries.")] = 50,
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
    from premia_report.export import check_target, write_table
    from premia_sources.any_table import has_columns
    from premia_store.atomic import is_premia_page
    from premia_study import cluster as clustering
    from premia_study.system import absolute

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
        k_limit=k_limit,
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


def montecarlo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Keeps each score, so a later run goes on.")] = Path(
        "premia-montecarlo"
    ),
    paper: Annotated[Literal["gkx", "autoencoder"], typer.Option(help="Whose simulation: 2020's or 2021's.")] = "gkx",
    preset: Annotated[str, typer.Option(metavar="NAME", help="Whose models and budgets to use.")] = "gkx",
    models: Annotated[str | None, typer.Option(metavar="A,B", help="By default, those of the published table.")] = None,
    case: Annotated[Literal["a", "b", "both"], typer.Option(help="a is linear, and b is not.")] = "both",
    characteristics: Annotated[int, typer.Option(min=3, max=500, help="50 and 100 were published.")] = 50,
    repetitions: Annotated[int, typer.Option(min=1, max=100_000)] = 100,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Run Gu, Kelly and Xiu's simulation, beside their published figures."""
    from premia.folder.workspace import SETTINGS_FILE, Workspace, locked
    from premia_study.factor_montecarlo import factor_model_names, factor_monte_carlo
    from premia_study.montecarlo import monte_carlo, monte_carlo_settings
    from premia_study.progress import watch

    if paper == "gkx":
        chosen = {"preset": preset, "seed": seed} | ({"models": comma_list(models)} if models else {})
        run = partial(monte_carlo, settings=monte_carlo_settings(chosen))
        note = "A shortfall is the oracle's R² less the model's, on the same draws."
    elif preset == "gkx":
        run = partial(factor_monte_carlo, models=factor_model_names(comma_list(models)), seed=seed)
        note = "Total R² uses each month's own factor returns. The oracle knows the loadings."
    else:
        raise SettingsError("The autoencoder paper's simulation has its own models. Leave out --preset.")
    if (folder / SETTINGS_FILE).exists():
        raise SettingsError(f"{folder} holds a study. Choose a folder of its own for the Monte Carlo.")
    folder.mkdir(parents=True, exist_ok=True)
    with watch() as observer, locked(Workspace(folder.resolve(), observer)) as workspace:
        cases: tuple[Literal["a", "b"], ...] = ("a", "b") if case == "both" else (case,)
        table = run(
            workspace.store, cases=cases, characteristics=characteristics, repetitions=repetitions, observer=observer
        )
    for (name,), rows in table.group_by("case", maintain_order=True):
        shown = rows.drop("case", "repetitions").rename(lambda column: column.replace("published_", "published\n"))
        print_table(f"Case {name}: out-of-sample R² in percent, over {repetitions} repetitions", shown, simulated=True)
    print_notes([f"{note} se is a standard error."])
