"""Delimited text: polars parses the blocks that are regular, and the csv module the rest."""

import codecs
import csv
import io
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, suppress
from itertools import chain, islice, pairwise
from typing import IO, NamedTuple

import polars as pl

from premia_schemas.errors import EntryError, InputError
from premia_sources.cells.dates import is_date
from premia_sources.containers.header import (
    LABELS,
    NOTES,
    ROWS_SEARCHED,
    Header,
    count_note_rows,
    count_words,
    read_header,
    width,
)
from premia_sources.containers.line_blocks import block_bytes, map_ahead, read_lines, whole_lines
from premia_sources.containers.lines import Lines
from premia_sources.containers.table import LINE, MISFIT_WIDTH, ColumnTypes, Table, numbered
from premia_sources.messages import IN_ENTRY

_HEAD_BYTES = 2**20
_MOST_NOTE_LINES = 30
_ROWS_COMPARED = 20
_SEPARATORS = ",;\t|"
# Looking out for a code slows the parser, so it starts with none.
_COMMONLY_MISSING = [None, "NA", "."]
COMMON_ENCODINGS = (
    '"cp1252" for the CSV that Excel saves in America and western Europe, "utf-16" for its Unicode text, '
    'or another such as "gbk", "shift_jis" or "cp1250"'
)

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


class _Heading(NamedTuple):
    separator: str
    header: Header
    lines: slice


class TextTable(Table):
    row_word = "line"
    separator: str

    def __init__(self, name: str, opener: Opener, keys: Collection[str], limit: int, encoding: str | None) -> None:
        self.name, self._opener, self._limit, self._encoding = name, opener, limit, encoding or "utf-8"
        head = next(self._chunks(_HEAD_BYTES), b"")
        if head and not head.strip(b"\0"):
            raise InputError(f"{name} holds only zero bytes, as a download that was cut off does. Download it again.")
        # UTF-16 can pass for UTF-8 with a NUL after every letter.
        if head.count(b"\0") > len(head) / 10:
            raise encoding_error(name, self._encoding)
        lines = head.splitlines(keepends=True)[:ROWS_SEARCHED] or [b""]
        # Only the last line can end in part of a character, since the head has been checked.
        texts = [line.decode("utf-8-sig", errors="ignore") for line in lines]
        heading = max(
            (_heading(texts, separator, keys) for separator in _SEPARATORS),
            # Decimal commas cut a line into many cells too, but not into words.
            key=lambda found: (found.header.is_familiar, count_words(found.header.names), width(found.header.names)),
        )
        if width(heading.header.names) < 2:
            spaced, has_dates = _heading(texts, " ", keys), len(texts) > 2 and is_date(texts[-2].partition(" ")[0])
            heading = spaced if spaced.header.is_familiar or has_dates else heading
        super().__init__(name, heading.header.names)
        self.separator = heading.separator
        if heading.header.has_labels:
            self.passed_over.add(LABELS)
        self._missing = _COMMONLY_MISSING[0]
        self._first_line = heading.lines.stop + 1
        self._bytes_above = sum(map(len, lines[: heading.lines.stop]))
        self._line_end = lines[heading.lines.stop - 1][-1:]
        # French's header, which leaves the dates unnamed, comes again above a table of another kind.
        may_repeat = heading.header.is_familiar and self.header[0]
        self._header_text = b"".join(lines[heading.lines]).removeprefix(codecs.BOM_UTF8) if may_repeat else b""

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        def parse(text: bytes) -> tuple[int, pl.DataFrame | bytes]:
            lines = self._without_headers(Lines(text))
            rows = self._parse_regular(lines, types) if lines.all_have(len(self.header), self.separator) else None
            return len(lines), rows if rows is not None and rows.height == len(lines) else lines.text

        line = self._first_line
        chunks = _after(self._chunks(block_bytes(len(self.header))), self._bytes_above)
        texts = whole_lines(self.name, chunks, self._line_end, self._limit)
        for lines, rows in map_ahead(parse, self._without_notes(texts)):
            yield (self._parse_irregular(rows, types, line) if isinstance(rows, bytes) else numbered(rows, line))
            line += lines

    def _without_headers(self, lines: Lines) -> Lines:
        """Appending one export to another repeats the header. Blank lines in its place keep the lines' numbers."""
        header = self._header_text
        if not header.endswith(b"\n") or not lines.may_hold(header):
            return lines
        blank = b"\n" * header.count(b"\n")
        return Lines(lines.text.replace(codecs.BOM_UTF8 + header, blank).replace(header, blank))

    def _chunks(self, size: int) -> Iterator[bytes]:
        """The file as UTF-8. Every byte is decoded strictly, so that no name is garbled unseen."""
        decoder, position = codecs.getincrementaldecoder(self._encoding)(), 0
        is_utf8 = codecs.lookup(self._encoding).name == "utf-8"
        with self._opener() as stream:
            try:
                while chunk := read_lines(stream, size):
                    position += len(chunk)
                    if is_utf8 and chunk.isascii() and not decoder.getstate()[0]:
                        yield chunk
                    else:
                        text = decoder.decode(chunk)
                        yield chunk if is_utf8 else text.encode()
                decoder.decode(b"", final=True)
            except UnicodeDecodeError as error:
                line = self._line_at(position - len(error.object) + error.start)
                raise encoding_error(f"{self.name}, line {line},", self._encoding) from error

    def _line_at(self, position: int) -> int:
        with self._opener() as stream:
            sizes = (min(_HEAD_BYTES, position - start) for start in range(0, position, _HEAD_BYTES))
            return 1 + sum(stream.read(size).count(b"\n") for size in sizes)

    def _without_notes(self, texts: Iterator[bytes]) -> Iterator[bytes]:
        for text, following in pairwise(chain(texts, [b""])):
            if not following:
                lines = text.rsplit(b"\n", _MOST_NOTE_LINES + 1)[:-1]
                last_first = (self._cells(line) for line in reversed(lines[-_MOST_NOTE_LINES:]))
                if notes := count_note_rows(self.header, last_first):
                    self.passed_over.add(NOTES)
                    text = b"\n".join(lines[:-notes]) + b"\n"
            yield text

    def _cells(self, line: bytes) -> list[str]:
        return next(csv.reader([line.decode().replace("\r", "")], delimiter=self.separator, skipinitialspace=True))

    def _parse_regular(self, lines: Lines, types: ColumnTypes) -> pl.DataFrame | None:
        def parse(types: ColumnTypes, missing: dict[str, str] | None) -> pl.DataFrame:
            return pl.read_csv(
                lines.text,
                has_header=False,
                separator=self.separator,
                quote_char='"' if lines.has_quotes else None,
                schema={str(place): types.get(place, pl.String) for place in range(len(self.header))},
                columns=sorted(types),
                null_values=missing,
            )

        # Text keeps its codes for missing, since NA is also a ticker.
        numbers = [str(place) for place, dtype in types.items() if dtype != pl.String]
        for code in dict.fromkeys((self._missing, *_COMMONLY_MISSING)) if numbers else ():
            with suppress(pl.exceptions.PolarsError):
                rows = parse(types, dict.fromkeys(numbers, code) if code else None)
                self._missing = code
                return rows
        with suppress(pl.exceptions.PolarsError):
            return parse(dict.fromkeys(types, pl.String), None)
        return None

    def _parse_irregular(self, text: bytes, types: ColumnTypes, first_line: int) -> pl.DataFrame:
        lines = io.StringIO(text.decode("utf-8-sig"), newline="")
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        named, rows, line = width(self.header), [], first_line
        try:
            for cells in reader:
                if filled := width(cells):
                    fits = len(cells) >= named and filled <= len(self.header)
                    padded = cells + [""] * (len(self.header) - len(cells))
                    rows.append((line, None if fits else len(cells), *(padded[place] or None for place in types)))
                line = first_line + reader.line_num
        except csv.Error as error:
            raise InputError(f"{self.name}, line {line}: a quote is out of place ({error}). Correct it.") from error
        schema = {LINE: pl.UInt32, MISFIT_WIDTH: pl.UInt32} | dict.fromkeys(map(str, types), pl.String)
        return pl.DataFrame(rows, schema=schema, orient="row")


