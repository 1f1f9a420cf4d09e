"""A study's real UI and daemon, and Chromium looking at it."""

import json
import signal
import socket
from contextlib import closing, suppress
from http.client import HTTPConnection

import psutil

from premia.assets.shape import range_tags
from tests.operation.processes import PATIENCE, eventually

HOST = "127.0.0.1"
REPOSITORY = 'repositoryLocationName: "premia.definitions", repositoryName: "__repository__"'


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def ask(port, query):
    with closing(HTTPConnection(HOST, port, timeout=PATIENCE)) as link:
        link.request("POST", "/graphql", json.dumps({"query": query}), {"Content-Type": "application/json"})
        return json.load(link.getresponse())["data"]


def launch_update(port, first_year, last_year):
    job = f'{REPOSITORY}, jobName: "update"'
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
        self.page = chromium.new_context(viewport={"width": 1500, "height": 900}).new_page()
        self.page.set_default_timeout(PATIENCE * 1000)
        self.page.context.route(lambda url: not url.startswith(f"http://{HOST}:"), self._refuse)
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

    def materialize(self, path, years):
        """`years` is a button, or a range to type."""
        self.visit(path).get_by_role("button", name="Materialize all").click()
        dialog = self.page.get_by_role("dialog")
        if years.startswith("["):
            dialog.get_by_role("textbox", name="ex:").fill(years)
            dialog.get_by_role("textbox", name="ex:").press("Enter")
        else:
            dialog.get_by_role("button", name=years, exact=True).click()
        assert not dialog.get_by_text("Warnings").is_visible()
        dialog.get_by_role("button", name="Launch").click()
        dialog.wait_for(state="hidden")
        self.look_away()

    def switch_sensor(self, on):
        sensor = f'sensorSelector: {{{REPOSITORY}, sensorName: "input_files_changed"}}'
        state = ask(self.port, f"{{ sensorOrError({sensor}) {{ ... on Sensor {{ sensorState {{ id }} }} }} }}")
        switch = f"startSensor({sensor})" if on else f'stopSensor(id: "{state["sensorOrError"]["sensorState"]["id"]}")'
        ask(self.port, f"mutation {{ {switch} {{ __typename }} }}")

    def reload(self):
        location = 'repositoryLocationName: "premia.definitions"'
        ask(self.port, f"mutation {{ reloadRepositoryLocation({location}) {{ __typename }} }}")

    def partitions(self, asset):
        node = f'assetNodeOrError(assetKey: {{path: ["{asset}"]}}) {{ ... on AssetNode {{ partitionKeys }} }}'
        return ask(self.port, f"{{ {node} }}")["assetNodeOrError"].get("partitionKeys", [])

    def red(self):
        """The assets that the graph draws red, by its own rule: for a check in error, or for failed partitions."""
        verdict = "executionForLatestMaterialization { status evaluation { severity } }"
        checks = f"assetChecksOrError {{ ... on AssetChecks {{ checks {{ {verdict} }} }} }}"
        nodes = ask(self.port, f"{{ assetNodes {{ assetKey {{ path }} partitionStats {{ numFailed }} {checks} }} }}")
        errors = [
            {"status": "FAILED", "evaluation": {"severity": "ERROR"}},
            {"status": "EXECUTION_FAILED", "evaluation": None},
        ]
        return {
            node["assetKey"]["path"][-1]
            for node in nodes["assetNodes"]
            if (node["partitionStats"] or {}).get("numFailed")
            or any(
                check["executionForLatestMaterialization"] in errors for check in node["assetChecksOrError"]["checks"]
            )
        }

    def launch_update(self, year):
        launch_update(self.port, year, year)

    def run_states(self):
        return run_states(self.port)

    def wait_for_runs(self, count):
        def ended():
            states = self.run_states()
            return len(states) >= count and set(states) <= {"SUCCESS", "FAILURE", "CANCELED"} and states

        return eventually(ended, f"{count} runs to end", pause=0.5)

    def check_it_stays_on_this_computer(self):
        self.page.close()
        assert self._outside_requests == []
        addresses = set()
        for process in self.command.family():
            with suppress(psutil.Error):
                addresses |= {link.laddr.ip for link in process.net_connections()}
        assert addresses == {HOST}

    def stop(self):
        """Presses Ctrl-C."""
        self.check_it_stays_on_this_computer()
        self.command.signal_all(signal.SIGINT)
        assert self.command.wait() == 0
        assert self.command.family() == []
        assert "Traceback" not in self.command.output
