"""The failures of a change, each with its label."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from dashboards.kit.scope import link, log_link
from dashboards.triage import gates, hidden
from dashboards.triage.changes import Change
from dashboards.triage.faults import MAX_TEST_FAILURES, UNREAD, faults_of, has_failed
from dashboards.triage.labels import DOUBT_TEXT, LABEL_TEXT, Assessment, Label, doubt, new
from dashboards.triage.overruns import those_that_overran
from dashboards.triage.precedents import Precedents
from dashboards.triage.rules.assessment import assess
from dashboards.triage.terms import Fault, Record, TestCheck
from ingest.models import Job, Run
from ingest.parsers.types import MACHINE_FAULTS, Complaint

# These bound the work for a change that breaks everything.
MAX_JOBS = 300
MAX_FAULTS = 400
MAX_TESTS_OF_AN_ERROR = 20  # in one job

NOT_CHECKED = doubt("Too much failed to check it all.")
_BY_CHANCE = (Label.FLAKY, Label.INFRASTRUCTURE)


class Item(BaseModel):
    job: str = Field(description="As GitHub shows it; the workflow's name if the run could not start")
    test: str | None = None
    label: Label
    sure: bool = Field(description="False for a `new` failure of which ciwatch cannot tell whose it is")
    reason: str
    rerun_helps: bool | None
    baseline: bool = Field(description="Its job has run on the default branch")
    error: str
    signature_id: int | None = None
    step: str = ""
    workflow: str
    run_id: int
    job_id: int | None = None
    test_id: int | None = None
    line: int | None = None
    runner: str = ""
    witness_job_id: int | None = Field(default=None, description="A job elsewhere on which the reason rests")
    more_tests: int = Field(default=0, description="That failed in this job with the same error, and are not listed")

    @property
    def label_text(self) -> str:
        return LABEL_TEXT[self.label] if self.sure else DOUBT_TEXT

    @property
    def look(self) -> str:
        """The state whose badge it wears."""
        if self.label == Label.NEW:
            return "new" if self.sure else "missed"
        return "flaky" if self.label == Label.FLAKY else "quiet"

    @property
    def log_url(self) -> str:
        return log_link(self.job_id, self.line) or link("run", self.run_id)


def items_of(change: Change, jobs: Sequence[Job]) -> list[Item]:
    """`jobs` are the final ones of its judged runs. The most pressing come first."""
    items = [_unstarted(run) for run in change.judged if _could_not_start(run, jobs)]
    failed = []
    for job in filter(has_failed, jobs):
        if following := gates.assess_follower(job, jobs):
            items.append(_bare_item(job, following))
        else:
            failed.append(job)
    failed += those_that_overran([job for job in jobs if not has_failed(job)], change.known_until)

    items += [_bare_item(job, NOT_CHECKED) for job in failed[MAX_JOBS:]]
    items += _assessed(change, failed[:MAX_JOBS]) if failed else []
    return sorted(items, key=lambda item: (list(Label).index(item.label), not item.sure))


def _could_not_start(run: Run, jobs: Sequence[Job]) -> bool:
    has_no_jobs = run.has_jobs and not any(job.run_id == run.pk for job in jobs)
    return run.conclusion == "startup_failure" or (run.conclusion == "failure" and has_no_jobs)


def _unstarted(run: Run) -> Item:
    on_default = Run.objects.filter(workflow_id=run.workflow_id, on_default=True, created_at__lt=run.created_at)
    last = on_default.order_by("-created_at").values_list("conclusion", flat=True).first()
    if last == "startup_failure":
        assessment = doubt("It could not start on the default branch either, but GitHub does not say why.")
    else:
        assessment = new("GitHub refused to start it, as it does for a mistake in the workflow's file.")
    return Item(
        job=run.workflow.name,
        workflow=run.workflow.name,
        run_id=run.pk,
        error="The workflow did not start.",
        baseline=last is not None,
        **_said(assessment),
    )


def _assessed(change: Change, jobs: Sequence[Job]) -> list[Item]:
    faults = faults_of(jobs)
    listed = {job.pk: _listed(faults[job.pk]) for job in jobs}
    # Each job's first faults before any job's later ones.
    by_turn = sorted(((turn, job_id) for job_id, own in listed.items() for turn in range(len(own))))
    checked = [listed[job_id][turn] for turn, job_id in by_turn[:MAX_FAULTS]]
    precedents = Precedents(change, checked) if checked else None
    checked_in_job = Counter(fault.trial.job_id for fault in checked)

    is_cut = sum(job.tests_failed or 0 for job in jobs) > MAX_TEST_FAILURES

    items = []
    for job in jobs:
        own = listed[job.pk]
        if not (own and precedents):
            items.append(_bare_item(job, doubt(UNREAD.get(job.log_state, "Nothing says why it failed."))))
            continue

        count = checked_in_job[job.pk]
        records = [precedents.record(fault, job) for fault in own[:count]]
        of_job = _items_of_job(job, records)
        later_error = precedents.unseen_later_error(own[0], job)
        # It may well follow from a new failure, or from a machine's fault.
        if later_error and all(item.label not in (Label.NEW, Label.INFRASTRUCTURE) for item in of_job):
            of_job.append(_later_item(job, later_error))
        if records and all(item.label in _BY_CHANCE for item in of_job):
            of_job += _hidden_items(job, records, of_job, precedents)

        has_unchecked = own[count:] or (is_cut and (job.tests_failed or 0) > len(faults[job.pk]))
        if has_unchecked and all(item.label != Label.NEW for item in of_job):
            of_job.append(_bare_item(job, NOT_CHECKED))  # a new failure may hide among them
        _count_unlisted(of_job, faults[job.pk])
        items += of_job
    return items


def _listed(faults: Sequence[Fault]) -> list[Fault]:
    times_seen: Counter[int] = Counter()
    listed = []
    for fault in faults:
        times_seen[fault.symptom.signature_id] += 1
        if times_seen[fault.symptom.signature_id] <= MAX_TESTS_OF_AN_ERROR:
            listed.append(fault)
    return listed


def _count_unlisted(items: Sequence[Item], faults: Sequence[Fault]) -> None:
    unlisted = Counter(fault.symptom.signature_id for fault in faults)
    unlisted.subtract(item.signature_id or 0 for item in items)
    for item in reversed(items):
        item.more_tests = max(0, unlisted.pop(item.signature_id or 0, 0))


def _items_of_job(job: Job, records: Sequence[Record]) -> list[Item]:
    items = []
    machine_fault = None
    for record in records:
        fault = record.fault
        is_aftermath = hidden.is_aftermath(fault.category, fault.symptom.text)
        assessment = machine_fault if machine_fault and is_aftermath else assess(record)
        if assessment.label == Label.INFRASTRUCTURE and fault.category in MACHINE_FAULTS:
            machine_fault = assessment
        items.append(_item(job, record, assessment))
    return items


def _item(job: Job, record: Record, assessment: Assessment) -> Item:
    fault = record.fault
    check = fault.trial.check
    item = _bare_item(job, assessment)
    item.test = fault.test or min(fault.symptom.stuck_in - set(job.step_names.values()), default=None)
    item.test_id = check.test_id if isinstance(check, TestCheck) else None
    item.error = fault.symptom.text
    item.signature_id = fault.symptom.signature_id if fault.symptom.signature_id >= 0 else None
    item.line = fault.line
    item.baseline = record.has_baseline

    if assessment.complaint:
        item.line, item.error = assessment.complaint
    return item


def _later_item(job: Job, error: Complaint) -> Item:
    item = _bare_item(job, new("It came after the tests, and this job has not shown it for any other change."))
    item.line, item.error = error
    item.step = ""
    return item


def _hidden_items(job: Job, records: Sequence[Record], items: Sequence[Item], precedents: Precedents) -> list[Item]:
    errors = hidden.further_errors(job, [record.fault for record in records])
    if not errors:
        return []

    flaky = [record for record, item in zip(records, items, strict=True) if item.label == Label.FLAKY]
    flakes = [trial for record in flaky for trial in record.sightings]
    found = hidden.first_hidden(errors, precedents.of_job_elsewhere(records[0].fault), flakes)
    if not found:
        return []

    error, assessment = found
    item = _bare_item(job, assessment)
    item.line = error.line
    item.error = error.text
    item.step = ""
    return [item]


def _bare_item(job: Job, assessment: Assessment) -> Item:
    cause = job.cause
    return Item(
        job=job.name,
        workflow=job.run.workflow.name,
        run_id=job.run_id,
        job_id=job.pk,
        runner=job.runner,
        error=cause.text if cause else "It failed.",
        step=cause.step if cause else "",
        line=cause.line if cause else None,
        baseline=True,
        **_said(assessment),
    )


def _said(assessment: Assessment) -> dict[str, Any]:
    return {
        "label": assessment.label,
        "sure": assessment.is_sure,
        "reason": assessment.reason,
        "rerun_helps": assessment.rerun_helps,
        "witness_job_id": assessment.witness_id,
    }
