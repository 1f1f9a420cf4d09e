"""Which of a folder's files are meant to be read."""

import re

_NOT_DATA = re.compile(
    r"(\.|~\$|read_?me|licen[cs]e\b).*|thumbs\.db|desktop\.ini|__pycache__|__macosx"
    r"|.*\.(md|pdf|docx?|html?|part|partial|crdownload|download|tmp)"
    r"|.*\.(pyc?|ipynb|sh|bat|log|toml|ya?ml|json|png|jpe?g|svg|bak)",
    re.IGNORECASE,
)


def is_data_file(name: str) -> bool:
    """Not so: hidden files, Excel's lock files, documents, scripts, pictures, and unfinished downloads."""
    return not _NOT_DATA.fullmatch(name)
