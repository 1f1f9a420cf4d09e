"""Spreads independent array work over the cores, with results that do not depend on how many there are."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import polars as pl
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` must release the GIL to gain anything, and must not call this function itself."""
    with _blas().limit(limits=1, user_api="blas"):
        return list(_pool().map(work, items))


@cache
def _pool() -> ThreadPoolExecutor:
    # polars counts the cores this process may really use, container limits included.
    return ThreadPoolExecutor(pl.thread_pool_size())


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()
