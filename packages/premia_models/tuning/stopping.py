"""Early stopping."""

import math
from collections import deque
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from premia_schemas.errors import FitError

State = TypeVar("State")


@dataclass(frozen=True)
class Checkpoint(Generic[State]):
    """A model after some rounds or epochs, or at one point of a penalty path."""

    error: float
    state: State
    settings: dict[str, Any]


def best_so_far(checkpoints: Iterable[Checkpoint[State]], patience: int) -> Generator[Checkpoint[State]]:
    """After each checkpoint, the one with the least error. It ends once `patience` more have not beaten that."""
    best, best_step = None, 0
    for step, checkpoint in enumerate(checkpoints, start=1):
        if not math.isfinite(checkpoint.error):
            raise FitError(f"it diverged with {checkpoint.settings}")
        if best is None or checkpoint.error < best.error:
            best, best_step = checkpoint, step
        if step - best_step >= patience:
            return
        yield best


def stop_early(checkpoints: Iterable[Checkpoint[State]], patience: int) -> Checkpoint[State]:
    """The checkpoint with the least error, once `patience` more have not beaten it."""
    return deque(best_so_far(checkpoints, patience), maxlen=1).pop()


def least_error(checkpoints: Iterable[Checkpoint[State]]) -> Checkpoint[State]:
    return min(checkpoints, key=lambda checkpoint: checkpoint.error)
