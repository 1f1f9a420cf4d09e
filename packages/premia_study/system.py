"""Paths as users write them, the cores and memory at hand, and the system's refusals as messages to act on."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from premia_schemas.errors import StoreError


def absolute(path: str | os.PathLike[str], start: Path = Path()) -> Path:
    # Path.expanduser raises on a name like Excel's ~$Book.xlsx.
    return (start / os.path.expanduser(path)).resolve()  # noqa: PTH111


def usable_cores() -> int:
    import polars as pl

    # polars counts the cores that this process may really use, container limits included.
    return pl.thread_pool_size()


def free_memory() -> float:
    """In bytes, within any limit that a container or a batch system sets."""
    import psutil

    free = [psutil.virtual_memory().available]
    with suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip())
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):
                limit = int(Path("/sys/fs/cgroup", folder, "memory.max").read_text())
                free.append(limit - psutil.Process().memory_info().rss)
    return float(min(free))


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
