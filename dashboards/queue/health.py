"""Each long-lived machine against its peers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Max, Sum

from dashboards.kit import words
from dashboards.queue import findings
from dashboards.queue.lone_failures import MachineWork, count_lone_failures
from dashboards.queue.models import JobCounts, Runner, RunnerDay
from dashboards.queue.suspects import Suspicion, Symptom, Tally, suspects
from ingest.events import SessionsChanged
from ingest.models import Job, Session
from ingest.work.wiring import emit

LONG_LIVED_JOBS = 3  # a one-job runner's name may, rarely, be used twice
HISTORY = timedelta(days=90)
JOBS_SEARCHED_FOR_HARDWARE = 30  # the newest; not every job lists its accelerators

_SYMPTOM_WORDS = {
    Symptom.FAULTS: "machine faults",
    Symptom.FAILURES: "failures",
    Symptom.LONE: "jobs with a test failure seen on no other machine",
}


class BadSpell(NamedTuple):
    first_day: date
    last_day: date


class SuspectDays:
    """Asks whether a job ran on a machine while that machine was failing."""

    def __init__(self) -> None:
        self.spells: dict[str, BadSpell] = {}
        accused = Runner.objects.exclude(suspect_from=None)
        for name, first_day, last_day in accused.values_list("name", "suspect_from", "suspect_until"):
            if first_day and last_day:
                self.spells[name] = BadSpell(first_day, last_day)

    def cover(self, runner: str | None, created_at: datetime | None) -> bool:
        spell = self.spells.get(runner or "")
        if not (spell and created_at):
            return False
        return spell.first_day <= created_at.astimezone(UTC).date() <= spell.last_day


class _DayRow(NamedTuple):
    """What the comparison needs of a RunnerDay."""

    runner: str
    repository_id: int
    day: date
    by_job: dict[str, JobCounts]
    causes: dict[str, int]


class _KindCounts:
    """What the machines made of one kind of job."""

    def __init__(self) -> None:
        self.total = JobCounts()
        self.by_runner: dict[str, JobCounts] = defaultdict(JobCounts)

    def add(self, runner: str, counts: JobCounts) -> None:
        self.total.add(counts)
        self.by_runner[runner].add(counts)


class _History:
    """The machines' days, added up in each of the ways that they are compared."""

    def __init__(self, days: Iterable[_DayRow], lone_failures: Counter[MachineWork]) -> None:
        self.repository_ids: dict[str, set[int]] = defaultdict(set)  # by runner
        self.causes: dict[str, Counter[str]] = defaultdict(Counter)  # by runner
        self.by_kind: dict[str, _KindCounts] = defaultdict(_KindCounts)
        self.tallies: list[Tally] = []

        for row in days:
            self.repository_ids[row.runner].add(row.repository_id)
            self.causes[row.runner].update(row.causes)
            for kind_id, counts in row.by_job.items():
                self.by_kind[kind_id].add(row.runner, counts)
                work = MachineWork(row.runner, int(kind_id), row.day)
                self.tallies.append(_tally(work, counts, lone_failures[work]))


def _tally(work: MachineWork, counts: JobCounts, lone_failures: int) -> Tally:
    return Tally(
        runner=work.runner,
        job=work.kind_id,
        day=work.day,
        jobs=counts.jobs,
        failures=counts.failures,
        faults=counts.faults,
        lone=min(counts.jobs, lone_failures),
    )


def long_lived() -> list[str]:
    totals = RunnerDay.objects.values("runner").annotate(total=Sum("jobs")).filter(total__gte=LONG_LIVED_JOBS)
    return sorted(totals.values_list("runner", flat=True))


def rebuild(names: Sequence[str]) -> None:
    history = _history(names)

    runners = {}
    for name in sorted(history.repository_ids):
        runner = Runner(name=name, repository_ids=sorted(history.repository_ids[name]), causes=history.causes[name])
        _compare_with_peers(runner, history.by_kind.values())
        _note_hardware(runner)
        runners[name] = runner

    for suspicion in suspects(history.tallies):
        _accuse(runners[suspicion.runner], suspicion)
    _save(list(runners.values()))


def _history(names: Sequence[str]) -> _History:
    days = RunnerDay.objects.filter(runner__in=names)
    newest = days.aggregate(newest=Max("day"))["newest"]
    if not newest:
        return _History([], Counter())

    after = newest - HISTORY
    lone_failures = count_lone_failures(set(names), after)
    rows = days.filter(day__gt=after).values_list(*_DayRow._fields)
    return _History(map(_DayRow._make, rows.iterator()), lone_failures)


def _compare_with_peers(runner: Runner, kinds: Iterable[_KindCounts]) -> None:
    """Asks what its peers would have made of this machine's own mix of jobs."""
    jobs = 0
    expected_failures = 0.0
    own_seconds = 0
    expected_seconds = 0.0

    for kind in kinds:
        if runner.name not in kind.by_runner or len(kind.by_runner) == 1:
            continue

        own = kind.by_runner[runner.name]
        peers = kind.total.without(own)
        jobs += own.jobs
        expected_failures += own.jobs * peers.failures / peers.jobs
        if own.passes and peers.passes:
            own_seconds += own.passed_seconds
            expected_seconds += own.passes * peers.passed_seconds / peers.passes

    runner.failure_rate_of_peers = expected_failures / jobs if jobs else None
    runner.speed = own_seconds / expected_seconds if expected_seconds else None


def _note_hardware(runner: Runner) -> None:
    """From the newest log that names a driver, or else from the newest that names a model, as AMD's tools often do."""
    newest_first = Job.objects.filter(runner=runner.name).order_by("-created_at")
    for facts in newest_first.values_list("environment__facts", flat=True)[:JOBS_SEARCHED_FOR_HARDWARE]:
        if not facts:
            continue

        model = facts.get("gpu_model", "")
        if "driver" in facts:
            runner.gpu_model = model or runner.gpu_model
            runner.driver = facts["driver"]
            return
        runner.gpu_model = runner.gpu_model or model


def _accuse(runner: Runner, suspicion: Suspicion) -> None:
    runner.suspect = not suspicion.cleared
    runner.suspect_from = suspicion.first_day
    runner.suspect_until = suspicion.last_day
    runner.evidence = (
        f"{suspicion.observed:,} {_SYMPTOM_WORDS[suspicion.symptom]} against "
        f"{suspicion.expected:.1f} at its peers' rate on the same jobs, "
        f"mostly from {words.day(suspicion.first_day)} to {words.day(suspicion.last_day)}."
    )


@transaction.atomic
def _save(runners: Sequence[Runner]) -> None:
    before = SuspectDays().spells
    Runner.objects.all().delete()
    Runner.objects.bulk_create(runners)
    after = SuspectDays().spells

    moved = [name for name in before.keys() | after.keys() if before.get(name) != after.get(name)]
    if moved:
        _have_tests_judged_again(moved)
    findings.publish_for_runners(runners)


def _have_tests_judged_again(runner_names: Sequence[str]) -> None:
    """A failure during a machine's bad spell is no evidence about its test."""
    with_failures = Session.objects.filter(job__runner__in=runner_names, failures__isnull=False)
    for repository_id, variant_id in with_failures.values_list("repository_id", "variant_id").distinct():
        emit(SessionsChanged(repository_id, {variant_id}))
