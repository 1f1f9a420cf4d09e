"""Real `premia` processes, and waiting for things to happen."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

PATIENCE = 300


def eventually(condition, what, pause=0.2):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(pause)
    return result


class Command:
    """A Python module run as a terminal would run it: in a process group of its own."""

    def __init__(self, log, module, arguments, before_start=None, **options):
        def prepare():
            # A background job inherits an ignored Ctrl-C.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            if before_start:
                before_start()

        self._log = log
        with log.open("wb") as file:
            self.process = subprocess.Popen(
                [sys.executable, "-m", module, *map(str, arguments)],
                stdout=file,
                stderr=file,
                start_new_session=True,
                preexec_fn=prepare,
                **options,
            )

    @property
    def output(self):
        return self._log.read_text()

    def has_ended(self):
        return self.process.poll() is not None

    def wait(self):
        return self.process.wait(PATIENCE)

    def wait_for(self, text):
        eventually(lambda: text in self.output or self.has_ended(), repr(text))
        assert text in self.output

    def signal_all(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def family(self):
        """Its living processes, orphans included."""
        found = []
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                if os.getsid(pid) == self.process.pid and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                    found.append(psutil.Process(pid))
        return found

    def kill(self):
        self.signal_all(signal.SIGKILL)
        self.wait()
        eventually(lambda: not self.family(), "the killed processes to go", pause=0.02)


@contextmanager
def commands(folder):
    """Gives a function that starts commands. None of them outlives the block."""
    started = []

    def start(*arguments, module="premia", **options):
        started.append(Command(folder / f"command-{len(started)}.log", module, arguments, **options))
        return started[-1]

    try:
        yield start
    finally:
        for command in started:
            command.kill()
