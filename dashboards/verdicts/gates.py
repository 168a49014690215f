"""Jobs that fail only because another did: a gate that sums up the rest, or one that misses another's artifact."""

from collections.abc import Sequence
from datetime import timedelta

from ingest.models import RED, Job
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Category

CLOCK_SLACK = timedelta(seconds=5)
LONGEST_SILENT_GATE_S = 120
SIGNS_OF_A_GATE = 2  # of three

_OWN_WORK = frozenset({Category.LINT, Category.BUILD, Category.DISK, Category.RUNNER_LOST, Category.NO_RUNNER})
_OTHER_JOBS = Pattern(
    r"(?i)\bneeds[.:]|alls-green"
    r"|\b(?:jobs?|checks?|dependenc(?:y|ies)|workflows?|shards?|legs?)(?:\(s\))? (?:\S+ ){0,4}"
    r"(?:failed|fail|cancell?ed|not succe\w+|not pass\w*|unsuccessful)"
    r"|\b(?:failed|failing|unsuccessful) (?:\w+ )?(?:jobs?|checks|dependencies)\b"
)
_ARTIFACT_MISSING = Pattern(
    r"(?i)artifacts? (?:\S+ ){0,2}not found|unable to (?:find any|download) artifact|(?:no|found 0) artifacts?\b"
    r"|no data to combine"
)
_BAD_RESULT = Pattern(r"(?i)\b(?:fail(?:ure|ed)|cancell?ed|skipped)\b")
_MERE_VERDICT = Pattern(r"(?i)(?:\S+ ?[:=] ?)?(?:false|fail(?:ure|ed)|cancell?ed)\W*")
_OWN_ERROR = Pattern(
    r"\w(?:Error|Exception)\b|not found|No such file|(?:syntax|parse|compile) error|denied|not accessible|unbound"
    r"|: line \d|\.\w+:\d"
)
_GATE_NAME = Pattern(
    r"(?i)(?:^|[^a-z])(?:gate|gatekeeper|all[ _-]?(?:green|jobs|checks|tests|good|done|passed)|required|summary|status"
    r"|results?|conclusion|finish|ci[ _-]?(?:ok|pass(?:ed)?|success|complete))(?:$|[^a-z])"
)


def followed_by(job: Job, jobs: Sequence[Job]) -> list[Job]:
    """Those of `jobs` because of which it failed. Empty if it failed by itself."""
    if job.tests_failed or not (job.started_at and job.completed_at and job.ran):
        return []
    if job.cause and job.cause.signature.category in _OWN_WORK:
        return []

    red = [other for other in jobs if other.conclusion in RED and other.pk != job.pk]
    ended = [other for other in red if other.completed_at and other.completed_at < job.completed_at]
    awaited = [
        other
        for other in ended
        if other.run_id == job.run_id and other.completed_at and other.completed_at <= job.started_at + CLOCK_SLACK
    ]
    return _leaders(job, awaited, ended)


def _leaders(job: Job, awaited: list[Job], ended: list[Job]) -> list[Job]:
    """`awaited` ended before it began, in its run. One that polls other workflows has only outlasted those `ended`."""
    cause = job.cause
    error = cause.text if cause else ""
    is_silent = not (cause and cause.certain)
    said = f"{error}\n{cause.detail}" if cause and is_silent else error

    named = [other for other in ended if _names_as_failed(said, other.name)]
    if named or _OTHER_JOBS.search(said):
        is_gate = bool(_GATE_NAME.search(job.name)) or "wait" in job.name.lower()
        return named or awaited or (ended if is_gate else [])
    if _ARTIFACT_MISSING.search(f"{error}\n{cause.detail}" if cause and not _OWN_ERROR.search(error) else said):
        return [other for other in awaited if not other.notes.artifact_ids]

    # With no word on why, it must look like a gate: brief, and with no error of its own.
    is_brief = (job.duration_s or 0) <= LONGEST_SILENT_GATE_S
    if not is_brief or _OWN_ERROR.search(error):
        return []
    was_held = any(other.completed_at and other.completed_at <= job.created_at + CLOCK_SLACK for other in awaited)
    has_gate_name = bool(_GATE_NAME.search(f"{job.name} {cause.step if cause else ''}"))
    is_mere_verdict = is_silent or bool(_MERE_VERDICT.fullmatch(error))
    return awaited if was_held + has_gate_name + is_mere_verdict >= SIGNS_OF_A_GATE else []


def _names_as_failed(text: str, job_name: str) -> bool:
    """A gate knows a job by its key, which its name often begins with."""
    key = job_name.partition(" (")[0].partition(" / ")[0].lower()
    for line in text.lower().splitlines():
        rest = line.replace(key, " ", 1)
        # Any tool may say "test failed" or "build failed" of its own work.
        if key in line and ("result" in rest or "job" in rest or "failure" in rest) and _BAD_RESULT.search(rest):
            return True
    return False
