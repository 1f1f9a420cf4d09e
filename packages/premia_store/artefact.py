"""One immutable folder of the store, and the manifest that describes it."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import polars as pl

from premia_store.fingerprints import fingerprint

MANIFEST = "manifest.json"

# Named fingerprints of everything an artefact is made from. Comparing two says why one is stale.
Key = dict[str, str]
Content = TypeVar("Content")


class Address(NamedTuple):
    name: str
    partition: str
    fingerprint: str


@dataclass(frozen=True)
class Artefact:
    folder: Path
    address: Address
    key: Key
    created_at: str
    files: dict[str, str]
    """Each file's hash."""
    parts: list[Address]
    """Other artefacts without which this one is not whole."""
    record: dict[str, Any]
    """JSON values, which `premia_schemas.records` gives types to."""

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """None if the manifest is missing, damaged or edited."""
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            content = manifest["content"]
            if manifest["hash"] != fingerprint(content):
                return None
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, KeyError, TypeError):
            return None
        address, parts = Address(*content["address"]), [Address(*part) for part in content["parts"]]
        return cls(folder, address, content["basis"], content["created_at"], content["files"], parts, content["facts"])

    def write_manifest(self) -> None:
        content = {
            "address": self.address,
            "basis": self.key,
            "created_at": self.created_at,
            "premia": _release(),
            "files": self.files,
            "parts": self.parts,
            "facts": self.record,
        }
        # Hashed as it will be read back: keys that were numbers sort differently as text.
        content = json.loads(json.dumps(content))
        (self.folder / MANIFEST).write_text(json.dumps({"hash": fingerprint(content), "content": content}, indent=1))

    @property
    def tables(self) -> Mapping[str, pl.DataFrame]:
        return _OnDemand(
            [name.removesuffix(".parquet") for name in self.files if name.endswith(".parquet")], self.table
        )

    @property
    def contents(self) -> Mapping[str, bytes]:
        return _OnDemand(list(self.files), lambda name: (self.folder / name).read_bytes())

    def table(self, name: str, columns: list[str] | None = None) -> pl.DataFrame:
        # Not memory-mapped, and no glob: a study's folder may have brackets in its name.
        with (self.folder / f"{name}.parquet").open("rb") as file:
            return pl.read_parquet(file, columns=columns, memory_map=False)


class _OnDemand(Mapping[str, Content]):
    """Reads a file each time that it is asked for."""

    def __init__(self, names: list[str], read: Callable[[str], Content]) -> None:
        self._names, self._read = names, read

    def __getitem__(self, name: str) -> Content:
        if name not in self._names:
            raise KeyError(name)
        return self._read(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@cache
def _release() -> str:
    """Nothing depends on it. It lets a later release tell which results a fault of this one reached."""
    from importlib.metadata import version

    return version("premia")
