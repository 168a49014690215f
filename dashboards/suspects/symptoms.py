"""Gathering what went wrong: the error, its traceback and its tests."""

from dataclasses import dataclass, replace

from dashboards.kit.log_lines import lines_between
from dashboards.suspects.models import Subject
from dashboards.suspects.rules import frames
from dashboards.suspects.rules.terms import Frame, Role, Symptom
from dashboards.verdicts.differences.types import RunDifferences
from dashboards.verdicts.outside import may_be_outside, sounds_outside
from ingest.models import Job, Repository, Run, Series, Signature, TestFailure
from ingest.parsers.types import FAILING, MACHINE_FAULTS, Category
from ingest.storage import raw

MAX_TESTS = 20


@dataclass(frozen=True, kw_only=True)
class Break:
    """The stored facts behind a Symptom. Any of them may have been pruned."""

    symptom: Symptom
    before: Run | None
    after: Run | None
    job: Job | None
    failure: TestFailure | None = None
    signature: Signature | None = None
    series_id: int | None = None


def break_of(repository: Repository, subject: Subject, changes: RunDifferences) -> Break:
    """Without its traceback, which costs a look into the log."""
    runs = Run.objects.select_related("workflow").in_bulk([changes.before_run_id or 0, changes.after_run_id or 0])
    after = runs.get(changes.after_run_id or 0)
    job = Job.objects.select_related("failure__signature", "environment").filter(pk=subject.job_id or 0).first()
    cause = job.cause if job and not subject.series_id else None
    step = cause.step if cause else ""
    symptom = Symptom(
        repository=repository.full_name.partition("/")[2],
        workflow_path=after.workflow.path if after else "",
        place=" / ".join((after.workflow.name if after else "", job.name if job else "", step)),
        step=step,
        machine=_machine_of(job) if job else "",
    )
    found = Break(symptom=symptom, before=runs.get(changes.before_run_id or 0), after=after, job=job)

    if subject.series_id:
        name = Series.objects.filter(pk=subject.series_id).values_list("benchmark", flat=True).first()
        return replace(found, symptom=replace(symptom, benchmark=name or ""), series_id=subject.series_id)
    if job and (failure := _failed_test(job, subject)):
        return _of_test(found, job, failure)
    if job and cause and cause.certain:
        category = cause.signature.category
        symptom = replace(symptom, error=cause.text, category=category, is_outside=may_be_outside(job))
        return replace(found, symptom=symptom, signature=cause.signature)
    return found


def with_traceback(found: Break) -> Break:
    job, failure = found.job, found.failure
    if not (job and found.signature):
        return found

    cause = job.cause if job.cause and (not failure or job.cause.test_name == failure.test.name) else None
    line = cause.line if cause else None
    if failure and not line and not failure.session.file_id:
        line = failure.line

    stack = _in_log(job, line) if line else []
    if cause and cause.detail:  # a report's traceback, or all that is left of a pruned log
        lines = cause.detail.splitlines()
        error_at = [n for n, text in enumerate(lines) if cause.text.partition("\n")[0] in text]
        stack += frames.frames_around(lines, error_at[-1] if error_at else len(lines) - 1)

    complaints = [text for _line, text in cause.complaints] if cause and not failure else []
    further = [frame._replace(role=Role.MESSAGE) for text in complaints for frame in frames.frames_in_error(text)]
    every = frames.distinct([*stack, *frames.frames_in_error(found.symptom.error), *further])
    return replace(found, symptom=replace(found.symptom, frames=tuple(every)))


def _machine_of(job: Job) -> str:
    facts = job.environment.facts if job.environment else {}
    toolkits = [name for name in ("rocm", "cann") if facts.get(name)]
    return " ".join((job.runner, job.pool, facts.get("gpu_model", ""), facts.get("image", ""), *toolkits))


def _failed_test(job: Job, subject: Subject) -> TestFailure | None:
    failures = TestFailure.objects.filter(session__job=job).select_related("test", "signature", "session")
    in_order = failures.order_by("session__position", "position", "test__name")
    if subject.test_id:
        return in_order.filter(test_id=subject.test_id).first()
    if job.cause and job.cause.test_name:
        return in_order.filter(test__name=job.cause.test_name).first()
    return None


def _of_test(found: Break, job: Job, failure: TestFailure) -> Break:
    alike = TestFailure.objects.filter(session__job=job, signature_id=failure.signature_id, outcome__in=FAILING)
    names = alike.order_by("test__name").values_list("test__name", flat=True)[:MAX_TESTS]
    category = failure.signature.category
    symptom = replace(
        found.symptom,
        error=failure.text,
        category=category,
        is_outside=category in (*MACHINE_FAULTS, Category.NETWORK) or sounds_outside(failure.text),
        tests=tuple(dict.fromkeys([failure.test.name, *names])),
    )
    return replace(found, symptom=symptom, failure=failure, signature=failure.signature)


def _in_log(job: Job, line: int) -> list[Frame]:
    if not job.has_log:
        return []

    first = max(1, line - frames.LINES_ABOVE)
    try:
        with raw.opened(job.raw_key) as stream:
            lines = [each.text for each in lines_between(stream, first, line + frames.LINES_BELOW)]
    except FileNotFoundError:  # it is being pruned
        return []
    return frames.frames_around(lines, line - first) if line - first < len(lines) else []
