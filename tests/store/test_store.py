import errno
import json
from pathlib import Path

import polars as pl
import pytest

from premia_schemas.errors import StoreError
from premia_store.digests import Digests
from premia_store.fingerprints import fingerprint
from premia_store.format import FORMAT_VERSION
from premia_store.store import Store

TABLE = pl.DataFrame({"stock": ["a", "b"], "forecast": [0.5, None]})


@pytest.fixture
def reopen(tmp_path):
    """The store as another process would see it. The brackets would upset a glob."""
    return lambda: Store(tmp_path / "store [1]", Digests(tmp_path / "digests.json"))


def put(store, seed="0", name="fit", parts=()):
    with store.transaction() as transaction:
        files = {"rows": TABLE, "model.bin": b"weights"}
        return transaction.put(name, "1987", {"seed": seed}, files, {"seconds": 1.5}, parts)


def test_what_is_put_is_found(reopen):
    artefact = reopen().find(put(reopen()))
    assert artefact.table("rows").equals(TABLE)
    assert artefact.contents["model.bin"] == b"weights"
    assert (artefact.key, artefact.record, list(artefact.tables)) == (
        {"seed": "0"},
        {"seconds": 1.5},
        ["rows"],
    )


@pytest.mark.parametrize("name", ["rows.parquet", "model.bin", "manifest.json"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"[]"),
        lambda path: path.write_bytes(path.read_bytes()[:-1]),
        lambda path: (path.unlink(), path.mkdir()),
    ],
    ids=["deleted", "emptied", "replaced", "truncated", "a folder"],
)
def test_damage_hides_an_artefact_and_those_built_on_it_until_it_is_put_again(name, damage, reopen):
    part = put(reopen())
    whole = put(reopen(), name="forecasts", parts=[part])
    damage(reopen().folder(part) / name)
    store = reopen()
    assert (store.find(part), store.find(whole)) == (None, None)
    put(store)
    assert store.find(whole).parts == [part]


def test_an_edited_fact_is_noticed(reopen):
    address = put(reopen())
    manifest = reopen().folder(address) / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"seconds": 1.5', '"seconds": 1.6'))
    assert reopen().find(address) is None


def test_an_artefact_under_another_address_is_not_taken_for_it(reopen):
    store = reopen()
    other = (address := put(store))._replace(fingerprint="0" * 32)
    store.folder(address).rename(store.folder(other))
    assert store.find(other) is None


def test_a_failed_transaction_leaves_nothing(reopen):
    store = reopen()
    with pytest.raises(KeyboardInterrupt), store.transaction() as transaction:
        transaction.put("fit", "1987", {}, {"rows": TABLE}, {})
        raise KeyboardInterrupt
    assert not store.root.exists()


def test_a_full_disk_leaves_the_store_as_it_was(reopen, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    put(store := reopen())
    before = sorted(store.root.rglob("*"))
    monkeypatch.setattr(Path, "write_text", refuse)
    with pytest.raises(OSError, match="No space"):
        put(store, seed="1")
    assert sorted(store.root.rglob("*")) == before


def test_what_a_killed_run_staged_is_ignored_and_then_cleared(reopen):
    (leftover := reopen().root / ".staging" / "half").mkdir(parents=True)
    assert reopen().partitions() == []
    reopen().clear_staging()
    assert not leftover.parent.exists()


def test_the_latest_is_the_newest_that_is_whole(reopen):
    old, new = put(reopen()), put(reopen(), seed="1")
    assert reopen().latest("fit", "1987").address == new
    (reopen().folder(new) / "model.bin").unlink()
    assert [version.address for version in reopen().versions("fit", "1987")] == [new, old]
    assert reopen().latest("fit", "1987").address == old


def test_removal_spares_parts_and_a_users_own_files(reopen):
    store = reopen()
    part, spare = put(store), put(store, seed="1")
    whole = put(store, name="forecasts", parts=[part])
    (own := store.root / "fit/1987/plots").mkdir()
    size = sum(file.stat().st_size for file in store.folder(spare).iterdir())
    assert store.remove_all_but([whole]) == (1, size)
    assert (bool(store.find(whole)), store.find(spare), own.exists()) == (True, None, True)


def test_a_newer_format_is_refused_and_a_damaged_marker_restored(reopen):
    put(reopen())
    marker = reopen().root / "format.json"
    marker.write_text("{")
    put(reopen(), seed="1")
    assert json.loads(marker.read_text()) == {"format": FORMAT_VERSION}
    marker.write_text(json.dumps({"format": FORMAT_VERSION + 1}))
    with pytest.raises(StoreError, match="Upgrade premia"):
        reopen()


def test_a_store_that_became_newer_while_open_is_not_written_to(reopen):
    put(store := reopen())
    (store.root / "format.json").write_text(json.dumps({"format": FORMAT_VERSION + 1}))
    before = {path: path.is_file() and path.read_bytes() for path in store.root.rglob("*")}
    with pytest.raises(StoreError, match="Upgrade premia"):
        put(store, seed="1")
    assert {path: path.is_file() and path.read_bytes() for path in store.root.rglob("*")} == before


def test_a_manifest_may_gain_fields_within_a_format(reopen):
    address = put(reopen())
    path = reopen().folder(address) / "manifest.json"
    content = json.loads(path.read_text())["content"]
    assert list(content) == ["address", "basis", "created_at", "premia", "files", "parts", "facts"]
    content["host"] = "a laptop"
    path.write_text(json.dumps({"hash": fingerprint(content), "content": content}))
    assert reopen().find(address).record == {"seconds": 1.5}
