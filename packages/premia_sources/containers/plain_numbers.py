"""Parses a block of text if nothing in it is amiss: the fast path for large tables of features.

It gives up at a quote, a line of the wrong width, or a number that is not written plainly. Such blocks are left to
the general parsers, which alone decide what is a fault. Its speed comes from vector instructions: separators are
found 64 bytes at a time, and digits are converted eight at a time, in a loop over cells that has no branch.
"""

from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from llvmlite import ir
from numba import int64, uint64
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from premia_schemas.arrays import Doubles, Floats, Integers
from premia_schemas.compiled import inlined_kernel, kernel
from premia_sources.containers.table import ColumnTypes

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint64]

_NEWLINE, _RETURN, _QUOTE, _MINUS, _PLUS, _POINT, _ZERO, _E, _N, _A = b'\n\r"-+.0ena'
_LOWER_CASE = 0x20
_STRIDE, _LONGEST_USUAL, _LINES_A_BATCH = 64, 24, 128
_WORD = ir.IntType(64)
_POWERS = np.array([float(10**power) for power in range(100)])
_ONES, _ZEROS, _POINTS, _BEYOND_NINE = (np.uint64(0x0101010101010101 * byte) for byte in (1, _ZERO, _POINT, 0x76))


def parse_plain(text: bytes, separator: str, width: int, types: ColumnTypes) -> pl.DataFrame | None:
    """A row for each line, or None. Columns that are not wanted in single precision come as text."""
    # The kernels read 64 bytes at once, and count on a newline to stop them.
    if len(text) < _STRIDE or not text.endswith(b"\n"):
        return None
    codes = np.frombuffer(text, np.uint8)
    lines = _count_lines(codes)
    # Blank lines could otherwise ask for far more memory than the text takes.
    if not 0 < lines * width <= len(text):
        return None
    numeric = np.array(sorted(place for place, dtype in types.items() if dtype == pl.Float32), np.int64)
    others = np.array(sorted(place for place, dtype in types.items() if dtype != pl.Float32), np.int64)
    numbers, bounds = np.empty((len(numeric), lines), np.float32), np.empty((len(others), 2, lines), np.int64)
    if not _parse(codes, ord(separator), width, numeric, others, numbers, bounds):
        return None
    present = np.packbits(~np.isnan(numbers), axis=1, bitorder="little")
    columns = [_array(pa.float32(), lines, *buffers) for buffers in zip(present, numbers, strict=True)]
    for starts, ends in bounds:
        filled = np.packbits(ends > starts, bitorder="little")
        columns.append(_array(pa.large_string(), lines, filled, *_joined(codes, starts, ends)))
    return pl.DataFrame(pa.record_batch(columns, names=[str(place) for place in (*numeric, *others)]))


def _array(dtype: Any, length: int, *buffers: NDArray[Any]) -> Any:
    return pa.Array.from_buffers(dtype, length, list(map(pa.py_buffer, buffers)))


def _load(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any = _WORD) -> Any:
    text = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.load(builder.bitcast(builder.gep(text.data, [arguments[1]]), kind.as_pointer()), align=1)


@intrinsic
def _word(_: Any, text: Any, at: Any) -> Any:
    """text[at : at + 8] as one little-endian number."""
    return uint64(text, int64), _load


