"""Serves a study's Dagster UI, with its daemon, on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from premia.assets.graph import REPORT_ADDRESS
from premia.assets.shape import GraphShape
from premia.folder.arrivals import arriving_file, file_stamps
from premia.folder.workspace import Workspace
from premia.running import find_the_years
from premia.ui.history import catch_up, dagster_home
from premia.ui.report import serving_report
from premia_schemas.errors import PremiaError, SettingsError
from premia_study.progress import watch
from premia_study.settings import ASSET_NAMES

HOST = "127.0.0.1"
_MODULE = "premia.definitions"
_GRACE_SECONDS = 3
_LOOK_EVERY_SECONDS = 1


class Server:
    def __init__(self, workspace: Workspace, home: Path, port: int, report: str) -> None:
        self.log, self._port = workspace.private_folder / "ui.log", port
        command = [sys.executable, "-m", "dagster", "dev", "--module-name", _MODULE]
        command += ["--host", HOST, "--port", str(port), "--log-level", "warning"]
        study = {"DAGSTER_HOME": str(home), "PREMIA_STUDY": str(workspace.folder), REPORT_ADDRESS: report}
        with self.log.open("wb") as log:
            self._process = psutil.Popen(
                command, cwd=home, env=os.environ | study, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._family: set[psutil.Process] = {self._process}
        _pid_file(home).write_text(str(self._process.pid))

    def is_running(self) -> bool:
        """Also notes its descendants, which could not be found any more once their parent had died."""
        self._family = _with_descendants(self._family)
        return self._process.poll() is None

    def answers(self) -> bool:
        return self._ask("{ version }")

    def reload(self) -> bool:
        """What the button `Reload definitions` does. Runs in progress go on."""
        return self._ask(
            f'mutation {{ reloadRepositoryLocation(repositoryLocationName: "{_MODULE}") {{ __typename }} }}'
        )

    def stop(self) -> None:
        _stop(self._family)

    def _ask(self, query: str) -> bool:
        # Not urllib, which would send even this through a proxy named in the environment.
        with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, self._port, timeout=60)) as link:
            link.request("POST", "/graphql", json.dumps({"query": query}), {"Content-Type": "application/json"})
            return link.getresponse().status == 200
        return False


def stop_abandoned_server(home: Path) -> None:
    """Dagster outlives a `premia ui` that is killed outright. Call this only while holding the UI's lock."""
    with suppress(OSError, ValueError, psutil.Error):
        process = psutil.Process(int(_pid_file(home).read_text()))
        if _MODULE in process.cmdline() and home.samefile(process.cwd()):
            _stop({process})


def _pid_file(home: Path) -> Path:
    return home / "server.pid"


def _with_descendants(processes: set[psutil.Process]) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    for process in sorted(processes, key=lambda process: process.pid):
        with suppress(psutil.Error):
            if process not in found and process.is_running():
                found |= {process, *process.children(recursive=True)}
    return found


def _stop(processes: set[psutil.Process]) -> None:
    """Signals each one: left to itself, Dagster lets a run go on for hours after the UI has closed."""
    for end in (psutil.Process.terminate, psutil.Process.kill):
        processes = _with_descendants(processes)
        for process in processes:
            with suppress(psutil.Error):
                end(process)
        psutil.wait_procs(processes, timeout=_GRACE_SECONDS)


# Ctrl-C, a request to terminate, and the closing of the terminal, which Windows does not signal.
_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def serve(workspace: Workspace, port: int, announce: Callable[[str], None]) -> None:
    """Returns once the UI is stopped, and with it every process that it started."""
    # This also tells a fault in the settings at once, and not after Dagster has started.
    if taken := [name for name in workspace.settings.models if name in ASSET_NAMES]:
        raise SettingsError(f"The UI has another use for the name {taken[0]}. Add that model under another name.")
    with _only_ui(workspace), dagster_home(workspace) as home, serving_report(workspace.folder, HOST) as report:
        stop_abandoned_server(home)
        _refuse_a_busy_port(port)
        with watch() as observer:
            find_the_years(workspace.folder, observer)
        announce("Starting Dagster.")
        catch_up(workspace, home)
        _handle_stops(signal.default_int_handler)
        shape, server = GraphShape.of(Workspace(workspace.folder)), Server(workspace, home, port, report)
        try:
            with suppress(KeyboardInterrupt):
                while not server.answers():
                    _pause(server)
                announce(f"The UI is at http://{HOST}:{port}. Ctrl-C stops it.")
                _follow_the_study(workspace.folder, shape, server, announce)
        finally:
            _handle_stops(lambda *_: None)
            server.stop()


@contextmanager
def _only_ui(workspace: Workspace) -> Iterator[None]:
    """Two daemons on one study would each start every update."""
    workspace.private_folder.mkdir(exist_ok=True)
    try:
        with FileLock(workspace.private_folder / "ui.lock", blocking=False):
            yield
    except Timeout:
        raise SettingsError(f"The UI of {workspace.folder} is open already. Use it, or stop it first.") from None


def _refuse_a_busy_port(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise SettingsError(f"Port {port} is in use or not allowed. Choose another with --port.") from error


def _handle_stops(handler: Callable[..., object]) -> None:
    for stop in _STOPS:
        # One that was ignored, as under nohup, stays so.
        if signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, handler)


def _follow_the_study(folder: Path, shape: GraphShape | None, server: Server, announce: Callable[[str], None]) -> None:
    """Until interrupted, keeps the graph in step with the study's models, test years and inputs."""
    complaint, seen = "", None
    while True:
        _pause(server)
        # The graph looks at the inputs' hashes, which are not worth taking while a file grows.
        state = file_stamps(folder), [path.stat().st_mtime_ns for path in folder.glob("store/features/*")]
        if state == seen or arriving_file(folder):
            continue
        try:
            _ = Workspace(folder).settings
        except (PremiaError, OSError) as error:
            if str(error) != complaint:
                announce(f"Updates are on hold: {error}")
            # The user may reload the definitions meanwhile, and get another graph.
            complaint, shape, seen = str(error), None, state
            continue
        if (latest := GraphShape.of(Workspace(folder))) == shape or server.reload():
            complaint, shape, seen = "", latest, state


def _pause(server: Server) -> None:
    if not server.is_running():
        raise PremiaError(f"Dagster stopped unexpectedly. Its messages are in {server.log}.")
    time.sleep(_LOOK_EVERY_SECONDS)
