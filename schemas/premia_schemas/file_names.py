"""Which of a folder's files are meant to be read."""

import re

_NOT_DATA = re.compile(
    r"(\.|~\$|read_?me|licen[cs]e\b).*|thumbs\.db|desktop\.ini"
    r"|.*\.(md|pdf|docx?|html?|part|partial|crdownload|download|tmp)",
    re.IGNORECASE,
)


def is_data_file(name: str) -> bool:
    """Not so: hidden files, Excel's lock files, documents, and downloads that are not yet whole."""
    return not _NOT_DATA.fullmatch(name)