@intrinsic
def _compare(_: Any, text: Any, at: Any, byte: Any) -> Any:
    """A bit for each of text[at : at + 64] that equals `byte`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, first = ir.VectorType(ir.IntType(8), _STRIDE), ir.Constant(ir.IntType(32), 0)
        one = builder.insert_element(vector(None), builder.trunc(arguments[2], vector.element), first)
        repeated = builder.shuffle_vector(one, one, ir.VectorType(first.type, _STRIDE)(None))
        equal = builder.icmp_unsigned("==", _load(context, builder, signature, arguments, vector), repeated)
        return builder.bitcast(equal, ir.IntType(_STRIDE))

    return uint64(text, int64, int64), generate


@kernel
def _matches(text: Bytes, at: int, byte: int) -> Any:
    """As `_compare`, without reading past the end."""
    start = min(at, len(text) - _STRIDE)
    return _compare(text, start, byte) >> uint64(at - start)


@kernel
def _count_lines(text: Bytes) -> int:
    """0 if there is a quote."""
    lines = 0
    for at in range(0, len(text), _STRIDE):
        if _matches(text, at, _QUOTE):
            return 0
        found = _matches(text, at, _NEWLINE)
        while found:
            lines, found = lines + 1, found & (found - uint64(1))
    return lines


@kernel
def _parse(
    text: Bytes, separator: int, width: int, numeric: Integers, others: Integers, numbers: Floats, bounds: Integers
) -> bool:
    """Fills in the `numeric` columns' numbers, and where the `others`' cells start and end."""
    marks, start = np.empty((_LINES_A_BATCH, width + 1 + _STRIDE), np.int32), 0
    words, lengths = np.empty((3, _LINES_A_BATCH), np.uint64), np.empty(_LINES_A_BATCH, np.int64)
    values = np.empty(_LINES_A_BATCH)
    for first in range(0, numbers.shape[1], _LINES_A_BATCH):
        lines = min(_LINES_A_BATCH, numbers.shape[1] - first)
        start = _mark_cells(text, start, separator, width, marks[:lines])
        if start < 0:
            return False
        for column in range(len(numeric)):
            before, after = uint64(numeric[column]), uint64(numeric[column] + 1)
            for line in range(lines):
                begin, end = marks[line, before] + 1, max(marks[line, after], _LONGEST_USUAL)
                for part in range(3):
                    words[part, line] = _word(text, end - _LONGEST_USUAL + 8 * part)
                lengths[line] = end - begin if end > _LONGEST_USUAL else _LONGEST_USUAL + 1
            _usual_numbers(words[0], words[1], words[2], lengths[:lines], values)
            for line in range(lines):
                if values[line] == np.inf:
                    values[line] = _other_number(text, marks[line, before] + 1, marks[line, after])
                    if values[line] == np.inf:
                        return False
                numbers[column, uint64(first + line)] = values[line]
        for column in range(len(others)):
            for line in range(lines):
                bounds[column, 0, first + line] = marks[line, others[column]] + 1
                bounds[column, 1, first + line] = marks[line, others[column] + 1]
    return True


@kernel
def _mark_cells(text: Bytes, start: int, separator: int, width: int, marks: NDArray[np.int32]) -> int:
    """Cell i of a line lies between its marks i and i + 1. Returns where the next line starts, or -1 for a misfit."""
    for line in range(len(marks)):
        marks[line, 0], found, at, newline, returns = start - 1, 1, start, uint64(0), 0
        while not newline and found <= width:
            newline = _matches(text, at, _NEWLINE)
            in_line = newline ^ (newline - uint64(1))
            ends, others = (_matches(text, at, separator) | newline) & in_line, _matches(text, at, _RETURN) & in_line
            while ends:
                marks[line, uint64(found)] = at + int64(trailing_zeros(ends))
                found, ends = found + 1, ends & (ends - uint64(1))
            while others:
                returns, others = returns + 1, others & (others - uint64(1))
            at += _STRIDE
        if not newline or found != width + 1:
            return -1
        start = marks[line, width] + 1
        if returns != int64(text[start - 2] == _RETURN):
            return -1
        marks[line, width] -= returns
    return start


@kernel
def _usual_numbers(first: Words, middle: Words, last: Words, lengths: Integers, values: Doubles) -> None:
    """From the 24 bytes that end each cell. NaN if it is empty, and infinity unless it is written as -1.5."""
    for cell in range(len(lengths)):
        length, high, low, lowest = lengths[cell], first[cell], middle[cell], last[cell]
        word = lowest if length <= 8 else low if length <= 16 else high
        is_negative = (word >> uint64(8 * (-length & 7))) & uint64(0xFF) == _MINUS
        used = length - is_negative
        state = _with_word((0.0, 1.0, 0, uint64(0)), high, used - 16)
        value, scale, points, strange = _with_word(_with_word(state, low, used - 8), lowest, used)
        is_usual = (strange == 0) & (points <= 1) & (used > points) & (length <= _LONGEST_USUAL)
        value = (-value if is_negative else value) / scale
        values[cell] = value if is_usual else np.inf if length else np.nan


@inlined_kernel
def _with_word(state: tuple[float, float, int, Any], word: Any, used: int) -> tuple[float, float, int, Any]:
    """Takes in the word's last `used` bytes. The state is the digits so far as a whole number, the power of ten to
    divide that by, the number of points, and a bit for any byte that is neither a digit nor a point."""
    value, scale, points, strange = state
    # In two steps, since a shift by all 64 bits is undefined.
    half = uint64(32 - 4 * max(0, min(8, used)))
    digits = ((((word ^ _ZEROS) >> half) >> half) << half) << half
    # 1 in the first byte that is no digit. It has to be a point, and the only one.
    others = ((digits | (digits + _BEYOND_NINE)) >> uint64(7)) & _ONES
    before, point = others - uint64(1), (others << uint64(8)) - others
    strange |= (others & before) | ((word ^ _POINTS) & point)
    closed = (digits & ~(before | point)) | ((digits & before) << uint64(8)) if others else digits
    value = value * (1e7 if others else 1e8) + _eight_digits(closed)
    scale = _eight_digits(others) if others else scale * 1e8 if points else scale
    return value, scale, points + (others != 0), strange


@kernel
def _eight_digits(word: Any) -> float:
    """One in each byte, joined in pairs three times over."""
    word = (word * uint64(10) + (word >> uint64(8))) & uint64(0x00FF00FF00FF00FF)
    word = (word * uint64(100) + (word >> uint64(16))) & uint64(0x0000FFFF0000FFFF)
    return float(np.int32((word & uint64(0xFFFF)) * uint64(10_000) + (word >> uint64(32))))


@kernel
def _other_number(text: Bytes, start: int, end: int) -> float:
    """Of any length, or with an exponent. NaN for nothing, a point, NA or NaN, and infinity for all else."""
    length, is_negative = end - start, text[start] == _MINUS
    is_na = 2 <= length <= 3 and text[start] | _LOWER_CASE == _N and text[start + 1] | _LOWER_CASE == _A
    if (is_na and (length == 2 or text[end - 1] | _LOWER_CASE == _N)) or length == int64(text[start] == _POINT):
        return np.nan
    at, value, digits, points, power = start + is_negative, 0.0, 0, 0, 0
    while _ZERO <= text[at] <= _ZERO + 9 or text[at] == _POINT:
        if text[at] == _POINT:
            points += 1
        else:
            value, digits, power = 10 * value + (text[at] - _ZERO), digits + 1, power - points
        at += 1
    if text[at] | _LOWER_CASE == _E:
        sign, exponent = text[at + 1], 0
        at = first = at + 1 + (sign in (_MINUS, _PLUS))
        while _ZERO <= text[at] <= _ZERO + 9 and at < first + 3:
            exponent, at = 10 * exponent + text[at] - _ZERO, at + 1
        if at == first:
            return np.inf
        power += -exponent if sign == _MINUS else exponent
    if at != end or not digits or points > 1 or abs(power) >= len(_POWERS):
        return np.inf
    return float((value / _POWERS[-power] if power <= 0 else value * _POWERS[power]) * (1 - 2 * is_negative))


@kernel
def _joined(text: Bytes, starts: Integers, ends: Integers) -> tuple[Integers, Bytes]:
    """Arrow's form of a column of text: where each cell starts, and all their bytes."""
    offsets = np.zeros(len(starts) + 1, np.int64)
    for line in range(len(starts)):
        offsets[line + 1] = offsets[line] + ends[line] - starts[line]
    joined = np.empty(offsets[-1], np.uint8)
    for line in range(len(starts)):
        for place in range(ends[line] - starts[line]):
            joined[uint64(offsets[line] + place)] = text[uint64(starts[line] + place)]
    return offsets, joined
