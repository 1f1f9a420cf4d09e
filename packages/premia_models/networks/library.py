"""Loads TensorFlow, set up so that a network is the same on any number of cores."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile

__all__ = ["tf"]

_NOTICES = re.compile(rb".*(oneDNN custom operations are on|All log messages before absl::InitializeLog).*\n")


@contextmanager
def _without_notices() -> Iterator[None]:
    """No setting silences these, which TensorFlow writes as it loads. Whatever else it says is passed on."""
    sys.stderr.flush()
    with TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as errors:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(errors.fileno(), 2)
            held.seek(0)
            errors.write(_NOTICES.sub(b"", held.read()))


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Without oneDNN, a step takes twice as long.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
# Sums are split by the number of threads, so a network gets one. The cores train several networks at once instead.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
# Or it would take all of a GPU's memory, and leave none for the trees.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

with _without_notices():
    import tensorflow as tf
