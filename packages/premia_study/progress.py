"""Shows long work as it goes: a bar in a terminal or notebook, a line for each step anywhere else."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

_MOST_START_UP_SECONDS = 20


class Observer:
    """Is told of progress, and shows nothing."""

    def expect(self, efforts: Mapping[str, float]) -> None:
        """The tasks to come, each with its rough relative cost."""

    def reach(self, done: int, total: int) -> None:
        """How far a job of equal steps has got."""

    def note(self, text: str) -> None:
        """What is happening now."""

    def tell(self, text: str) -> None:
        """Something to read, which should stay on the screen."""

    def finished_elsewhere(self, label: str) -> None:
        """A task that another process or computer did."""
        self.note(f"{label}: done")

    @contextmanager
    def task(self, label: str) -> Iterator[None]:
        yield


class Log(Observer):
    """Writes a line as each thing begins."""

    def __init__(self, write: Callable[[str], object]) -> None:
        self._write = write

    def note(self, text: str) -> None:
        self._write(text)

    @contextmanager
    def task(self, label: str) -> Iterator[None]:
        self.note(label)
        yield


class _Display(Observer):
    def __init__(self, bar: Progress) -> None:
        self._bar, self._line = bar, bar.add_task("", total=None, left="")
        self._started, self._left_by_count, self._expected = time.monotonic(), "", 0.0
        self._waiting: dict[str, float] = {}
        self._finished: list[tuple[str, float, float]] = []
        self._kinds_begun: set[str] = set()

    def expect(self, efforts: Mapping[str, float]) -> None:
        self._waiting, self._finished, self._expected = dict(efforts), [], sum(efforts.values())
        self._bar.update(self._line, total=self._expected, completed=0, left="")

    def reach(self, done: int, total: int) -> None:
        left = _about((time.monotonic() - self._started) * (total - done) / done) if done else ""
        self._bar.update(self._line, total=total, completed=done, left=left)
        self._left_by_count = left

    def note(self, text: str) -> None:
        self._bar.update(self._line, description=text)
        if self._bar.disable:
            self.tell(text)

    def tell(self, text: str) -> None:
        self._bar.console.print(text)

    def finished_elsewhere(self, label: str) -> None:
        super().finished_elsewhere(label)
        self._bar.update(self._line, advance=self._waiting.pop(label, 0))
        if done := self._expected - sum(self._waiting.values()):
            self._bar.update(self._line, left=_about((time.monotonic() - self._started) * (self._expected / done - 1)))

    @contextmanager
    def task(self, label: str) -> Iterator[None]:
        self._bar.update(self._line, description=label)
        started = time.monotonic()
        yield
        seconds = time.monotonic() - started
        effort = self._waiting.pop(label, 0)
        # The first task of a kind pays for imports and compiling, and so says little unless it is long.
        if effort and (_kind(label) in self._kinds_begun or seconds > _MOST_START_UP_SECONDS):
            self._finished.append((label, effort, seconds))
        self._kinds_begun.add(_kind(label))
        left = self._time_left() or self._left_by_count
        self._bar.update(self._line, advance=effort, left=left)
        if self._bar.disable and seconds >= 0.25:
            self._bar.console.print(f"{label}: {seconds:.1f} s" + (f", {left}" if left else ""))

    def _time_left(self) -> str:
        if not self._waiting or sum(seconds for _, _, seconds in self._finished) < 1:
            return ""

        def pace(label: str) -> float:
            alike = [task for task in self._finished if _kind(task[0]) == _kind(label)]
            sample = alike[-2:] or self._finished
            return sum(seconds for _, _, seconds in sample) / sum(effort for _, effort, _ in sample)

        return _about(sum(effort * pace(label) for label, effort in self._waiting.items()))


def _kind(label: str) -> str:
    """The label without its year."""
    return label.rpartition(" ")[0]


def _about(seconds: float) -> str:
    return f"about {timedelta(seconds=round(seconds))} left"


@contextmanager
def watch(show: bool = True) -> Iterator[Observer]:
    if not show:
        yield Observer()
        return
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[left]}"),
    )
    live = console.is_terminal or console.is_jupyter
    bar = Progress(*columns, console=console, transient=True, disable=not live)
    with bar if live else nullcontext():
        yield _Display(bar)
