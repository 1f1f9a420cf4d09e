import pytest

from premia_store.atomic import replacing, write_atomically


def test_a_write_replaces_the_file_whole_or_not_at_all(tmp_path):
    path = tmp_path / "report.html"
    for content in (b"first", b"second"):
        write_atomically(path, content)
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"th")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"second")
