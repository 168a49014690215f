"""What the simulated GitHub's file store holds: logs, the archives of a run's logs, and artifacts."""

import zipfile
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from io import BytesIO

from ciwatch.demo.world import Artifact, Job, TimedStep

FILES = "<files>"  # in a log line, stands for the simulated bucket's address
_UNFIT_FOR_A_FILE_NAME = str.maketrans(dict.fromkeys('/\\:*?"<>|', "_"))


def archive(artifact: Artifact) -> bytes:
    if isinstance(artifact.content, bytes):
        return artifact.content
    return zipped(artifact.content)


def zipped(files: Mapping[str, bytes]) -> bytes:
    packed = BytesIO()
    with zipfile.ZipFile(packed, "w") as file:
        for name, data in files.items():
            file.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def run_logs(jobs: Sequence[Job], files_url: str) -> bytes:
    """An entry's number is no job's id, and its name has lost some characters. Copies of jobs have no entry."""
    logged = [job for job in jobs if job.runner and job.steps and not job.copy_of and not isinstance(job.log, int)]
    files = {}
    for number, job in enumerate(reversed(logged)):
        name = job.name.translate(_UNFIT_FOR_A_FILE_NAME)
        files[f"{name}/system.txt"] = _log_line(job.created, "Waiting for a runner to pick up this job...").encode()
        if job.in_archive:
            files[f"{number}_{name}.txt"] = log(job, files_url)
            files[f"{name}/1_Set up job.txt"] = "".join(_opening(job)).encode()
    return zipped(files)


def log(job: Job, files_url: str) -> bytes:
    if isinstance(job.log, bytes):
        return job.log
    lines = _opening(job)
    for timed in job.timed_steps():
        if timed.step.conclusion != "skipped":
            lines += _step_log(timed)
    lines.append(_log_line(job.completed, "Cleaning up orphan processes"))

    text = "\ufeff" + "".join(lines)
    return text.replace(FILES, files_url).encode()


def _opening(job: Job) -> list[str]:
    texts = ["Current runner version: '2.330.0'", f"Runner name: '{job.runner}'", f"Complete job name: {job.name}"]
    return [_log_line(job.started, text) for text in texts]


def _log_line(time: datetime, text: str) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}0Z {text}\n"


def _step_log(timed: TimedStep) -> list[str]:
    step = timed.step
    script = (step.script or step.name).split("\n")
    echo = [f"##[group]Run {script[0]}"]
    echo += [f"\x1b[36;1m{command}\x1b[0m" for command in script]
    echo += ["shell: /usr/bin/bash -e {0}", "##[endgroup]"]
    lines = [_log_line(timed.start, text) for text in echo]

    duration = timed.end - timed.start
    for number, text in enumerate(step.lines, 1):
        elapsed = duration * number / (len(step.lines) + 2)
        lines.append(_log_line(timed.start + elapsed, text))

    if step.conclusion == "failure":
        lines.append(_log_line(timed.end, f"##[error]Process completed with exit code {step.exit_code}."))
    elif step.conclusion == "cancelled":
        lines.append(_log_line(timed.end, "##[error]The operation was canceled."))
    return lines
