"""Advances several runs at once on the cores, in an order that does not depend on how many there are."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from itertools import islice
from typing import TypeVar

from premia_features.threads import thread_count

Item = TypeVar("Item")


def in_turns(runs: Iterable[Iterator[Item]], abreast: int) -> Iterator[tuple[int, Item | None]]:
    """A run's number with its next item, or with None as it ends. `abreast` runs take turns.

    A run starts on its next item only once the caller has seen its last, and a new run only as another ends.
    """
    numbered = enumerate(runs)
    waiting: deque[tuple[int, Iterator[Item], Callable[[], Item | None]]] = deque()
    pool = ThreadPoolExecutor(thread_count())

    def advance(number: int, run: Iterator[Item]) -> None:
        turn: Callable[[], Item | None] = partial(next, run, None)
        waiting.append((number, run, pool.submit(copy_context().run, turn).result if abreast > 1 else turn))

    try:
        while True:
            for new in islice(numbered, abreast - len(waiting)):
                advance(*new)
            if not waiting:
                return
            number, run, result = waiting.popleft()
            item = result()
            yield number, item
            if item is not None:
                advance(number, run)
    finally:
        pool.shutdown(cancel_futures=True)


def last_of_each(runs: Sequence[Iterator[Item]]) -> list[Item]:
    return list({number: item for number, item in in_turns(runs, len(runs)) if item is not None}.values())
