"""One immutable folder of the store, and the manifest that describes it."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import polars as pl

from premia_store.fingerprints import fingerprint

MANIFEST = "manifest.json"

# Named fingerprints of everything an artefact is made from. Comparing two says why one is stale.
Basis = dict[str, str]


class Address(NamedTuple):
    name: str
    partition: str
    fingerprint: str


@dataclass(frozen=True)
class Artefact:
    folder: Path
    address: Address
    basis: Basis
    created_at: str
    files: dict[str, str]
    """Each file's hash."""
    parts: list[Address]
    """Other artefacts without which this one is not whole."""
    facts: dict[str, Any]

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
            "basis": self.basis,
            "created_at": self.created_at,
            "premia": _release(),
            "files": self.files,
            "parts": self.parts,
            "facts": self.facts,
        }
        # Hashed as it will be read back: keys that were numbers sort differently as text.
        content = json.loads(json.dumps(content))
        (self.folder / MANIFEST).write_text(json.dumps({"hash": fingerprint(content), "content": content}, indent=1))

    @property
    def table_names(self) -> list[str]:
        return [name.removesuffix(".parquet") for name in self.files if name.endswith(".parquet")]

    def table(self, name: str, columns: list[str] | None = None) -> pl.DataFrame:
        # Not memory-mapped, and no glob: a study's folder may have brackets in its name.
        with (self.folder / f"{name}.parquet").open("rb") as file:
            return pl.read_parquet(file, columns=columns, memory_map=False)

    def read_bytes(self, file_name: str) -> bytes:
        return (self.folder / file_name).read_bytes()


@cache
def _release() -> str:
    """Nothing depends on it. It lets a later release tell which results a fault of this one reached."""
    from importlib.metadata import version

    return version("premia")
