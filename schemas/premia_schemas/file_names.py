"""Which of a folder's files are meant to be read."""

import re
from pathlib import Path

_NOT_DATA = re.compile(
    r"(\.|~\$|read_?me|licen[cs]e\b).*|thumbs\.db|desktop\.ini|__pycache__|__macosx"
    r"|.*\.(md|pdf|docx?|html?|part|partial|crdownload|download|tmp)"
    r"|.*\.(pyc?|ipynb|sh|bat|log|toml|ya?ml|json|png|jpe?g|svg|bak)",
    re.IGNORECASE,
)


def is_data_file(name: str) -> bool:
    """Not so: hidden files, Excel's lock files, documents, scripts, pictures, and unfinished downloads."""
    return not _NOT_DATA.fullmatch(name)


def files_under(path: Path) -> list[Path]:
    """The file itself, or those of a folder's files that can hold data."""
    if not path.is_dir():
        return [path]
    found = (file for file in path.rglob("*") if file.is_file())
    return sorted(file for file in found if all(map(is_data_file, file.relative_to(path).parts)))
