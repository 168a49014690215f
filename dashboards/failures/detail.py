"""The rows of a signature's page, and of a pull request's or a commit's."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Exists, Min, OuterRef, Q

from dashboards.failures.hits import Hit, Hits, Selection, find_hits
from dashboards.failures.models import FailureDay
from dashboards.failures.spread import Spread, one_for_each_job, spread_of
from dashboards.failures.terms import Terms, exact_terms
from dashboards.kit.scope import Scope
from dashboards.verdicts.runs import verdicts_of
from ingest.models import Failure, Run, Signature, TestFailure

RECENT_JOBS = 200  # the list of jobs has the rest


@dataclass
class Occurrence:
    """A job that failed with the signature."""

    cause: Failure
    at: datetime
    repository: str
    run_id: int
    job_id: int
    job: str
    workflow: str
    error: str
    branch: str
    runner: str
    test: str  # that the cause names, if any
    interrupted: bool  # that test was stopped, and did not fail
    followers: int  # tests that failed after it


@dataclass
class TestOccurrence:
    """A test that failed with the signature, where that was not the job's cause."""

    test_id: int
    test: str
    text: str
    line: int | None
    at: datetime
    repository: str
    workflow: str
    run_id: int | None
    job_id: int | None
    job: str
    branch: str
    runner: str


@dataclass
class GroupDetail:
    signature: Signature
    spread: Spread | None  # None if all its jobs were pruned
    causes: list[Occurrence]
    tests: list[TestOccurrence]
    narrowed: bool  # the search leaves some of its jobs out
    cut_at: datetime | None
    is_in_window: bool


@dataclass
class RunRow:
    id: int
    workflow: str
    verdict: str
    reason: str
    at: datetime


def group_detail(scope: Scope, signature_id: int, search: str, most: int = RECENT_JOBS) -> GroupDetail | None:
    """Its history up to the window's end, or None if it has none. A search that matches none of its jobs is ignored."""
    selection = Selection(scope, signature_id=signature_id)
    hits = find_hits(selection)
    days = FailureDay.objects.filter(signature_id=signature_id, repository_id__in=scope.ids, day__lt=scope.until)
    first_rolled_up = days.aggregate(day=Min("day"))["day"]
    if not hits.newest_first and not first_rolled_up:
        return None

    terms = exact_terms(search)
    narrower = _narrower(selection, terms, hits)
    hits = narrower or hits

    spread = None
    if hits.newest_first:
        first_seen = hits.newest_first[-1].day
        if first_rolled_up and not narrower:
            first_seen = min(first_seen, first_rolled_up)
        spread = spread_of(hits.newest_first, first_seen, scope)

    jobs = one_for_each_job(hits.newest_first)
    return GroupDetail(
        signature=Signature.objects.get(pk=signature_id),
        spread=spread,
        causes=_occurrences([hit for hit in jobs if hit.is_cause][:most], scope),
        tests=_test_occurrences(
            [hit for hit in jobs if not hit.is_cause], terms.condition("text") if narrower else Q(), scope, most
        ),
        narrowed=bool(narrower),
        cut_at=hits.cut_at,
        is_in_window=any(hit.day >= scope.since for hit in hits.newest_first) or days.filter(**scope.days).exists(),
    )


def _narrower(selection: Selection, terms: Terms, every: Hits) -> Hits | None:
    """The hits that match, if they are some of the jobs and not all."""
    if not terms.words:
        return None

    matching = find_hits(selection, terms)
    matching_jobs = len(one_for_each_job(matching.newest_first))
    return matching if 0 < matching_jobs < len(one_for_each_job(every.newest_first)) else None


def _test_occurrences(hits: Sequence[Hit], matching: Q, scope: Scope, most: int) -> list[TestOccurrence]:
    if not hits:
        return []

    by_session = {hit.session_id: hit for hit in hits[:most]}
    failures = TestFailure.objects.filter(
        matching, session__in=by_session, signature_id=hits[0].signature_id, interrupted=False
    )

    rows = []
    for failure in failures.select_related("test").order_by("-session__at", "position")[:most]:
        hit = by_session[failure.session_id]
        row = TestOccurrence(
            test_id=failure.test_id,
            test=failure.test.name,
            text=failure.text,
            line=failure.line,
            at=hit.at,
            repository=scope.name(hit.repository_id),
            workflow=hit.workflow or "",
            run_id=hit.run_id,
            job_id=hit.job_id,
            job=hit.job or "",
            branch=f"#{hit.pull_request}" if hit.pull_request else hit.branch or "",
            runner=hit.machine or "",
        )
        rows.append(row)
    return rows


def _occurrences(hits: Sequence[Hit], scope: Scope) -> list[Occurrence]:
    interruption = TestFailure.objects.filter(
        session__job=OuterRef("job"), test__name=OuterRef("test_name"), interrupted=True
    )
    causes = (
        Failure.objects.filter(job__in=[hit.job_id for hit in hits])
        .select_related("signature", "job__run__workflow")
        .annotate(interrupted=Exists(interruption))
        .order_by("-at")
    )
    return [_occurrence(cause, cause.interrupted, scope) for cause in causes]


def run_rows(runs: Sequence[Run]) -> list[RunRow]:
    verdicts = verdicts_of(runs)
    return [
        RunRow(
            id=run.pk,
            workflow=run.workflow.name,
            verdict=verdicts[run.pk].verdict,
            reason=verdicts[run.pk].reason.en,
            at=run.created_at,
        )
        for run in runs
    ]


def _occurrence(cause: Failure, interrupted: bool, scope: Scope) -> Occurrence:
    job = cause.job
    run = job.run
    return Occurrence(
        cause=cause,
        at=cause.at,
        repository=scope.name(cause.repository_id),
        run_id=run.pk,
        job_id=job.pk,
        error=cause.text,
        job=job.name,
        workflow=run.workflow.name,
        branch=f"#{run.pull_request}" if run.pull_request else run.branch,
        runner=job.runner,
        test=cause.test_name,
        interrupted=interrupted,
        followers=max(0, (job.tests_failed or 0) - 1),
    )
