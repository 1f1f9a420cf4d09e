"""Opens a path as tables. The format is told from the first bytes, never from the extension."""

import gzip
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast

from premia_schemas.errors import InputError
from premia_schemas.file_names import files_under, is_data_file
from premia_schemas.input_settings import InputFile
from premia_sources.containers import limits
from premia_sources.containers.table import Table, blaming
from premia_sources.containers.text import HEAD_BYTES, Opener, TextTable
from premia_sources.containers.two_levels import as_long_table
from premia_sources.containers.typed import ParquetTable, SasTable, StataTable, readable
from premia_sources.containers.workbook import SheetTable

_SIGNATURES = {
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "gzip": rb"\x1f\x8b",
    "parquet": rb"PAR1",
    "xls": rb"\xd0\xcf\x11\xe0",
    "stata": rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\x00",
    "sas": rb"\x00{12}\xc2\xea\x81\x60",
    "xpt": rb"HEADER RECORD\*{7}LIB",
}


class _File(NamedTuple):
    name: str
    opener: Opener
    limit: int
    path: Path | None = None
    """None inside an archive."""


def open_tables(name: str, entry: InputFile, keys: Collection[str]) -> list[Table]:
    """One table for a file; for a folder or a zip, one for each file under it that is not empty.

    `keys` are the bare names that mark a row as the header.
    """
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
    tables = [as_long_table(table) for file in files if (table := _table(file, keys, entry.sheet))]
    if not tables:
        raise InputError(f"{name} is empty. Check that it is the one you meant, and that it was copied whole.")
    return tables


def _format(head: bytes) -> str:
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, head)), "text")


def _unpacked(name: str, path: Path) -> list[_File]:
    size = path.stat().st_size
    limits.check_size(name, size, limits.MAX_FILE_BYTES)
    limit = limits.unpacked_limit(size)
    with path.open("rb") as stream:
        file_format = _format(stream.read(32))
    if file_format == "gzip":
        return [_File(name, lambda: cast(IO[bytes], gzip.open(path)), limit)]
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


def _table(file: _File, keys: Collection[str], sheet: str | None) -> Table | None:
    with blaming(file.name):
        with file.opener() as stream:
            head = stream.read(HEAD_BYTES)
        match _format(head):
            case "text":
                return TextTable(file.name, head, file.opener, keys, file.limit) if head.strip() else None
            case "parquet":
                return ParquetTable(file.name, _content(file))
            case "stata":
                return StataTable(file.name, _content(file))
            case "sas" | "xpt" as file_format:
                return SasTable(file.name, _content(file), is_transport=file_format == "xpt")
            case file_format:
                content = _content(file)
                _check_workbook(file.name, content, file_format)
                return SheetTable(file.name, content, keys, sheet)


def _content(file: _File) -> Path | bytes:
    """Binary formats are read out of order, so one inside an archive is unpacked into memory."""
    if file.path:
        return file.path
    limit = min(file.limit, limits.MAX_IN_MEMORY_BYTES)
    with file.opener() as stream:
        content = stream.read(limit + 1)
    limits.check_size(file.name, len(content), limit)
    return content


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
