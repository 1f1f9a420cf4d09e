"""Paths as users write them, and what the operating system refuses as a message that they can act on."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from premia_schemas.errors import StoreError


def absolute(path: str | os.PathLike[str], start: Path = Path()) -> Path:
    # Path.expanduser raises on a name like Excel's ~$Book.xlsx.
    return (start / os.path.expanduser(path)).resolve()  # noqa: PTH111


@contextmanager
def explaining_os_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = (
            "Free some space and run again; finished fits are kept." if full else "Check the path and its permissions."
        )
        raise StoreError(f"{error.strerror or error}{where}. {remedy}") from error
    except MemoryError as error:
        raise StoreError("Out of memory. Use fewer characteristics or years; finished fits are kept.") from error
