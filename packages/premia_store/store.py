"""The store: <name>/<partition>/<fingerprint>/, each folder written whole or not at all."""

import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from premia_schemas.errors import StoreError
from premia_store.artefact import Address, Artefact, Key
from premia_store.digests import Digests, file_hash
from premia_store.fingerprints import fingerprint
from premia_store.format import mark_format, readable_format

_STAGING = ".staging"


class Transaction:
    def __init__(self, staging: Path) -> None:
        self._staging = staging
        self.staged: list[Artefact] = []

    def put(
        self,
        name: str,
        partition: str,
        key: Key,
        files: Mapping[str, pl.DataFrame | bytes],
        record: Mapping[str, Any],
        parts: Sequence[Address] = (),
    ) -> Address:
        """Stages an artefact. Frames become Parquet files. Put an artefact's parts before it."""
        folder = self._staging / uuid.uuid4().hex
        folder.mkdir(parents=True)
        hashes = {}
        for stem, content in files.items():
            if isinstance(content, bytes):
                (path := folder / stem).write_bytes(content)
            else:
                _write_parquet(content, path := folder / f"{stem}.parquet")
            hashes[path.name] = file_hash(path)
        address = Address(name, partition, fingerprint(key))
        created_at = datetime.now(UTC).isoformat(timespec="microseconds")
        artefact = Artefact(folder, address, key, created_at, hashes, list(parts), dict(record))
        artefact.write_manifest()
        self.staged.append(artefact)
        return address


def _write_parquet(table: pl.DataFrame, path: Path) -> None:
    try:
        with path.open("wb") as file:
            # Scaled floats shrink by under a tenth, for over twice the time.
            table.write_parquet(file, compression="uncompressed", statistics=False)
    except (pl.exceptions.ComputeError, OSError) as error:
        # Polars tells of a full disk only in words.
        if told := re.search(r"([^:]+) \(os error (\d+)\)", str(error)):
            raise OSError(int(told[2]), told[1].strip(), str(path)) from error
        raise


class Store:
    """Any number may read at once. Writers must hold the study's lock, or work for the run that does."""

    def __init__(self, root: Path, digests: Digests) -> None:
        self.root, self._digests = root, digests
        self._whole: dict[Address, Artefact] = {}
        readable_format(root)

    def find(self, address: Address) -> Artefact | None:
        """The artefact, if it and all its parts are exactly as they were written."""
        if address not in self._whole:
            artefact = Artefact.read(self.folder(address))
            if artefact is None or artefact.address != address or not self._is_whole(artefact):
                return None
            self._whole[address] = artefact
        return self._whole[address]

    def part(self, address: Address) -> Artefact:
        """One that an artefact which was found lists among its parts."""
        if (artefact := self.find(address)) is None:
            raise StoreError(f"The stored {address.name} of {address.partition} is damaged. `premia run` rebuilds it.")
        return artefact

    def has_any(self, name: str) -> bool:
        """If not, `find` would give nothing of that name, whatever the key."""
        return (self.root / name).exists()

    def versions(self, name: str, partition: str) -> list[Artefact]:
        """Every version that has a manifest, whole or not, newest first."""
        found = (Artefact.read(folder) for folder in (self.root / name / partition).glob("*"))
        return sorted(filter(None, found), key=lambda artefact: artefact.created_at, reverse=True)

    def latest(self, name: str, partition: str) -> Artefact | None:
        return next(filter(None, (self.find(version.address) for version in self.versions(name, partition))), None)

    def partitions(self) -> list[tuple[str, str]]:
        """Every (name, partition) that has a folder."""
        return sorted((folder.parent.name, folder.name) for folder in self.root.glob("[!.]*/*/"))

    def folder(self, address: Address) -> Path:
        return self.root.joinpath(*address)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """What is put in it appears when the block ends well. Otherwise the store is left as it was."""
        staging = self.root / f"{_STAGING}-{uuid.uuid4().hex}"
        try:
            transaction = Transaction(staging)
            yield transaction
            mark_format(self.root)
            for artefact in transaction.staged:
                target = self.folder(artefact.address)
                target.parent.mkdir(parents=True, exist_ok=True)
                if target.exists():
                    target.rename(staging / uuid.uuid4().hex)
                artefact.folder.rename(target)
                self._whole.pop(artefact.address, None)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            # Only if empty, so that a first run that fails leaves no store.
            with suppress(OSError):
                self.root.rmdir()

    def clear_staging(self) -> None:
        """Removes what a killed writer left behind."""
        for folder in self.root.glob(f"{_STAGING}*"):
            shutil.rmtree(folder, ignore_errors=True)

    def remove_all_but(self, needed: Iterable[Address]) -> tuple[int, int]:
        """Deletes the artefacts that those needed do not rest on. Returns their number and bytes."""
        kept, waiting = set(), list(needed)
        while waiting:
            if (folder := self.folder(waiting.pop())) not in kept:
                kept.add(folder)
                waiting += artefact.parts if (artefact := Artefact.read(folder)) else []
        # Only folders named as the store names them, so that nothing a user put here is touched.
        superseded = [folder for folder in self.root.glob("*/*/" + "[0-9a-f]" * 32) if folder not in kept]
        size = sum(file.stat().st_size for folder in superseded for file in folder.iterdir())
        for folder in superseded:
            shutil.rmtree(folder)
        self._whole.clear()
        return len(superseded), size

    def _is_whole(self, artefact: Artefact) -> bool:
        files = ((artefact.folder / name, digest) for name, digest in artefact.files.items())
        intact = all(file.is_file() and self._digests.of(file) == digest for file, digest in files)
        return intact and all(map(self.find, artefact.parts))
