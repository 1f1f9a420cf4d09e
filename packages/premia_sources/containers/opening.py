"""Opens a path or a frame as tables. The format is told from the first bytes, never from the extension."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import polars as pl

from premia_schemas.errors import EntryError, InputError
from premia_schemas.file_names import files_under, is_data_file
from premia_schemas.input_settings import InputFile
from premia_sources.containers import limits
from premia_sources.containers.frames import FrameTable
from premia_sources.containers.named_values import with_a_column_a_name
from premia_sources.containers.table import Table, UnreadableTable, blaming
from premia_sources.containers.text import Opener, TextTable
from premia_sources.containers.two_levels import as_long_table
from premia_sources.containers.typed import ParquetTable, SasTable, StataTable, r_table, readable
from premia_sources.containers.workbook import sheet_tables

_SIGNATURES = {
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]1AY",
    "xz": rb"\xfd7zXZ",
    "parquet": rb"PAR1",
    "feather": rb"ARROW1",
    "r": rb"RD[XAB][23]\r?\n|[XB]\n\x00{0,3}[\x02\x03]",
    "xls": rb"\xd0\xcf\x11\xe0",
    "stata": rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\x00",
    "sas": rb"\x00{12}\xc2\xea\x81\x60",
    "xpt": rb"HEADER RECORD\*{7}LIB",
}
_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
_SIGNATURE_BYTES = 64


class _File(NamedTuple):
    name: str
    opener: Opener
    limit: int
    path: Path | None = None
    """None inside an archive."""


def open_tables(
    name: str, entry: InputFile, keys: Collection[str], frame: Any = None, for_study: bool = False
) -> list[Table]:
    """One table for a file, or for a `frame` in its place; for a folder or a zip, one for each file under it.

    `keys` are the bare names that mark a row as the header. Among several files, an empty one is left out and a
    damaged one refused. But `for_study` each gives an `UnreadableTable`, a workbook may have a sheet for each
    ticker, and a table of names and values gets a column for each name.
    """

    def reshaped(table: Table) -> Table:
        with blaming(table.name, table.is_file):
            return with_a_column_a_name(as_long_table(table), entry) if for_study else as_long_table(table)

    if frame is not None:
        with blaming(name, is_file=False):
            return [reshaped(FrameTable(name, frame))]
    path = Path(entry.path)
    with blaming(name):
        if not path.exists():
            raise InputError(f"{path} does not exist. Correct the path, or remove it from the inputs.")
        if path.is_dir():
            members = files_under(path)
            limits.check_count(name, len(members), limits.MAX_FILES, "files")
            named = {f"{name}/{member.relative_to(path).as_posix()}": member for member in members}
            files = [file for member_name, member in named.items() for file in _unpacked(member_name, member)]
        elif path.is_file():
            files = _unpacked(name, path)
        else:
            raise InputError(f"{path} is neither a file nor a folder. Save its content to a file.")
    tables: list[Table] = []
    for file in files:
        try:
            found = _tables(file, keys, entry, for_study)
        except InputError as error:
            # A file that only wants a setting is no failed download.
            if not for_study or len(files) == 1 or isinstance(error, EntryError):
                raise
            tables.append(UnreadableTable(file.name, str(error)))
            continue
        for table in found:
            if any(table.header):
                tables.append(reshaped(table))
            elif for_study:
                tables.append(UnreadableTable(table.name, f"{table.name} is empty."))
    if all(isinstance(table, UnreadableTable) for table in tables):
        raise InputError(
            f"{name} is empty or cannot be read. Check that it is the one you meant, and that it was copied whole."
        )
    return tables


def _format(head: bytes) -> str:
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, head)), "text")


def _unpacked(name: str, path: Path) -> list[_File]:
    size = path.stat().st_size
    limits.check_size(name, size, limits.MAX_FILE_BYTES)
    limit = limits.unpacked_limit(size)
    with path.open("rb") as stream:
        file_format = _format(stream.read(_SIGNATURE_BYTES))
    if file_format in _DECOMPRESSORS:
        return [_File(name, partial(_DECOMPRESSORS[file_format], path), limit)]
    if file_format == "zip":
        with zipfile.ZipFile(path) as archive:
            if not _is_workbook(archive):
                return _members(name, path, archive, limit)
    return [_File(name, lambda: path.open("rb"), limits.MAX_FILE_BYTES, path)]


def _members(name: str, path: Path, archive: zipfile.ZipFile, limit: int) -> list[_File]:
    limits.check_count(name, len(archive.infolist()), limits.MAX_FILES, "files")
    limits.check_size(name, _unpacked_size(archive), limit)
    members = sorted(
        member for member in archive.namelist() if not member.endswith("/") and is_data_file(PurePosixPath(member).name)
    )
    return [_File(f"{name}/{member}", partial(_open_member, path, member), limit) for member in members]


@contextmanager
def _open_member(path: Path, member: str) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
        yield stream


def _is_workbook(archive: zipfile.ZipFile) -> bool:
    return not {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}.isdisjoint(archive.namelist())


def _unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def _tables(file: _File, keys: Collection[str], entry: InputFile, for_study: bool) -> Sequence[Table]:
    with blaming(file.name):
        with file.opener() as stream:
            head = stream.read(_SIGNATURE_BYTES)
        match _format(head):
            case "text":
                return [TextTable(file.name, file.opener, keys, file.limit, entry.encoding)]
            case "parquet":
                return [ParquetTable(file.name, _content(file))]
            case "feather":
                return [FrameTable(file.name, pl.read_ipc(_in_memory(file)))]
            case "stata":
                return [StataTable(file.name, _content(file), head, entry.encoding)]
            case "sas" | "xpt" as file_format:
                return [SasTable(file.name, _content(file), file_format == "xpt", entry.encoding)]
            case "r":
                return [r_table(file.name, _in_memory(file), entry.sheet, entry.encoding)]
            case file_format:
                content = _content(file)
                _check_workbook(file.name, content, file_format)
                return sheet_tables(file.name, content, keys, entry.sheet, for_study)


def _content(file: _File) -> Path | bytes:
    """Binary formats are read out of order, so one inside an archive is unpacked into memory."""
    return file.path or _in_memory(file)


def _in_memory(file: _File) -> bytes:
    limit = min(file.limit, limits.MAX_IN_MEMORY_BYTES)
    limits.check_size(file.name, file.path.stat().st_size if file.path else 0, limit)
    content = bytearray()
    with file.opener() as stream:
        while chunk := stream.read(16 * limits.MIB):
            content += chunk
            limits.check_size(file.name, len(content), limit)
    return bytes(content)


def _check_workbook(name: str, content: Path | bytes, file_format: str) -> None:
    size = content.stat().st_size if isinstance(content, Path) else len(content)
    limit = min(limits.unpacked_limit(size), limits.MAX_IN_MEMORY_BYTES)
    if file_format == "xls":
        return limits.check_size(name, size, limit)
    if file_format == "zip":
        with zipfile.ZipFile(readable(content)) as archive:
            if _is_workbook(archive):
                return limits.check_size(name, _unpacked_size(archive), limit)
    raise InputError(f"{name} is an archive inside an archive. Unpack the outer one first.")
