"""Keeps Ctrl-C from being lost, or from passing for a failure."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_RETRY_SECONDS = 0.2


@contextmanager
def insisting_on_interrupts() -> Iterator[None]:
    """Once interrupted, the block ends with that interrupt, whatever became of it inside.

    Libraries turn one into an error of their own, and Python discards one that lands in a finaliser or in a
    callback from C, such as XGBoost's data feed. A discarded one is sent again.
    """
    usual_handler, usual_hook = signal.getsignal(signal.SIGINT), sys.unraisablehook
    if not callable(usual_handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    interrupts: list[BaseException] = []
    retries: list[threading.Timer] = []

    def remember(number: int, frame: FrameType | None) -> None:
        try:
            usual_handler(number, frame)
        except BaseException as interrupt:
            interrupts.append(interrupt)
            raise

    def send_again(discarded: "sys.UnraisableHookArgs") -> None:
        if discarded.exc_value in interrupts:
            retries.append(threading.Timer(_RETRY_SECONDS, _thread.interrupt_main))
            retries[-1].start()
        else:
            usual_hook(discarded)

    signal.signal(signal.SIGINT, remember)
    sys.unraisablehook = send_again
    try:
        yield
    finally:
        for retry in retries:
            retry.cancel()
        sys.unraisablehook = usual_hook
        signal.signal(signal.SIGINT, usual_handler)
        if interrupts:
            raise interrupts[0]
