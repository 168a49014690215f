"""Each long-lived machine against its peers."""

from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, Max, Sum

from dashboards.findings.models import Finding, FindingKind
from dashboards.findings.publish import publish
from dashboards.kit import words
from dashboards.kit.scope import link, start_of
from dashboards.queue.models import Runner, RunnerDay
from dashboards.queue.suspects import Suspicion, Tally, suspects
from dashboards.verdicts.mass_failure import IN_MASS_FAILURE
from ingest.events import SessionsChanged
from ingest.models import Failure, Job, Session, TestFailure
from ingest.models.base import content_id
from ingest.names import family
from ingest.work.wiring import emit

LONG_LIVED_JOBS = 3  # a one-job runner's name may, rarely, be used twice
HISTORY = timedelta(days=90)
_COUNTED = {
    "faults": "machine faults",
    "failures": "failures",
    "lone": "jobs with a test failure seen on no other machine",
}


def long_lived() -> list[str]:
    totals = RunnerDay.objects.values("runner").annotate(total=Sum("jobs")).filter(total__gte=LONG_LIVED_JOBS)
    return sorted(totals.values_list("runner", flat=True))


class SuspectDays:
    """Asks whether a job ran on a machine while that machine was failing."""

    def __init__(self) -> None:
        spells = Runner.objects.exclude(suspect_from=None).values_list("name", "suspect_from", "suspect_until")
        self.spells = {name: (first, last) for name, first, last in spells if first and last}

    def cover(self, runner: str | None, created_at: datetime | None) -> bool:
        spell = self.spells.get(runner or "")
        return bool(spell and created_at and spell[0] <= created_at.astimezone(UTC).date() <= spell[1])


def rebuild(names: list[str]) -> None:
    days = RunnerDay.objects.filter(runner__in=names)
    newest = days.aggregate(newest=Max("day"))["newest"] or date.min + HISTORY
    runners, tallies = {name: Runner(name=name) for name in names}, []
    lone = _lone_failures(names, newest - HISTORY)
    totals: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(lambda: [0] * 5))
    fields = ("runner", "repository_id", "day", "by_job", "causes")
    for name, repository_id, day, by_job, causes in (
        days.filter(day__gt=newest - HISTORY).values_list(*fields).iterator()
    ):
        runner = runners[name]
        runner.repository_ids = sorted({*runner.repository_ids, repository_id})
        runner.causes = dict(Counter(runner.causes) + Counter(causes))
        for job, tally in by_job.items():
            tallies.append(
                Tally(name, int(job), day, tally[0], tally[1], tally[2], min(tally[0], lone[name, int(job), day]))
            )
            totals[job][name] = [a + b for a, b in zip(totals[job][name], tally, strict=True)]
    for runner in runners.values():
        _compare(
            runner, [by_runner for by_runner in totals.values() if runner.name in by_runner and len(by_runner) > 1]
        )
        _describe(runner)
    for suspicion in suspects(tallies):
        _accuse(runners[suspicion.runner], suspicion)
    _save([runner for runner in runners.values() if runner.repository_ids])


def _lone_failures(names: list[str], after: date) -> Counter[tuple[str, int, date]]:
    """Where many jobs fail anyway, a machine that spoils results shows only as tests that fail nowhere else."""
    failures = TestFailure.objects.filter(
        session__at__gte=start_of(after), session__job__isnull=False, interrupted=False
    )
    joined = {name: F(f"session__job__{name}") for name in ("runner", "name", "created_at")}
    rows: Any = failures.exclude(IN_MASS_FAILURE).values(
        "test_id", "signature_id", job=F("session__job_id"), workflow=F("session__run__workflow_id"), **joined
    )
    first, machines = dict[tuple[int, int], Any](), defaultdict(set)
    for row in rows.order_by("created_at", "job").iterator():
        first.setdefault(way := (row["test_id"], row["signature_id"]), row)
        machines[way].add(row["runner"])
    jobs = {row["job"]: row for way, row in first.items() if len(machines[way]) == 1 and row["runner"] in names}
    return Counter(
        (row["runner"], content_id((row["workflow"], family(row["name"]))), row["created_at"].astimezone(UTC).date())
        for row in jobs.values()
    )


def _compare(runner: Runner, shared: list[dict[str, list[float]]]) -> None:
    jobs = peer_failures = own_seconds = peer_seconds = 0.0
    for by_runner in shared:
        own = by_runner[runner.name]
        peers = [sum(column) - mine for column, mine in zip(zip(*by_runner.values(), strict=True), own, strict=True)]
        jobs, peer_failures = jobs + own[0], peer_failures + own[0] * peers[1] / peers[0]
        if own[3] and peers[3]:
            own_seconds, peer_seconds = own_seconds + own[4], peer_seconds + own[3] * peers[4] / peers[3]
    runner.failure_rate_of_peers = peer_failures / jobs if jobs else None
    runner.speed = own_seconds / peer_seconds if peer_seconds else None


def _describe(runner: Runner) -> None:
    latest = Job.objects.filter(runner=runner.name).order_by("-created_at").values_list("environment__facts", flat=True)
    facts: dict[str, Any] = next((each for each in latest[:30] if each and "driver" in each), {})
    runner.gpu_model, runner.driver = facts.get("gpu_model", ""), facts.get("driver", "")


def _accuse(runner: Runner, suspicion: Suspicion) -> None:
    runner.suspect, runner.suspect_from, runner.suspect_until = (
        not suspicion.cleared,
        suspicion.first_day,
        suspicion.last_day,
    )
    runner.evidence = (
        f"{suspicion.observed:,} {_COUNTED[suspicion.what]} against "
        f"{suspicion.expected:.1f} at its peers' rate on the same jobs, "
        f"mostly from {words.day(suspicion.first_day)} to {words.day(suspicion.last_day)}."
    )


@transaction.atomic
def _save(runners: list[Runner]) -> None:
    before = SuspectDays().spells
    Runner.objects.all().delete()
    Runner.objects.bulk_create(runners)
    moved = {name for name, _ in before.items() ^ SuspectDays().spells.items()}
    judged = Session.objects.filter(job__runner__in=moved, failures__isnull=False)
    for repository_id, variant_id in judged.values_list("repository_id", "variant_id").distinct() if moved else ():
        emit(SessionsChanged(repository_id, {variant_id}))
    publish("runners", [finding for runner in runners if runner.suspect and (finding := _finding(runner))])


def _finding(runner: Runner) -> Finding | None:
    failures = Failure.objects.filter(job__runner=runner.name).exclude(signature__category="cancelled")
    began_at = start_of(runner.suspect_from or date.min)
    recent = list(failures.filter(at__gte=began_at).select_related("signature", "job").order_by("-at")[:50])
    if not recent:
        return None
    recent = [
        failure for failure in recent if failure.repository_id == recent[0].repository_id
    ]  # others may be private
    explained = [failure for failure in recent if failure.line or not failure.signature.generic]
    commonest = [id_ for id_, _ in Counter(failure.signature_id for failure in explained).most_common(1)]
    example = [f"Most often: {failure.text}" for failure in explained if failure.signature_id in commonest][:1]
    return Finding(
        key=f"runner:{runner.name}",
        kind=FindingKind.RUNNER,
        repository_id=recent[0].repository_id,
        subject=runner.name,
        title=f"{runner.name} fails more than its peers",
        details=[runner.evidence, *example],
        next_step="Take it out of the pool and check its GPUs and disk.",
        path=link("runner", name=runner.name),
        weight=len(recent),
        began_at=began_at,
        evidence_at=recent[0].job.completed_at or recent[0].at,
    )
