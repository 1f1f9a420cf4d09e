"""Spreads independent array work over the cores, with results that do not depend on how many there are."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import current_thread
from typing import TypeVar

import polars as pl
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKER = "premia-worker"
_LIMIT: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    # polars counts the cores this process may really use, container limits included.
    return _LIMIT.get() or pl.thread_pool_size()


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` must release the GIL to gain anything. Work that it spreads in turn stays on its own thread."""
    if current_thread().name.startswith(_WORKER):
        return [work(item) for item in items]
    with one_blas_thread():
        return list(_pool(thread_count()).map(work, items))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Threaded matrix products round differently with each number of threads."""
    with _blas().limit(limits=1, user_api="blas"):
        yield


@contextmanager
def limited_to(threads: int) -> Iterator[None]:
    """It also holds the BLAS and OpenMP libraries that are loaded to that many threads."""
    token = _LIMIT.set(threads)
    try:
        with ThreadpoolController().limit(limits=threads):
            yield
    finally:
        _LIMIT.reset(token)


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, _WORKER)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()
