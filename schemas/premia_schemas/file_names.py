"""Which of a folder's files are meant to be read."""

import os
import re
from pathlib import Path

_SETTINGS = "study.toml"
_STUDYS_OWN = ("store", "own_models")
_NOT_DATA = re.compile(
    r"(\.|~\$|read_?me|licen[cs]e\b).*|thumbs\.db|desktop\.ini|__pycache__|__macosx"
    r"|.*\.(md|pdf|docx?|html?|part|partial|crdownload|download|tmp)"
    r"|.*\.(pyc?|ipynb|sh|bat|log|toml|ya?ml|json|png|jpe?g|svg|bak)",
    re.IGNORECASE,
)


def is_data_file(name: str) -> bool:
    """False for hidden files, Excel's lock files, documents, scripts, pictures, and unfinished downloads."""
    return not _NOT_DATA.fullmatch(name)


def files_under(path: Path) -> list[Path]:
    """The file itself, or those of a folder's files that can hold data. A study's results are never among them."""
    if not path.is_dir():
        return [path]
    found: list[Path] = []
    for folder, subfolders, names in os.walk(path):
        entered = [name for name in subfolders if is_data_file(name) and not Path(folder, name, _SETTINGS).exists()]
        subfolders[:] = [name for name in entered if not (_SETTINGS in names and name in _STUDYS_OWN)]
        found += (file for name in names if is_data_file(name) and (file := Path(folder, name)).is_file())
    return sorted(found)
