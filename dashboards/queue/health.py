"""Each long-lived machine against its peers."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import numpy as np
from django.db import transaction
from django.db.models import Min

from dashboards.config import NODES
from dashboards.kit.scope import start_of
from dashboards.queue import machine_days
from dashboards.queue.arrays import Numbers, Rows, groups_of, summed, sums
from dashboards.queue.departures import left_at
from dashboards.queue.machine_days import JOB_COUNTS, MachineDays
from dashboards.queue.models import NodeDay, NodeJob, Runner
from dashboards.queue.nodes import node_of, ran_on
from dashboards.queue.runner_findings import evidence_of, publish_for_runners
from dashboards.queue.suspects import TALLY, Suspicion, Tallies, suspects
from ingest.events import SessionsChanged
from ingest.models import Job, Session
from ingest.work.wiring import emit

JOBS_SEARCHED_FOR_HARDWARE = 30  # the newest; not every job lists its accelerators


class BadSpell(NamedTuple):
    first_day: date
    last_day: date


class SuspectDays:
    """Asks whether a job ran on a machine while that machine was failing."""

    def __init__(self) -> None:
        self._rules = NODES.get()
        self.spells: dict[str, BadSpell] = {}
        accused = Runner.objects.exclude(suspect_from=None)
        for name, first_day, last_day in accused.values_list("name", "suspect_from", "suspect_until"):
            if first_day and last_day:
                self.spells[name] = BadSpell(first_day, last_day)

    def cover(self, runner: str | None, created_at: datetime | None) -> bool:
        if not (self.spells and runner and created_at):
            return False
        spell = self.spells.get(node_of(runner, self._rules) or runner)
        return spell is not None and spell.first_day <= created_at.astimezone(UTC).date() <= spell.last_day


def rebuild() -> None:
    history = machine_days.load()
    tallies = _tallies(history)

    runners = [
        Runner(name=name, repository_ids=ids) for name, ids in zip(history.names, history.repository_ids, strict=True)
    ]
    _note_nodes(runners)
    _count_causes(runners, history)
    _compare_with_peers(runners, history.work, tallies)
    for runner in runners:
        _note_hardware(runner)

    on_nodes = {runner.name for runner in runners if runner.node}  # days that were pruned still hold their work
    suspicions = [each for each in suspects(Tallies(history.names, tallies)) if each.runner not in on_nodes]
    for suspicion in suspicions:
        _accuse(runners[history.names.index(suspicion.runner)], suspicion)
    _save(runners, suspicions)


def _note_nodes(runners: Sequence[Runner]) -> None:
    if not NodeDay.objects.exists():
        return

    rules = NODES.get()
    nodes = {runner.name for runner in runners if NodeDay.objects.filter(runner=runner.name).exists()}
    for runner in runners:
        runner.is_node = runner.name in nodes
        node = node_of(runner.name, rules)
        if node in nodes and not runner.is_node:
            runner.node = node


def _tallies(history: MachineDays) -> Rows:
    """A row for each of `history.work`."""
    work = history.work
    tallies = np.zeros(len(work), TALLY)
    for column in ("runner", "day", "jobs", "failures", "faults"):
        tallies[column] = work[column]
    tallies["job"] = np.unique(work["kind"], return_inverse=True)[1]

    lone = history.lone_failures
    lone_jobs = Counter(lone[["runner", "kind", "day"]].tolist())
    candidates = np.flatnonzero(np.isin(_checksum(work), _checksum(lone)))
    keys = work[["runner", "kind", "day"]][candidates].tolist()
    tallies["lone"][candidates] = np.minimum([lone_jobs.get(key, 0) for key in keys], work["jobs"][candidates])
    return tallies


def _checksum(rows: Rows) -> Numbers:
    """Equal for the same machine, kind of job and day, and seldom otherwise."""
    return rows["kind"] + (rows["runner"] << 32) + rows["day"]


def _count_causes(runners: Sequence[Runner], history: MachineDays) -> None:
    causes = history.causes
    categories = np.unique(causes["category"], return_inverse=True)[1]
    totals = summed(causes, groups_of(causes["runner"], categories), ["failures"])
    for runner, category, failures in totals.tolist():
        runners[runner].causes[history.categories[category]] = failures


def _compare_with_peers(runners: Sequence[Runner], work: Rows, tallies: Rows) -> None:
    """Asks what its peers would have made of each machine's own mix of jobs."""
    own = summed(work, groups_of(tallies["runner"], tallies["job"]), JOB_COUNTS)
    kinds = np.unique(own["kind"], return_inverse=True)[1]
    peers = own.copy()
    for column in JOB_COUNTS:
        peers[column] = sums(kinds, own[column])[kinds] - own[column]

    for number, runner in enumerate(runners):
        is_shared = (own["runner"] == number) & (peers["jobs"] > 0)
        _compare(runner, own[is_shared], peers[is_shared])


def _compare(runner: Runner, own: Rows, peers: Rows) -> None:
    """Each has a row for each kind of job."""
    if len(own):
        runner.failure_rate_of_peers = float(np.average(peers["failures"] / peers["jobs"], weights=own["jobs"]))

    both_passed = (own["passes"] > 0) & (peers["passes"] > 0)
    own, peers = own[both_passed], peers[both_passed]
    if expected_seconds := (peers["passed_seconds"] / peers["passes"] * own["passes"]).sum():
        runner.speed = float(own["passed_seconds"].sum() / expected_seconds)


def _note_hardware(runner: Runner) -> None:
    """From the newest log that names a driver, or else from the newest that names a model, as AMD's tools often do."""
    newest_first = Job.objects.filter(runner=runner.name).order_by("-created_at")
    if runner.is_node:
        newest = NodeJob.objects.filter(node=runner.name).order_by("-at")[:JOBS_SEARCHED_FOR_HARDWARE]
        newest_first = Job.objects.filter(pk__in=newest.values("job_id")).order_by("-created_at")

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
    runner.left_at = left_at(runner)
    runner.suspect = not (suspicion.cleared or runner.left_at)
    runner.suspect_from = suspicion.first_day
    runner.suspect_until = suspicion.last_day
    runner.evidence = evidence_of(suspicion).en


@transaction.atomic
def _save(runners: Sequence[Runner], suspicions: Sequence[Suspicion]) -> None:
    before = SuspectDays().spells
    Runner.objects.all().delete()
    Runner.objects.bulk_create(runners)
    after = SuspectDays().spells

    for name in before.keys() | after.keys():
        if before.get(name) != after.get(name):
            _have_tests_judged_again(name, since=start_of(_first_difference(before.get(name), after.get(name))))
    publish_for_runners(suspicions, {runner.name for runner in runners if not (runner.node or runner.left_at)})


def _first_difference(one: BadSpell | None, other: BadSpell | None) -> date:
    if one and other and one.first_day == other.first_day:
        return min(one.last_day, other.last_day) + timedelta(days=1)
    return min(spell.first_day for spell in (one, other) if spell)


def _have_tests_judged_again(machine: str, since: datetime) -> None:
    """A failure during a machine's bad spell is no evidence about its test."""
    with_failures = Session.objects.filter(ran_on(machine, "job__"), job__created_at__gte=since, failures__isnull=False)
    firsts = with_failures.values_list("repository_id", "variant_id").annotate(first=Min("at")).order_by()
    emit(*(SessionsChanged(repository_id, {variant_id}, since=at) for repository_id, variant_id, at in firsts))
