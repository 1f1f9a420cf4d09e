"""Runs that train side by side, a core each: the settings of a grid, or the seeds of one setting."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from premia_models.tuning.stopping import Checkpoint, State, best_so_far, least_error
from premia_models.tuning.turns import last_of_each

# A shorter heat drops too many winners that start slowly.
_HEAT = 6
_LEAST_FINALISTS = 2


def race(runs: Iterable[Iterator[Checkpoint[State]]], patience: int) -> Checkpoint[State]:
    """The checkpoint with the least error. After a short heat, only the best third of the runs go on."""
    entrants = [best_so_far(run, patience) for run in runs]
    heat = last_of_each([islice(run, _HEAT) for run in entrants])
    standings = sorted(zip(heat, entrants, strict=True), key=lambda entry: entry[0].error)
    finalists = standings[: max(_LEAST_FINALISTS, math.ceil(len(standings) / 3))]
    return least_error(last_of_each([chain([best], run) for best, run in finalists]))


def with_other_seeds(
    winner: Checkpoint[State], others: Iterable[Iterator[Checkpoint[State]]], patience: int
) -> tuple[list[State], dict[str, Any]]:
    """The winner and each other run at its best epoch, and the winner's settings with the mean of those epochs."""
    members = [winner, *last_of_each([best_so_far(run, patience) for run in others])]
    epochs = round(sum(member.settings["epochs"] for member in members) / len(members))
    return [member.state for member in members], {**winner.settings, "epochs": epochs}
