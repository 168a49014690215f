"""Made-up job logs, in the shape that GitHub's runner gives them."""

from io import BytesIO

from ingest.parsers.logs import read_log
from ingest.parsers.logs.novelty import NO_BASELINE
from ingest.parsers.logs.rules import Rules
from ingest.parsers.types import JobContext

STAMP = "2026-03-01T10:00:00.0000000Z "
LINES_BEFORE_OUTPUT = 4


def step(output, command="./ci.sh", exit_code=1):
    is_action = "@v" in command
    lines = [f"##[group]Run {command}"]
    lines += ["with:", "  token: ***"] if is_action else [command, "shell: /usr/bin/bash -e {0}"]
    lines += ["##[endgroup]", *output.splitlines()]
    if exit_code and not is_action:
        lines.append(f"##[error]Process completed with exit code {exit_code}.")
    return "".join(f"{STAMP}{line}\n" for line in lines)


def read(*steps, conclusion="failure", rules=None, baseline=NO_BASELINE, **context):
    log = "".join(steps) + f"{STAMP}Cleaning up orphan processes\n"
    job = JobContext(conclusion, "acme/shop", **context)
    return read_log(BytesIO(log.encode()), job, Rules(**rules or {}), baseline)


def cause_of(output, command="./ci.sh", **options):
    return read(step(output, command), **options).cause
