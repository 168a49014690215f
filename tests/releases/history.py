"""What happens on the simulated GitHub around an upgrade. It must run under the release and under today's code."""

import json
from datetime import UTC, datetime, timedelta

from ciwatch.demo.output import Case, install_step, junit, pytest_step
from ciwatch.demo.world import Job, Step, World

NAME = "acme/trainer"
READER = "team@example.com"
USER = "ada"
PASSWORD = "simulated password"
TOKEN = "ciw_simulated"

FIRST_SYNC = datetime(2026, 6, 15, 8, tzinfo=UTC)  # a Monday, an hour before the digest is due
SLACK_IS_DOWN = datetime(2026, 6, 16, 8, tzinfo=UTC)
KILLED = datetime(2026, 6, 17, 8, tzinfo=UTC)
UPGRADED = KILLED + timedelta(hours=2)

# Each nightly starts to fail on the last night before one of those times.
TOLD = "Training"
UNSENT = "Inference"
UNSEEN = "Export"
BROKEN_SINCE = {TOLD: FIRST_SYNC, UNSENT: SLACK_IS_DOWN, UNSEEN: KILLED}
ERRORS = {
    TOLD: "ValueError: the loss scale fell below its minimum",
    UNSENT: "KeyError: 'rope_theta' is missing from the configuration",
    UNSEEN: "TypeError: export() got an unexpected keyword argument 'opset'",
}
MUTED_TEST = "tests/test_training.py::test_case[0]"
UPLOADED = "load time"
NIGHTS = 8
PACKAGES = {"torch": "2.5.1", "transformers": "4.46.0"}

SETTINGS = """\
currency = "€"

[[pools]]
match = "*gpu*"
name = "A100"
gpus = 8
price = 16.0

[[write_back]]
repositories = "acme/*"
pull_request_comments = true
"""


def tell():
    world = World()
    repository = world.repository(NAME)
    nightlies = [repository.workflow(name, "0 0 * * *") for name in BROKEN_SINCE]
    on_pull_request = repository.workflow("CI")

    for nights_ago in reversed(range(NIGHTS)):
        midnight = KILLED.replace(hour=0) - timedelta(days=nights_ago)
        repository.commit(midnight - timedelta(hours=6), f"Change of {midnight:%d %B}")
        for minute, workflow in enumerate(nightlies, 5):
            at = midnight + timedelta(minutes=minute)
            repository.run(workflow, "schedule", at, [_nightly_job(workflow.name, at)])

    for hours_ago in (60, 6, 5, 4, 3, 2):
        at = KILLED - timedelta(hours=hours_ago)
        job = _job_with_report("unit", at, error="AssertionError: assert 3 == 4")
        repository.run(on_pull_request, "pull_request", at, [job], repository.pull(at, f"Proposal of {at:%d %H:%M}"))

    at = KILLED - timedelta(minutes=10)
    repository.run(on_pull_request, "push", at, [Job("still going", at, [Step("Build", 3600)])])
    return world


def _job_with_report(area, at, error):
    cases = [Case(f"tests/test_{area}.py::test_case[{number}]", 20) for number in range(3)]
    cases[1].error = error
    job = Job("test", at, [install_step(PACKAGES, "NVIDIA A100", 1), pytest_step(cases)])
    job.files = {"reports": {"junit.xml": junit(cases)}}
    return job


def _nightly_job(name, at):
    is_broken = at.date() >= BROKEN_SINCE[name].date()
    job = _job_with_report(name.lower(), at, ERRORS[name] if is_broken else "")
    if name == TOLD:
        results = [{"name": "step time", "unit": "ms", "value": 100 + at.day % 2}]
        job.files["results"] = {"results.json": json.dumps(results).encode()}
    return job
