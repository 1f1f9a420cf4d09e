"""Artefacts that are written aside, to enter the store together."""

import io
import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl
import xxhash

from premia_store.artefact import Address, Artefact, Basis
from premia_store.fingerprints import fingerprint


class Transaction:
    def __init__(self, staging: Path) -> None:
        self._staging = staging
        self.staged: list[Artefact] = []

    def put(
        self,
        name: str,
        partition: str,
        basis: Basis,
        files: Mapping[str, pl.DataFrame | bytes],
        facts: Mapping[str, Any],
        parts: Sequence[Address] = (),
    ) -> Address:
        """Stages an artefact. Frames become `<key>.parquet`. Put an artefact's parts before it."""
        folder = self._staging / uuid.uuid4().hex
        folder.mkdir(parents=True)
        hashes = {}
        for key, content in files.items():
            file_name, data = (key, content) if isinstance(content, bytes) else (f"{key}.parquet", _parquet(content))
            (folder / file_name).write_bytes(data)
            hashes[file_name] = xxhash.xxh3_128_hexdigest(data)
        address = Address(name, partition, fingerprint(basis))
        created_at = datetime.now(UTC).isoformat(timespec="microseconds")
        artefact = Artefact(folder, address, basis, created_at, hashes, list(parts), dict(facts))
        artefact.write_manifest()
        self.staged.append(artefact)
        return address


def _parquet(table: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    # Scaled floats shrink by under a tenth, for over twice the time.
    table.write_parquet(buffer, compression="uncompressed", statistics=False)
    return buffer.getvalue()
