"""Checks that a block's lines are all as wide as the header.

Polars pads a short line, and overlooks a long one when it reads only some columns. To keep pace with it, each kind
of character is marked with one bit a byte, and counted 64 bytes at a time.
"""

import numpy as np
from numpy.typing import NDArray

from premia_schemas.arrays import Integers

Bits = NDArray[np.uint64]
_NEWLINE, _QUOTE = b'\n"'


class Lines:
    """A block of text that ends with a newline."""

    def __init__(self, text: bytes) -> None:
        self.text, self.has_quotes, self._codes = text, _QUOTE in text, np.frombuffer(text, np.uint8)
        self._ends = _places(self._bits(_NEWLINE))

    def __len__(self) -> int:
        return len(self._ends)

    def may_hold(self, lines: bytes) -> bool:
        """Whether any line ends as `lines` do, which is far quicker to tell than whether the text holds them."""
        ends, written = self._ends, lines.rstrip(b"\r\n")
        for back, code in enumerate(reversed(written[-3:]), len(lines) - len(written)):
            ends = ends[self._codes.take(ends - back, mode="clip") == code]
        return bool(len(ends))

    def all_have(self, cells: int, separator: str) -> bool:
        """Whether polars would cut every line into that many cells, and at the right places."""
        separators = self._bits(ord(separator))
        if self.has_quotes:
            quotes = self._bits(_QUOTE)
            within = separators & _quoted(quotes)
            if within.any() and not self._open_cells(quotes, separator):
                return False
            separators ^= within
        word, bit = self._ends >> 6, (self._ends & 63).astype(np.uint64)
        through_word = np.cumsum(np.bitwise_count(separators), dtype=np.int32)[word]
        counts = np.diff(through_word - np.bitwise_count(separators[word] >> bit), prepend=0)
        return bool((counts == cells - 1).all())

    def _open_cells(self, quotes: Bits, separator: str) -> bool:
        """Polars heeds a quote only at the very start of a cell: not after a space, as in `1, "Smith, Jones"`."""
        before = self._codes[_places(quotes)[::2] - 1]
        return bool(np.isin(before, (ord(separator), _NEWLINE, _QUOTE)).all())

    def _bits(self, code: int) -> Bits:
        bits = np.packbits(self._codes == code, bitorder="little")
        return np.append(bits, np.zeros(-len(bits) % 8, np.uint8)).view("<u8")


def _places(bits: Bits) -> Integers:
    holding = np.flatnonzero(bits != 0)
    places = np.flatnonzero(np.unpackbits(bits[holding].view(np.uint8), bitorder="little").view(bool))
    return np.asarray(64 * holding[places >> 6] + (places & 63))


def _quoted(quotes: Bits) -> Bits:
    """The bytes that follow an odd number of quotes."""
    odd = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        odd ^= odd << np.uint64(shift)
    odd[1:] ^= -np.bitwise_xor.accumulate(odd[:-1] >> 63)
    return odd
