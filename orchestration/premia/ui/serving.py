"""Serves a study's Dagster UI, with its daemon, on loopback."""

import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from premia.assets.home import dagster_home, dagster_instance
from premia.assets.shape import GraphShape
from premia.folder.workspace import Workspace
from premia.ui.server import HOST, Server, stop_abandoned_server
from premia_schemas.errors import PremiaError, SettingsError

_LOOK_EVERY_SECONDS = 1
# Ctrl-C, a request to terminate, and the closing of the terminal, which Windows does not signal.
_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def serve(workspace: Workspace, port: int, announce: Callable[[str], None]) -> None:
    """Returns once the UI is stopped, and with it every process that it started."""
    shape = GraphShape.of(workspace.settings)  # A fault here reads better than Dagster's "failed to load".
    home = dagster_home(workspace)
    with _only_ui(workspace):
        stop_abandoned_server(home)
        _refuse_a_busy_port(port)
        # Opened so that a damaged history gets its own message, and killed runs are shown as such.
        with dagster_instance(workspace):
            announce("Starting Dagster.")
        _handle_stops(signal.default_int_handler)
        server = Server(workspace, home, port)
        try:
            with suppress(KeyboardInterrupt):
                while not server.answers():
                    _pause(server)
                announce(f"The UI is at http://{HOST}:{port}. Ctrl-C stops it.")
                _follow_settings(workspace, shape, server, announce)
        finally:
            _handle_stops(lambda *_: None)
            server.stop()


@contextmanager
def _only_ui(workspace: Workspace) -> Iterator[None]:
    """Two daemons on one study would each start every update."""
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


def _follow_settings(workspace: Workspace, shape: GraphShape, server: Server, announce: Callable[[str], None]) -> None:
    """Until interrupted, keeps the graph in step with study.toml."""
    complaint = ""
    while True:
        _pause(server)
        try:
            latest, complaint = GraphShape.of(Workspace(workspace.folder).settings), ""
        except (PremiaError, OSError) as error:
            if str(error) != complaint:
                announce(f"Updates are on hold: {error}")
            complaint = str(error)
            continue
        if latest != shape and server.reload():
            announce("The models or test years have changed, and the graph with them.")
            shape = latest


def _pause(server: Server) -> None:
    if not server.is_running():
        raise PremiaError(f"Dagster stopped unexpectedly. Its messages are in {server.log}.")
    time.sleep(_LOOK_EVERY_SECONDS)
