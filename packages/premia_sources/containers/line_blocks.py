"""Cuts a stream of text into bounded blocks of whole lines."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, NamedTuple

import numpy as np

from premia_schemas.errors import InputError
from premia_sources.containers import limits

BLOCK_BYTES = 16 * limits.MIB
_MAX_LINE_BYTES = 16 * limits.MIB
_CACHED_BYTES = 2**18
_NEWLINE, _QUOTE = b'\n"'


class LineBlock(NamedTuple):
    text: bytes
    lines: int
    separators: int
    """Those inside quotes are not counted."""


def line_blocks(
    name: str, stream: IO[bytes], line_end: bytes, separator: str, limit: int
) -> Generator[LineBlock, None, None]:
    """Reads one block ahead, so that the disk and the unpacking overlap with the caller's parsing."""
    texts = _whole_lines(name, stream, line_end, limit)

    def next_block() -> LineBlock | None:
        text = next(texts, None)
        return None if text is None else _counted(text, ord(separator))

    with ThreadPoolExecutor(1) as reader:
        ahead = reader.submit(next_block)
        while block := ahead.result():
            ahead = reader.submit(next_block)
            yield block


def _whole_lines(name: str, stream: IO[bytes], line_end: bytes, limit: int) -> Iterator[bytes]:
    unfinished, total = b"", 0
    while chunk := stream.read(BLOCK_BYTES):
        total += len(chunk)
        limits.check_size(name, total, limit)
        if line_end == b"\r":
            chunk = chunk.replace(b"\r", b"\n")
        if cut := chunk.rfind(b"\n") + 1:
            text, unfinished = b"".join((unfinished, memoryview(chunk)[:cut])), chunk[cut:]
            del chunk
            if (start := _start_of_open_quote(text)) is not None:
                text, unfinished = text[:start], text[start:] + unfinished
            if text:
                yield text
        else:
            unfinished += chunk
        if len(unfinished) > _MAX_LINE_BYTES:
            raise InputError(
                f"{name} has a line of over {_MAX_LINE_BYTES // limits.MIB} MiB. Look for a quote that is "
                "never closed."
            )
    if unfinished:
        yield unfinished.removesuffix(b"\n") + b"\n"


def _start_of_open_quote(text: bytes) -> int | None:
    """Where the last line with a quote starts, if that quote leaves a cell running into the next block."""
    if _QUOTE not in text or np.count_nonzero(np.frombuffer(text, np.uint8) == _QUOTE) % 2 == 0:
        return None
    return text.rfind(b"\n", 0, text.rfind(b'"')) + 1 or None


def _counted(text: bytes, separator: int) -> LineBlock:
    codes = np.frombuffer(text, np.uint8)
    has_quotes, in_quotes = _QUOTE in text, False
    lines = separators = 0
    for start in range(0, len(codes), _CACHED_BYTES):
        piece = codes[start : start + _CACHED_BYTES]
        is_separator = piece == separator
        if has_quotes:
            quoted = np.logical_xor.accumulate(piece == _QUOTE) ^ in_quotes
            is_separator &= ~quoted
            in_quotes = bool(quoted[-1])
        lines += int(np.count_nonzero(piece == _NEWLINE))
        separators += int(np.count_nonzero(is_separator))
    return LineBlock(text, lines, separators)
