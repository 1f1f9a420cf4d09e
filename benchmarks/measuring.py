"""Clocks and peak memory. Linux only."""

import os
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path


def alone(work, *arguments):
    """In a new process, so that peak memory and import times are its own."""
    print(work.__name__, file=sys.stderr, flush=True)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


@contextmanager
def timed(seconds: dict, part: str):
    started = time.perf_counter()
    yield
    seconds[part] = time.perf_counter() - started
    print(f"  {part}: {seconds[part]:.1f} s", file=sys.stderr, flush=True)


def seconds_and_result(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def peak_gigabytes() -> float:
    """Resident memory at its highest since the last call."""
    kibibytes = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    Path("/proc/self/clear_refs").write_text("5")
    return kibibytes * 1024 / 1e9


def command(*arguments):
    """The seconds and peak gigabytes of a premia command."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "premia", *map(str, arguments)], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"premia {arguments[0]} failed")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9
