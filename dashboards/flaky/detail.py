"""One test's failures, and what judging made of each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count
from django.utils.text import capfirst

from dashboards.flaky import days
from dashboards.flaky.models import MAX_REASONS, FailureReason, Stay, TestRecord, TestState
from dashboards.flaky.rates import Interval, interval
from dashboards.flaky.rules.terms import EVIDENCE, Reason
from dashboards.flaky.wording import REASON_TEXT
from dashboards.kit import job_states, words
from dashboards.kit.scope import log_link
from ingest.models import Job, Run, Session, Signature, Test, TestFailure
from ingest.parsers.identity import base_name

COMMONEST_SHOWN = 8  # of its errors, and of its machines
MAX_SIBLINGS = 1000  # that one form quarantines


@dataclass
class ReasonRow:
    at: datetime
    why: str
    reason: Reason
    error: str
    branch: str
    runner: str
    workflow: str
    run_id: int | None
    job_id: int | None
    log: str  # the address of the failure
    witness: str  # and of the pass that makes it evidence


@dataclass
class Reasons:
    evidence: list[ReasonRow] = field(default_factory=list)  # strongest first
    discounted: list[ReasonRow] = field(default_factory=list)
    interruptions: list[ReasonRow] = field(default_factory=list)


class Record(NamedTuple):
    """Of a flaky or broken test, over all time."""

    totals: days.Totals
    likely_rate: Interval
    strongest_evidence: str


class Breakdown(NamedTuple):
    """Commonest first."""

    signatures: list[tuple[Signature, int]]  # each with its number of the latest failures
    runners: list[tuple[str, int]]  # each with its number of stored jobs, in any of which it may have failed often


class Siblings(NamedTuple):
    """A test's other parameter sets, which its form offers to treat alike."""

    ids: str
    label: str


def siblings(test: Test, state: TestState | None, is_quarantined: bool) -> Siblings | None:
    """If it is in quarantine, those that are too. If not, those in its state that are not."""
    name = base_name(test.name)
    if name == test.name:
        return None

    others = Test.objects.filter(repository_id=test.repository_id, name__startswith=f"{name}[").exclude(pk=test.pk)
    inside = Stay.objects.in_force().filter(repository_id=test.repository_id).values("test_id")
    if is_quarantined:
        others = others.filter(pk__in=inside)
        noun = "other parameter set"
    elif state and state.state:
        others = others.filter(judged__state=state.state).exclude(pk__in=inside)
        noun = f"other {state.state} parameter set"
    else:
        return None

    ids = list(others.order_by("pk").values_list("pk", flat=True)[:MAX_SIBLINGS])
    return Siblings(ids=",".join(map(str, ids)), label=f"With its {words.count(len(ids), noun)}") if ids else None


def latest_failures(test: Test) -> list[TestFailure]:
    """Newest first, with its interruptions and its passes on a retry."""
    failures = test.failures.select_related("signature", "session__job", "session__run__workflow")
    light = failures.defer("session__durations", "session__job__steps", "session__job__notes")
    return list(light.order_by("-session__at", "session__variant_id")[:MAX_REASONS])


def record_of(state: TestState | None) -> Record | None:
    if not state or not state.state:
        return None

    totals = days.all_time(state.days)
    return Record(
        totals=totals,
        likely_rate=interval(totals.failures, totals.executions),
        strongest_evidence=REASON_TEXT.get(state.evidence, ""),
    )


def was_only_interrupted(test: Test, latest: Sequence[TestFailure]) -> bool:
    if not latest or not all(failure.interrupted for failure in latest):
        return False
    return not test.failures.filter(interrupted=False).exists()


def reasons(state: TestState | None, failures: Sequence[TestFailure]) -> Reasons:
    found = Reasons()
    if not state or not failures:
        return found

    settled = TestRecord.objects.filter(test=state.pk, chapter__end__gt=failures[-1].session.at)
    by_failure = {}
    for listed in (*settled.values_list("reasons", flat=True), state.reasons):
        by_failure.update({judged.failure_id: judged for judged in listed})

    witness_ids = [by_failure[failure.pk].witness_id for failure in failures if failure.pk in by_failure]
    job_of_session = dict(Session.objects.filter(pk__in=filter(None, witness_ids)).values_list("id", "job_id"))

    for failure in failures:
        judged = by_failure.get(failure.pk)
        if not judged:
            continue  # it is new, or its job has been read again since

        witness_job_id = job_of_session.get(judged.witness_id) if judged.witness_id else None
        row = _reason_row(failure, judged, witness_job_id)
        if judged.reason in EVIDENCE:
            found.evidence.append(row)
        elif judged.reason == Reason.INTERRUPTED:
            found.interruptions.append(row)
        else:
            found.discounted.append(row)

    found.evidence.sort(key=lambda row: EVIDENCE.index(row.reason))
    return found


def breakdown(test: Test, failures: Sequence[TestFailure]) -> Breakdown:
    signatures = Counter(failure.signature for failure in failures if not failure.interrupted)
    jobs = Job.objects.filter(job_states.failed_test(test.pk)).exclude(runner="")
    runners = jobs.values_list("runner").annotate(failed=Count("id")).order_by("-failed", "runner")
    return Breakdown(signatures.most_common(COMMONEST_SHOWN), list(runners[:COMMONEST_SHOWN]))


def _reason_row(failure: TestFailure, judged: FailureReason, witness_job_id: int | None) -> ReasonRow:
    why = capfirst(REASON_TEXT[judged.reason])
    if judged.witness_is_inferred:
        why += " (inferred: quiet output did not name it as failing)"

    session = failure.session
    return ReasonRow(
        at=session.at,
        why=why,
        reason=judged.reason,
        error="" if failure.interrupted else failure.text,
        branch=_branch_name(session.run),
        runner=session.job.runner if session.job else "",
        workflow=session.run.workflow.name if session.run else "",
        run_id=session.run_id,
        job_id=session.job_id,
        log=log_link(session.job_id, failure.line),
        witness=log_link(witness_job_id, None),
    )


def _branch_name(run: Run | None) -> str:
    if not run:
        return "upload"
    return f"#{run.pull_request}" if run.pull_request else run.branch