def encoding_error(place: str, encoding: str) -> EntryError:
    return EntryError(
        f"{place} is not {encoding.upper()} text.",
        f"Save it as CSV in UTF-8, or set encoding {IN_ENTRY}: {COMMON_ENCODINGS}.",
        "encoding",
    )


def _after(chunks: Iterator[bytes], count: int) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk[count:]
        count = max(0, count - len(chunk))


def _has_row_names(rows: list[list[str]], lines: list[str]) -> bool:
    """R's write.table quotes a name before each row, and leaves the header one cell short."""
    is_short = len(rows) > 1 and all(len(row) == len(rows[0]) + 1 and row[0] for row in rows[1:_ROWS_COMPARED])
    # A title of two cells above a table of three would be short too, but then the next row is all words.
    is_short = is_short and count_words(rows[1]) < len(rows[0])
    is_quoted = all(line.startswith('"') for line in lines[:_ROWS_COMPARED])
    return is_short and is_quoted and len(rows[0]) > 1 and any(row[-1] for row in rows[1:]) and all(rows[0])


def _heading(lines: list[str], separator: str, keys: Collection[str]) -> _Heading:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, lines_above = [], [0]
    # Under the wrong separator a wide line is one cell, longer than the csv module allows.
    with suppress(csv.Error):
        for cells in islice(reader, ROWS_SEARCHED):
            rows.append(cells)
            lines_above.append(reader.line_num)
    if not rows:
        return _Heading(separator, Header([], range(1), is_familiar=False), slice(0, 1))
    if _has_row_names(rows, lines):
        rows[0].insert(0, "")
    header = read_header(rows, keys)
    return _Heading(separator, header, slice(lines_above[header.rows.start], lines_above[header.rows.stop]))
