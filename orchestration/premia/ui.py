"""Serves a study's Dagster UI, with its daemon, on loopback."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable

from premia.assets.home import dagster_home
from premia.workspace import Workspace
from premia_schemas.errors import PremiaError, SettingsError

HOST = "127.0.0.1"


def serve(workspace: Workspace, port: int, announce: Callable[[str], None]) -> None:
    """Returns once the UI is stopped, with Ctrl-C or a request to terminate."""
    _ = workspace.settings  # A fault here reads better than Dagster's "failed to load".
    with socket.socket() as probe:
        if probe.connect_ex((HOST, port)) == 0:
            raise SettingsError(f"Port {port} is in use. Choose another with --port.")
    home = dagster_home(workspace)
    announce(f"The UI is starting at http://{HOST}:{port}. Ctrl-C stops it.")
    command = [sys.executable, "-m", "dagster", "dev", "--module-name", "premia.definitions"]
    command += ["--host", HOST, "--port", str(port), "--log-level", "warning"]
    environment = {
        "DAGSTER_HOME": str(home),
        "PREMIA_STUDY": str(workspace.folder),
        # Dagster would advise its own command line in place of this one.
        "PYTHONWARNINGS": "ignore:Function `dev_command`",
    }
    server = subprocess.Popen(command, cwd=home, env=os.environ | environment)
    stopped = False

    def stop(*_: object) -> None:
        nonlocal stopped
        stopped = True
        server.terminate()

    for request in (signal.SIGINT, signal.SIGTERM):
        signal.signal(request, stop)
    if server.wait() and not stopped:
        raise PremiaError("Dagster stopped with an error; its messages are above.")
