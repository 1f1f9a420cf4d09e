"""Keeps the cores busy with the next blocks of a file while the caller works on this one."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

# Polars spreads each block over all cores, so two are enough to fill the gaps between blocks.
_BLOCKS_AHEAD = 2

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(work: Callable[[Item], Result], items: Iterator[Item]) -> Iterator[Result]:
    """As `map`. Threads start only at the second item, since many callers need no more than the first."""
    yield from map(work, islice(items, 1))
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(_BLOCKS_AHEAD) as workers:
        for item in items:
            pending.append(workers.submit(work, item))
            if len(pending) > _BLOCKS_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
