"""Inside a streak: what is new each night, who else broke, and whether a fix has shown itself."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db.models import Q

from dashboards.verdicts.rules import RED, Judged
from ingest import names
from ingest.models import Failure, Job, Run, TestFailure
from ingest.parsers.types import FAILING, Category

SHOWN = 12
TOGETHER = timedelta(hours=18)


def _causes(jobs: Sequence[Job], judged: Judged) -> list[Job]:
    red = {family for family, leg in judged.legs.items() if leg.verdict in RED}
    return [
        job
        for job in jobs
        if job.cause and job.cause.signature.category != Category.CANCELLED and names.family(job.name) in red
    ]


def night_by_night(runs: Sequence[Run], jobs: dict[int, list[Job]], judged: dict[int, Judged]) -> list[dict[str, Any]]:
    """`news` is the job, if any, that fails in a way that no earlier night of the streak did."""
    failing: dict[int, dict[str, None]] = defaultdict(dict)
    owners = {job.pk: run.pk for run in runs for job in jobs[run.pk] if job.tests_failed}
    failures = TestFailure.objects.filter(session__run__in=runs, outcome__in=FAILING, interrupted=False)
    for job_id, name in failures.order_by("session__job_id", "session__position", "position").values_list(
        "session__job_id", "test__name"
    ):
        if job_id in owners:
            failing[owners[job_id]][name] = None
    nights, previous = [], dict[str, dict[str, None]](tests={}, causes={})
    seen_tests, seen_ways = set[str](), set[tuple[str, object]]()
    for run in runs:
        red = _causes(jobs[run.pk], judged[run.pk])
        now = {"tests": failing[run.pk], "causes": dict.fromkeys(job.failure.signature.text for job in red)}
        night: dict[str, Any] = {"run_id": run.pk, "at": run.created_at.isoformat(), "news": None}
        for what, items in now.items():
            groups = {
                "new": [i for i in items if i not in previous[what]],
                "continuing": [i for i in items if i in previous[what]],
            }
            # A night that hung or never reached its tests has fixed none of them.
            groups["fixed"] = [i for i in previous[what] if i not in items] if items else []
            night[what] = {state: {"count": len(found), "first": found[:SHOWN]} for state, found in groups.items()}
        for job in red:
            family, cause = names.family(job.name), job.failure
            # Shuffled tests take turns at failing first, and a generic signature names the test.
            known_way = (family, cause.signature_id) in seen_ways or (
                cause.signature.generic and cause.test_name in seen_tests
            )
            if not known_way and not night["news"]:
                night["news"] = job.pk
            seen_ways.add((family, cause.signature_id))
        seen_tests |= failing[run.pk].keys()
        previous = {what: items or previous[what] for what, items in now.items()}
        nights.append(night)
    return nights


def siblings(run: Run, jobs: Sequence[Job]) -> list[dict[str, Any]]:
    signatures = [
        job.cause.signature_id
        for job in jobs
        if job.cause and not job.cause.signature.generic and job.conclusion == "failure"
    ]
    around = run.created_at - TOGETHER, run.created_at + TOGETHER
    others = Failure.objects.filter(
        signature__in=signatures, repository_id=run.repository_id, at__range=around, job__run__on_default=True
    )
    rows = (
        others.exclude(job__run__workflow_id=run.workflow_id)
        .order_by("-at")
        .values_list("job__run__workflow__name", "job__run_id")
    )
    return [{"workflow": name, "run_id": run_id} for name, run_id in sorted(dict(rows[:200]).items())]


def later_passes(last_red: Run) -> list[Run]:
    """Runs that a person started after the last red night, and that were green."""
    manual = Q(event="workflow_dispatch") | Q(event="push", on_default=True)
    later = Run.objects.filter(
        manual, workflow_id=last_red.workflow_id, created_at__gt=last_red.created_at, conclusion="success"
    )
    return list(later.order_by("-created_at")[:2])
