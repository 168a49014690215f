"""Why a job is red: the lines that explain its cause, and the passes that its log is compared with."""

from dataclasses import dataclass, field

from dashboards.kit.log_lines import LogLine, lines_between
from dashboards.kit.scope import link
from dashboards.runs import excerpt
from ingest.errors import Unavailable
from ingest.models import Failure, Job, LogMode
from ingest.parsers.logs.novelty import Baseline
from ingest.results.baselines import compared_for_reader, earlier_passes
from ingest.storage import raw

IN_CONTEXT = excerpt.Reach(before=12, after=4)  # the last frames of a traceback, and how the step went on
ONLY_NEW = excerpt.Reach(before=25, after=10)
MAX_LINE = 2_000_000  # to unpack a log up to here takes about a second; for a later line there is the log's own page


@dataclass
class Passes:
    """What "only what is new" compares with."""

    baseline: Baseline
    jobs: list[Job]  # those that have not been pruned, newest first
    has_passed: bool  # before, whether or not a log of that is here
    are_pulled: bool  # the repository's passing logs


@dataclass
class Evidence:
    groups: list[excerpt.Group] = field(default_factory=list)
    passes: Passes | None = None  # if only the new lines were asked for


def numbers_of(cause: Failure | None) -> list[int]:
    """A cause whose log was pruned before an upgrade has only its line."""
    if not (cause and cause.line):
        return []
    return sorted({cause.line, *cause.evidence})


def passes_of(job: Job) -> Passes:
    compared = compared_for_reader(job)
    jobs = Job.objects.filter(pk__in=compared.passed_job_ids).select_related("run").order_by("-created_at")
    return Passes(
        baseline=compared.baseline,
        jobs=list(jobs),
        has_passed=bool(compared.passed_job_ids or earlier_passes(job)),
        are_pulled=job.repository.logs == LogMode.ALL,
    )


def evidence_of(job: Job, only_new: bool, cause: Failure | None = None) -> Evidence:
    """Of the job's cause, unless another is given. Empty if the log is not at hand."""
    cause = cause or job.cause
    line = _line_within_reach(job, cause)
    if not line:
        return Evidence()

    focus = excerpt.Focus(line, evidence=numbers_of(cause), link=link("log", job.pk) + "?")
    try:
        passes = passes_of(job) if only_new else None
        with raw.opened(job.raw_key) as stream:
            if passes and passes.baseline:
                return Evidence(excerpt.new_window(stream, focus, passes.baseline, ONLY_NEW).groups, passes)
            return Evidence(excerpt.in_context(stream, focus, IN_CONTEXT), passes)
    except (FileNotFoundError, Unavailable):
        return Evidence()


def evidence_lines(job: Job, cause: Failure) -> list[LogLine]:
    """Those that are at hand."""
    line = _line_within_reach(job, cause)
    if not line:
        return []

    numbers = [number for number in numbers_of(cause) if abs(number - line) <= excerpt.NEW_LINES_REACH]
    try:
        with raw.opened(job.raw_key) as stream:
            return [found for found in lines_between(stream, numbers[0], numbers[-1]) if found.number in numbers]
    except FileNotFoundError:
        return []


def _line_within_reach(job: Job, cause: Failure | None) -> int | None:
    line = cause.line if cause else None
    return line if line and line <= MAX_LINE and job.has_log else None
