"""The store: <name>/<partition>/<fingerprint>/, each folder written whole or not at all."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from premia_store.artefact import Address, Artefact
from premia_store.digests import Digests
from premia_store.format import mark_format, readable_format
from premia_store.transaction import Transaction

_STAGING = ".staging"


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
