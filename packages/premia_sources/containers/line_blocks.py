"""Cuts a stream of text into bounded blocks of whole lines, and keeps the cores busy with the next ones."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from io import BufferedReader
from itertools import islice
from typing import IO, TypeVar

import numpy as np

from premia_schemas.errors import InputError
from premia_sources.containers import limits

MAX_BLOCK_BYTES = 8 * limits.MIB
_BYTES_A_COLUMN = 2**18
_MAX_LINE_BYTES = 16 * limits.MIB
# Polars spreads each block over all cores. The others fill its gaps, and those that wait keep it fed meanwhile.
_BLOCKS_AT_ONCE, _BLOCKS_AHEAD = 4, 8

Item = TypeVar("Item")
Result = TypeVar("Result")


def block_bytes(columns: int) -> int:
    """Narrow tables get smaller blocks: parsed, their short cells take several times the text's size."""
    return min(MAX_BLOCK_BYTES, columns * _BYTES_A_COLUMN)


def read_lines(stream: IO[bytes], size: int) -> bytes:
    """About `size` bytes. From a plain file they end with a line, which spares `whole_lines` a copy of them."""
    if isinstance(stream, BufferedReader):
        start = stream.tell()
        stream.seek(start + size)
        size += len(stream.readline(_BYTES_A_COLUMN))
        stream.seek(start)
    return stream.read(size)


def whole_lines(name: str, chunks: Iterable[bytes], line_end: bytes, limit: int) -> Iterator[bytes]:
    """Blocks of about the chunks' size, each ending in a newline."""
    unfinished, total, has_waited = b"", 0, False
    for chunk in chunks:
        total += len(chunk)
        limits.check_size(name, total, limit)
        if line_end == b"\r":
            chunk = chunk.replace(b"\r", b"\n")
        if cut := chunk.rfind(b"\n") + 1:
            is_whole = cut == len(chunk) and not unfinished
            text, unfinished = chunk if is_whole else b"".join((unfinished, memoryview(chunk)[:cut])), chunk[cut:]
            del chunk
            start = _start_of_open_quote(text)
            # A quote that the next chunk did not close is a stray one.
            has_waited = start is not None and (start > 0 or not has_waited)
            if has_waited:
                text, unfinished = text[:start], text[start:] + unfinished
            if text:
                yield text
        else:
            unfinished += chunk
        if len(unfinished) > _MAX_LINE_BYTES:
            raise InputError(
                f"{name} has a line of over {_MAX_LINE_BYTES // limits.MIB} MiB. Look for a quote that is never closed."
            )
    if unfinished:
        yield unfinished.removesuffix(b"\n") + b"\n"


def _start_of_open_quote(text: bytes) -> int | None:
    """Where the last line with a quote starts, if that quote leaves a cell running into the next block."""
    if b'"' not in text or np.count_nonzero(np.frombuffer(text, np.uint8) == ord('"')) % 2 == 0:
        return None
    return text.rfind(b"\n", 0, text.rfind(b'"')) + 1


def map_ahead(work: Callable[[Item], Result], items: Iterator[Item]) -> Iterator[Result]:
    """As `map`. Threads start only at the second item, since many callers need no more than the first."""
    yield from map(work, islice(items, 1))
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(_BLOCKS_AT_ONCE) as workers:
        for item in items:
            pending.append(workers.submit(work, item))
            if len(pending) > _BLOCKS_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
