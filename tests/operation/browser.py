"""A study's real UI and daemon, and Chromium looking at it."""

import json
import signal
import socket
from contextlib import closing, suppress
from http.client import HTTPConnection

import psutil

from premia.assets.resources import range_tags
from tests.operation.processes import PATIENCE, eventually

HOST = "127.0.0.1"


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def ask(port, query):
    with closing(HTTPConnection(HOST, port, timeout=PATIENCE)) as link:
        link.request("POST", "/graphql", json.dumps({"query": query}), {"Content-Type": "application/json"})
        return json.load(link.getresponse())["data"]


def launch_update(port, first_year, last_year):
    job = 'repositoryLocationName: "premia.definitions", repositoryName: "__repository__", jobName: "update"'
    tags = ", ".join(f'{{key: "{key}", value: "{year}"}}' for key, year in range_tags(first_year, last_year).items())
    run = f"selector: {{{job}}}, executionMetadata: {{tags: [{tags}]}}"
    answer = ask(port, f"mutation {{ launchRun(executionParams: {{{run}}}) {{ __typename }} }}")
    assert answer["launchRun"]["__typename"] == "LaunchRunSuccess"


def run_states(port):
    """Oldest first."""
    runs = ask(port, "{ runsOrError { ... on Runs { results { status } } } }")["runsOrError"]
    return [run["status"] for run in reversed(runs["results"])]


class Ui:
    def __init__(self, study, start, chromium):
        self.study, self.port = study, free_port()
        self.command = start("ui", study.folder, "--port", self.port)
        self._address, self._outside_requests = f"http://{HOST}:{self.port}/", []
        self.page = chromium.new_page(viewport={"width": 1500, "height": 900})
        self.page.set_default_timeout(PATIENCE * 1000)
        self.page.route(lambda url: not url.startswith(self._address), self._refuse)
        self.command.wait_for("The UI is at")

    def _refuse(self, route):
        self._outside_requests.append(route.request.url)
        route.abort()

    def visit(self, path):
        self.page.goto(self._address + path)
        return self.page

    def look_away(self):
        """An open page keeps asking the server, which slows everything else."""
        self.page.goto("about:blank")

    def launch_update(self, year):
        launch_update(self.port, year, year)

    def run_states(self):
        return run_states(self.port)

    def wait_for_runs(self, count):
        def ended():
            states = self.run_states()
            return len(states) >= count and set(states) <= {"SUCCESS", "FAILURE", "CANCELED"} and states

        return eventually(ended, f"{count} runs to end", pause=0.5)

    def stop(self):
        """Presses Ctrl-C, having checked that nothing has reached beyond this computer."""
        self.page.close()
        assert self._outside_requests == []
        addresses = set()
        for process in self.command.family():
            with suppress(psutil.Error):
                addresses |= {link.laddr.ip for link in process.net_connections()}
        assert addresses == {HOST}
        self.command.signal_all(signal.SIGINT)
        assert self.command.wait() == 0
        assert self.command.family() == []
        assert "Traceback" not in self.command.output
