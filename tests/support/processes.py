"""ciwatch as a user runs it: in processes of its own, on a data folder of its own."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import requests

from ciwatch.home import ROOT
from tests.support.programs import require
from tests.support.servers import free_port, until

REPORTS = (
    "summary",
    "flaky",
    "failures",
    "flaky-jobs",
    "queue",
    "runners",
    "waste",
    "nightly",
    "benchmarks",
    "findings",
    "workflows",
    "branch",
)
_PRINT_REPORTS = f"""
from django.core.management import call_command
for name in {REPORTS}: call_command("report", name, "--json", "--since", "90d")
"""


def without_local_ids(value):
    """The number of a test or a problem depends on which worker met it first, and green time on the last poll."""
    if isinstance(value, dict):
        local = {"test_id", "key", "path", "green_time", "previous_green_time"}
        if "problem_path" in value:
            local |= {"id", "problem_path"}
        return {key: without_local_ids(item) for key, item in value.items() if key not in local}
    return [without_local_ids(item) for item in value] if isinstance(value, list) else value


def children_of(pid):
    command = [require("ps"), "-A", "-ww", "-o", "pid=,ppid=,args="]
    listed = subprocess.run(command, capture_output=True, text=True, check=True)
    rows = [line.split(None, 2) for line in listed.stdout.splitlines()]
    return {int(row[0]): row[2] for row in rows if int(row[1]) == pid}


class Installation:
    def __init__(self, home, program=(sys.executable, ROOT / "manage.py"), **variables):
        self.home, self.program, self.started, self.port = Path(home), list(program), [], free_port()
        self.home.mkdir(parents=True, exist_ok=True)
        self.env = os.environ | {"CIWATCH_HOME": str(home)} | variables
        self.url, self.output = f"http://127.0.0.1:{self.port}", self.home / "output.txt"

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        for process in self.started:
            self.kill(process)

    def run(self, *arguments, check=True, **variables):
        command = [*self.program, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.env | variables, cwd=self.home, capture_output=True, text=True, timeout=900
        )
        assert not (check and done.returncode), done.stderr
        return done

    def start(self, *arguments, program=None, **variables):
        with self.output.open("a") as output:
            command = [*(program or self.program), *map(str, arguments)]
            options = {"stdout": output, "stderr": output, "start_new_session": True}
            self.started.append(subprocess.Popen(command, env=self.env | variables, cwd=self.home, **options))
        return self.started[-1]

    def serve(self, *arguments):
        process = self.start(*arguments, "--port", self.port)
        until(lambda: process.poll() is not None or self.get("/healthz").ok)
        assert process.poll() is None, self.output.read_text()
        return process

    @staticmethod
    def kill(process):
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def get(self, path, **options):
        return requests.get(self.url + path, timeout=60, **options)

    def api(self, name):
        return self.get(f"/api/v1/{name}", params={"since": "90d"}).json()

    def wait_until_idle(self, runs, seconds=600):
        def idle():
            summary = self.api("summary")
            return summary["runs"] >= runs and not summary["pending"]

        until(idle, seconds, pause=0.5)

    def reports(self):
        lines = self.run("shell", "-v", "0", "-c", _PRINT_REPORTS).stdout.splitlines()
        return dict(zip(REPORTS, (without_local_ids(json.loads(line)) for line in lines), strict=True))

    def reports_between_polls(self):
        """While workers run, each minute's poll is owed for a moment, and the summary counts it."""

        def with_nothing_owed():
            reports = self.reports()
            return None if reports["summary"]["pending"] else reports

        return until(with_nothing_owed, 300)
