import textwrap

import pytest

from premia_schemas.errors import InputError
from premia_schemas.input_settings import InputFile
from premia_schemas.reading_settings import ReadingSettings
from premia_sources.reading import read_inputs


@pytest.fixture
def write(tmp_path):
    """Writes indented text, or bytes as they are, and returns the path."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return path

    return write


@pytest.fixture(scope="session")
def read():
    """Reads paths, which all get the `entry` settings, and ready-made entries."""

    def read(*files, settings=None, characteristics=None, **entry):
        entries = [file if isinstance(file, InputFile) else InputFile(path=str(file), **entry) for file in files]
        return read_inputs(entries, ReadingSettings(**settings or {}), characteristics)

    return read


@pytest.fixture(scope="session")
def refusal(read):
    def refusal(*files, **options):
        with pytest.raises(InputError) as caught:
            read(*files, **options)
        return str(caught.value)

    return refusal


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Makes a small file take the path of a large one."""
    monkeypatch.setattr("premia_sources.containers.line_blocks.MAX_BLOCK_BYTES", 64)
    monkeypatch.setattr("premia_sources.fields._RUN_ROWS", 4)
