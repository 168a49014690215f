"""A flake or a fault of the infrastructure excuses a job only if nothing else went wrong in it."""

from collections.abc import Sequence
from dataclasses import replace

from dashboards.triage.labels import Assessment, doubt, new
from dashboards.triage.rules.infrastructure import is_plainly_external
from dashboards.triage.rules.likeness import form_of
from dashboards.triage.terms import Fault, Symptom, Trial
from ingest.models import Job
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import MACHINE_FAULTS, MAX_OTHER_ERRORS, Category, OtherError

MAX_COMPARED = 20  # of the job's failures elsewhere, the newest

# Once the device or the disk has gone, what runs later fails in these ways too.
_AFTERMATH = frozenset({*MACHINE_FAULTS, Category.CRASH, Category.NCCL, Category.OOM})
# One event of these kinds is told in several ways.
_TOLD_MANY_WAYS = frozenset({Category.NCCL, Category.OOM, Category.CRASH})
_OWN_EXIT = Pattern(r"completed with exit code (\d+)")
_TERMINATED = "143"


def is_aftermath(category: str, text: str) -> bool:
    return category in _AFTERMATH or "CUDA error" in text


def further_errors(job: Job, faults: Sequence[Fault]) -> list[OtherError]:
    """Those that are no part of its faults, and not the infrastructure's either."""
    if not job.has_log:
        return _without_log(job)
    errors = job.notes.other_errors
    if len(errors) == MAX_OTHER_ERRORS:
        errors = [*errors, OtherError(None, "It has too many errors to check them all.", Category.UNKNOWN)]
    return [error for error in errors if not _is_accounted_for(error, faults)]


def _without_log(job: Job) -> list[OtherError]:
    """A step that ended by itself had failed before the runner was lost."""
    ran = [step for step in job.steps if step.started_at and step.conclusion != "skipped"]
    outlived = ran[:-1]
    texts = [f"The step “{step.name}” failed." for step in outlived if step.conclusion == "failure"]
    texts += [text for text in job.explanations if (ended := _OWN_EXIT.search(text)) and ended[1] != _TERMINATED]
    is_lost = job.cause and job.cause.signature.category == Category.RUNNER_LOST
    return [OtherError(None, text, Category.UNKNOWN) for text in texts] if is_lost else []


def _is_accounted_for(error: OtherError, faults: Sequence[Fault]) -> bool:
    for fault in faults:
        is_later = (error.line or 0) >= (fault.line or 0)
        if fault.category == Category.RUNNER_LOST and is_later and error.line:
            return True  # only the runner itself is left to complain
        if fault.category in MACHINE_FAULTS and is_later and is_aftermath(error.category, error.text):
            return True
        if fault.category == error.category and fault.category in _TOLD_MANY_WAYS:
            return True
    alone = replace(faults[0], symptom=Symptom(0, error.text), category=error.category, test="", step="", detail="")
    return is_plainly_external(alone)


def first_hidden(
    errors: Sequence[OtherError], elsewhere: Sequence[Trial], flakes: Sequence[Trial]
) -> tuple[OtherError, Assessment] | None:
    """`elsewhere` are the job's trials in other changes, and `flakes` the failures by which its flakes are known."""
    failed = [trial for trial in elsewhere if trial.symptom]
    passed_commits = {trial.run.sha for trial in elsewhere if trial.passed}
    healed = [trial for trial in failed if trial.run.sha in passed_commits]
    harmless = _forms_in(healed) | _forms_in(flakes)

    hidden = [error for error in errors if form_of(error.text) not in harmless]
    if not hidden:
        return None
    error = min(hidden, key=lambda error: not error.stands_alone)
    if form_of(error.text) in _forms_in(failed):
        return error, doubt("The job had this error too. Others have met it, and no re-run has been seen to mend it.")
    if error.stands_alone:
        return error, new("The job had this error too, which its passes do not show.")
    return error, doubt("The job had this error too, which may or may not follow from the other.")


def _forms_in(failures: Sequence[Trial]) -> set[object]:
    newest = sorted(failures, key=lambda trial: trial.at)[-MAX_COMPARED:]
    texts = [trial.symptom.text.partition("\n")[0] for trial in newest if trial.symptom]
    for notes in Job.objects.filter(pk__in=[trial.job_id for trial in newest]).values_list("notes", flat=True):
        texts += [error.text for error in notes.other_errors]
    return set(map(form_of, texts))
