from pathlib import Path

import pytest

from premia_store.atomic import write_atomically


def test_a_write_replaces_the_file_whole_or_not_at_all(tmp_path, monkeypatch):
    def write_half(path, data):
        path.write_text(data.decode()[:2])
        raise KeyboardInterrupt

    path = tmp_path / "report.html"
    for content in (b"first", b"second"):
        write_atomically(path, content)
    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(KeyboardInterrupt):
        write_atomically(path, b"third")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"second")
