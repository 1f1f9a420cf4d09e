"""Hashes of files, remembered while a file stays untouched, so that gigabytes are not read to learn nothing."""

import contextlib
import hashlib
import json
import os
import sys
import time
from pathlib import Path

import xxhash

from premia_schemas.file_names import files_under
from premia_store.atomic import write_atomically
from premia_store.fingerprints import fingerprint

# A file can change again within one tick of its clock without its times showing it.
_SETTLED_NS = 2_000_000_000


def changed_ns(status: os.stat_result) -> int:
    """When a file last changed. On Windows ctime is when it was made, so an edit that puts mtime back goes unseen."""
    return max(status.st_mtime_ns, status.st_ctime_ns) if sys.platform == "win32" else status.st_ctime_ns


def stamps(path: Path) -> list[list[int]]:
    """Change whenever the content may have. The time of change catches edits that put the old mtime back."""
    found = (file.stat() for file in files_under(path))
    return [[status.st_size, status.st_mtime_ns, changed_ns(status), status.st_ino] for status in found]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return str(hashlib.file_digest(file, xxhash.xxh3_128).hexdigest())


class Digests:
    def __init__(self, cache_file: Path) -> None:
        self._cache_file, self._changed = cache_file, False
        self._known: dict[str, list[int | str]] = {}
        # It is only a cache: without it, files are hashed again.
        with contextlib.suppress(OSError, ValueError, TypeError):
            self._known = {name: list(entry) for name, entry in dict(json.loads(cache_file.read_bytes())).items()}

    def of(self, path: Path) -> str:
        if path.is_dir():
            return fingerprint({file.relative_to(path).as_posix(): self.of(file) for file in files_under(path)})
        (before,), known = stamps(path), self._known.get(str(path), [])
        if known[:-1] == before:
            return str(known[-1])
        settled = time.time_ns() - before[2] > _SETTLED_NS
        digest = file_hash(path)
        if settled:
            self._known[str(path)], self._changed = [*before, digest], True
        return digest

    def save(self) -> None:
        if self._changed:
            present = {name: entry for name, entry in self._known.items() if Path(name).exists()}
            with contextlib.suppress(OSError):
                self._cache_file.parent.mkdir(exist_ok=True)
                write_atomically(self._cache_file, json.dumps(present).encode())
            self._changed = False
