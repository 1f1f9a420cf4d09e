"""The `dagster dev` process behind a study's UI, and all that it starts."""

import json
import os
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import psutil

from premia.folder.workspace import Workspace

HOST = "127.0.0.1"
_MODULE = "premia.definitions"
_GRACE_SECONDS = 3


class Server:
    def __init__(self, workspace: Workspace, home: Path, port: int) -> None:
        self.log, self._port = workspace.private_folder / "ui.log", port
        command = [sys.executable, "-m", "dagster", "dev", "--module-name", _MODULE]
        command += ["--host", HOST, "--port", str(port), "--log-level", "warning"]
        environment = os.environ | {"DAGSTER_HOME": str(home), "PREMIA_STUDY": str(workspace.folder)}
        with self.log.open("wb") as log:
            self._process = psutil.Popen(
                command, cwd=home, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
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
