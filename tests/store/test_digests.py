import hashlib
import os
import time
from types import SimpleNamespace

import pytest

from premia_store.digests import Digests


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "data.csv").write_text("one")
    return path


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache" / "digests.json"


@pytest.fixture
def remembered(file, cache, monkeypatch):
    """The file's hash, taken once the file had long been still."""
    monkeypatch.setattr(time, "time_ns", lambda: file.stat().st_ctime_ns + 10**10)
    digests = Digests(cache)
    digest = digests.of(file)
    digests.save()
    return digest


def test_an_untouched_file_is_not_read_again(file, cache, remembered, monkeypatch):
    monkeypatch.delattr(hashlib, "file_digest")
    assert Digests(cache).of(file) == remembered


def test_an_edit_is_noticed_though_size_and_time_are_put_back(file, cache, remembered):
    before = file.stat()
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_text("two")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert Digests(cache).of(file) != remembered


def test_a_file_just_written_is_not_remembered(file, cache, monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: file.stat().st_ctime_ns)
    digests = Digests(cache)
    digests.of(file)
    digests.save()
    assert not cache.exists()


def test_on_windows_a_file_made_long_ago_and_just_edited_is_not_remembered(file, cache, monkeypatch):
    edited = file.stat().st_ctime_ns + 10**12
    os.utime(file, ns=(edited, edited))
    monkeypatch.setattr(time, "time_ns", lambda: edited)
    monkeypatch.setattr("premia_store.digests.sys", SimpleNamespace(platform="win32"))
    digests = Digests(cache)
    digests.of(file)
    digests.save()
    assert not cache.exists()


@pytest.mark.parametrize("rubbish", ["", "{", "[1]", "7", '{"a": 1}'])
def test_a_damaged_cache_is_ignored(rubbish, file, cache, remembered):
    cache.write_text(rubbish)
    assert Digests(cache).of(file) == remembered


def test_a_folder_is_hashed_by_its_visible_files_names_and_content(file, tmp_path, cache):
    digests = Digests(cache)
    first = digests.of(tmp_path)
    (tmp_path / ".DS_Store").write_text("hidden")
    assert digests.of(tmp_path) == first
    file.rename(tmp_path / "other.csv")
    assert digests.of(tmp_path) != first
