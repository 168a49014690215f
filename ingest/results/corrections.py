"""People's corrections: what one would change, and making and undoing it.

A correction changes no row by itself. The jobs that print its line are read again, as after a change of rules.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from ingest.errors import UserError
from ingest.events import CorrectionChanged
from ingest.models import RED, Correction, Job, LogState, Repository
from ingest.parsers import types
from ingest.parsers.logs.novelty import line_form, literal_parts
from ingest.parsers.logs.scan import MAX_LOG_BYTES, without_escapes
from ingest.parsers.redact import redact_text
from ingest.parsers.text import blocks, storable
from ingest.parsers.types import Category, Error
from ingest.results.baselines import compared_for_reader
from ingest.results.job_logs import read_job_log
from ingest.results.progress import taken_in_until
from ingest.results.rereading import enqueue_jobs, note_rereading
from ingest.results.shared_rows import signature_of
from ingest.storage import raw
from ingest.work.keys import CorrectionKey
from ingest.work.types import Priority, Task
from ingest.work.wiring import emit

# Someone is waiting for a preview, so it ends at whichever comes first.
PREVIEW_JOBS = 300
PREVIEW_SECONDS = 5
MAX_TEXT = 1000

# A line cannot make a job cancelled, and that would take the job out of every count of failures.
CATEGORIES = tuple(category for category in Category if category not in (Category.CANCELLED, Category.NO_RUNNER))
_IN_EVERY_FAILED_JOB = ("##[endgroup]", "##[error]Process completed with exit code 1.")


@dataclass(frozen=True)
class Proposal:
    """A line of a job's log that someone takes for the cause."""

    job: Job
    line: int
    text: str
    category: Category

    @property
    def form(self) -> str:
        return line_form(self.text)


class CorrectedJob(NamedTuple):
    job: Job  # with the cause that it has now
    cause: Error


@dataclass
class Preview:
    cause: Error  # that the proposal's own job would have
    is_usual: bool  # the job prints the line when it passes too
    others: int  # the repository's other failed jobs that have a log
    checked: int = 0  # the newest of those
    changing: list[CorrectedJob] = field(default_factory=list)
    agreeing: int = 0  # that have this cause already

    @property
    def unchecked(self) -> int:
        return self.others - self.checked


def in_force(repository_id: int) -> list[Correction]:
    """Oldest first, since later ones win."""
    return list(Correction.objects.filter(repository_id=repository_id, undone_at=None).order_by("id"))


def for_parser(corrections: Sequence[Correction]) -> list[types.Correction]:
    return [types.Correction(correction.form, Category(correction.category)) for correction in corrections]


def behind(cause: Error | None, corrections: Sequence[Correction]) -> Correction | None:
    """The one that chose a cause."""
    latest_by_form = {correction.form: correction for correction in corrections}
    return latest_by_form.get(cause.corrected_by) if cause else None


def preview(proposal: Proposal) -> Preview:
    deadline = time.monotonic() + PREVIEW_SECONDS
    corrections = _with_proposal(proposal)
    others = _failed_jobs(proposal.job.repository_id).exclude(pk=proposal.job.pk)
    found = Preview(
        cause=_own_cause(proposal, corrections),
        is_usual=compared_for_reader(proposal.job).baseline.knows(proposal.text),
        others=others.count(),
    )

    for job in others.select_related("repository", "run__workflow", "failure__signature")[:PREVIEW_JOBS]:
        if time.monotonic() > deadline:
            break
        found.checked += 1
        cause = _corrected_cause(job, proposal.form, corrections)
        if cause and job.cause and job.cause.signature_id == signature_of(cause).pk:
            found.agreeing += 1
        elif cause:
            found.changing.append(CorrectedJob(job, cause))
    return found


def make(proposal: Proposal, author: str) -> Correction:
    _own_cause(proposal, _with_proposal(proposal))
    job = proposal.job
    with transaction.atomic():
        latest = Correction.objects.filter(repository_id=job.repository_id, undone_at=None).order_by("id").last()
        if latest and latest.form == proposal.form and latest.category == proposal.category:
            return latest  # the form was sent twice

        correction = Correction.objects.create(
            repository_id=job.repository_id,
            form=proposal.form,
            category=proposal.category.value,
            job_id=job.pk,
            line=proposal.line,
            text=storable(redact_text(proposal.text), MAX_TEXT),
            made_by=author,
            made_at=timezone.now(),
        )
        _note_change(correction)
    return correction


@transaction.atomic
def undo(correction: Correction, author: str) -> None:
    still_in_force = Correction.objects.filter(pk=correction.pk, undone_at=None)
    if still_in_force.update(undone_by=author, undone_at=timezone.now()):
        _note_change(correction)


def read_affected_jobs(task: Task[CorrectionKey]) -> None:
    """Searching a log takes a fraction of the time that reading it does, and most lack the line."""
    correction = Correction.objects.filter(pk=task.key.correction_id).first()
    if not correction:
        return

    for job_id in list(_failed_jobs(correction.repository_id).values_list("id", flat=True)):
        if _may_print(Job(id=job_id, repository_id=correction.repository_id), correction.form):
            enqueue_jobs(Job.objects.filter(pk=job_id), Priority.READ)


def _note_change(correction: Correction) -> None:
    repository = Repository.objects.get(pk=correction.repository_id)
    note_rereading(repository, taken_in_until(repository))
    emit(CorrectionChanged(correction))


def _failed_jobs(repository_id: int) -> QuerySet[Job]:
    jobs = Job.objects.filter(repository_id=repository_id, conclusion__in=RED, is_copy=False)
    return jobs.filter(log_state__in=(LogState.STORED, LogState.READ)).order_by("-created_at", "-id")


def _with_proposal(proposal: Proposal) -> list[types.Correction]:
    earlier = for_parser(in_force(proposal.job.repository_id))
    return [*earlier, types.Correction(proposal.form, proposal.category)]


def _own_cause(proposal: Proposal, corrections: Sequence[types.Correction]) -> Error:
    """Raises UserError unless the correction would hold for the very job that it was made on."""
    if proposal.job.conclusion not in RED:
        raise UserError("This job did not fail, so it has no cause; mark the line in the log of one that did.")
    if not proposal.form:
        raise UserError(f"Line {proposal.line:,} has no words by which to know it again; go back and choose another.")
    if proposal.text.startswith(_IN_EVERY_FAILED_JOB):
        raise UserError(
            f"GitHub prints line {proposal.line:,} whatever a job fails of, so it tells no cause from another. "
            "Go back, and choose a line that the step printed."
        )

    cause = _corrected_cause(proposal.job, proposal.form, corrections)
    if not cause:
        raise UserError(
            f"Line {proposal.line:,} cannot be the cause: an echoed script never is, and the step that ended the job "
            "comes before the others. Go back, and choose a line that this step printed."
        )
    return cause


def _corrected_cause(job: Job, form: str, corrections: Sequence[types.Correction]) -> Error | None:
    if not _may_print(job, form):
        return None
    cause = read_job_log(job, compared_for_reader(job).baseline, corrections).cause
    return cause if cause and cause.corrected_by == form else None


def _may_print(job: Job, form: str) -> bool:
    """Never false of a log that has a line of this form."""
    parts = [part.encode() for part in literal_parts(form)]
    try:
        with raw.opened(job.raw_key) as stream:
            plain_blocks = map(without_escapes, blocks(stream, MAX_LOG_BYTES, []))
            return any(_holds_all(block, parts) for block in plain_blocks)
    except FileNotFoundError:
        return False


def _holds_all(block: bytes, parts: Sequence[bytes]) -> bool:
    return all(part in block for part in parts)
