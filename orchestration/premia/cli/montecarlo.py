"""The command that checks the models against a published table."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from premia.cli.options import comma_list


def montecarlo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Keeps each score, so a later run goes on.")] = Path(
        "premia-montecarlo"
    ),
    preset: Annotated[str, typer.Option(metavar="NAME", help="Whose models and budgets to use.")] = "gkx",
    models: Annotated[str | None, typer.Option(metavar="A,B", help="By default, those of the published table.")] = None,
    case: Annotated[Literal["a", "b", "both"], typer.Option(help="a is linear, and b is not.")] = "both",
    characteristics: Annotated[int, typer.Option(min=3, max=500, help="50 and 100 were published.")] = 50,
    repetitions: Annotated[int, typer.Option(min=1, max=100_000)] = 100,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Run Gu, Kelly and Xiu's simulation, beside their published figures."""
    from premia.cli.printing import print_notes, print_table
    from premia.process.progress import watch
    from premia.standalone.montecarlo import monte_carlo

    chosen = {"preset": preset, "seed": seed} | ({"models": comma_list(models)} if models else {})
    with watch() as observer:
        cases: tuple[Literal["a", "b"], ...] = ("a", "b") if case == "both" else (case,)
        table = monte_carlo(folder.resolve(), chosen, cases, characteristics, repetitions, observer)
    for (name,), rows in table.group_by("case", maintain_order=True):
        shown = rows.drop("case", "repetitions").rename(lambda column: column.replace("published_", "published\n"))
        print_table(f"Case {name}: out-of-sample R² in percent, over {repetitions} repetitions", shown, simulated=True)
    print_notes(["A shortfall is the oracle's R² less the model's, on the same draws. se is a standard error."])
