"""Keeps Ctrl-C from being lost."""

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_RETRY_SECONDS = 0.2


@contextmanager
def insisting_on_interrupts() -> Iterator[None]:
    """Python discards an interrupt that lands in a finaliser, or in a callback from C such as XGBoost's
    data feed. This sends it again, and puts it in place of any error that the broken callback causes."""
    lost: list[BaseException] = []
    retries: list[threading.Timer] = []
    usual = sys.unraisablehook

    def notice(unraisable: "sys.UnraisableHookArgs") -> None:
        error = unraisable.exc_value
        if error is None or isinstance(error, Exception):
            usual(unraisable)
            return
        lost.append(error)
        retries.append(threading.Timer(_RETRY_SECONDS, _thread.interrupt_main))
        retries[-1].start()

    sys.unraisablehook = notice
    try:
        yield
    finally:
        sys.unraisablehook = usual
        for retry in retries:
            retry.cancel()
        if lost:
            raise lost[0]
