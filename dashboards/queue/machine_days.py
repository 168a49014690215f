"""What machines did, packed for each repository's day, so that a new job has only its own day read again."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
from django.db.models import F, Max
from msgspec import Raw, Struct, msgpack, structs

from dashboards.queue import lone_failures
from dashboards.queue.arrays import Numbers, Rows
from dashboards.queue.models import JobCounts, NodeDay, RepositoryDay, RunnerDay
from ingest.models.base import content_id

HISTORY = timedelta(days=90)  # ending at the newest job
LONG_LIVED_JOBS = 3  # a one-job runner's name may, rarely, be used twice

# The stored forms. A runner, a kind of job and a category are content ids, and a day is its ordinal.
JOB_COUNTS = JobCounts.__struct_fields__
RUNNER = np.dtype([("runner", "<i8"), ("jobs", "<i4")])
WORK = np.dtype([("runner", "<i8"), ("kind", "<i8"), ("day", "<i4"), *((name, "<i4") for name in JOB_COUNTS)])
CAUSE = np.dtype([("runner", "<i8"), ("category", "<i8"), ("failures", "<i4")])


class _Packed(Struct, array_like=True):
    runners: bytes
    names: Raw  # of those runners; nearly all are never needed
    work: bytes
    causes: bytes
    categories: dict[int, str]
    test_failures: bytes


class MachineDays(NamedTuple):
    """Of the long-lived machines. In each table, a runner is its place among the names."""

    names: list[str]  # sorted
    repository_ids: list[list[int]]  # of each
    work: Rows
    causes: Rows
    categories: dict[int, str]
    lone_failures: Rows  # a row for each job


def load() -> MachineDays:
    repository_ids, days = _recent_days()
    runners_by_day = [np.frombuffer(day.runners, RUNNER) for day in days]
    names_by_id = _long_lived(days, runners_by_day)
    ids = np.array(sorted(names_by_id, key=names_by_id.__getitem__), np.int64)

    runners = _joined([day.runners for day in days], RUNNER)
    owners = np.repeat(np.array(repository_ids, np.int64), [len(each) for each in runners_by_day])
    places = _places(runners["runner"], ids)
    served: list[set[int]] = [set() for _ in ids]
    for place, repository_id in zip(places[places >= 0].tolist(), owners[places >= 0].tolist(), strict=True):
        served[place].add(repository_id)

    test_failures = _joined([day.test_failures for day in days], lone_failures.FAILURE)
    return MachineDays(
        names=sorted(names_by_id.values()),
        repository_ids=[sorted(each) for each in served],
        work=_of_machines(_joined([day.work for day in days], WORK), ids),
        causes=_of_machines(_joined([day.causes for day in days], CAUSE), ids),
        categories={category_id: name for day in days for category_id, name in day.categories.items()},
        lone_failures=_of_machines(lone_failures.among(test_failures), ids),
    )


def _recent_days() -> tuple[list[int], list[_Packed]]:
    """Each day's repository, and the day. Rolling a day up leaves it to be packed here."""
    newest = RepositoryDay.objects.filter(jobs__gt=0).aggregate(newest=Max("day"))["newest"]
    if not newest:
        return [], []

    repository_ids = []
    days = []
    recent = RepositoryDay.objects.filter(day__gt=newest - HISTORY)
    for row in recent.values_list("id", "repository_id", "day", "machines", named=True):
        packed = row.machines
        if packed is None:
            packed = msgpack.encode(_pack(row.repository_id, row.day))
            RepositoryDay.objects.filter(pk=row.id).update(machines=packed)
        repository_ids.append(row.repository_id)
        days.append(msgpack.decode(packed, type=_Packed))
    return repository_ids, days


def _pack(repository_id: int, day: date) -> _Packed:
    within = {"repository_id": repository_id, "day": day}
    fields = ("runner", "jobs", "by_job", "causes")
    runner_days = RunnerDay.objects.filter(**within)
    rows = [*runner_days.filter(node="").values_list(*fields), *NodeDay.objects.filter(**within).values_list(*fields)]
    # Their work counts as their nodes'. They are listed all the same, since the long-lived ones make up fleets.
    on_nodes = runner_days.exclude(node="").exclude(node=F("runner"))
    rows += [(name, jobs, {}, {}) for name, jobs in on_nodes.values_list("runner", "jobs")]

    names = []
    runners = []
    work = []
    causes = []
    categories = {}
    for name, jobs, by_job, by_category in rows:
        runner_id = content_id(name)
        names.append(name)
        runners.append((runner_id, jobs))
        work += [(runner_id, int(kind), day.toordinal(), *structs.astuple(counts)) for kind, counts in by_job.items()]
        for category, failures in by_category.items():
            categories[content_id(category)] = category
            causes.append((runner_id, content_id(category), failures))

    return _Packed(
        runners=np.array(runners, RUNNER).tobytes(),
        names=Raw(msgpack.encode(names)),
        work=np.array(work, WORK).tobytes(),
        causes=np.array(causes, CAUSE).tobytes(),
        categories=categories,
        test_failures=lone_failures.of_day(repository_id, day).tobytes(),
    )


def _joined(parts: Sequence[bytes], form: np.dtype[np.void]) -> Rows:
    return np.frombuffer(b"".join(parts), form)


def _long_lived(days: Sequence[_Packed], runners_by_day: Sequence[Rows]) -> dict[int, str]:
    """Their names, by their ids."""
    runners = _joined([day.runners for day in days], RUNNER)
    ids, first_rows, groups = np.unique(runners["runner"], return_index=True, return_inverse=True)
    is_long_lived = np.bincount(groups, weights=runners["jobs"]) >= LONG_LIVED_JOBS
    wanted = set(ids[is_long_lived].tolist())

    names = {}
    day_ends = np.cumsum([len(each) for each in runners_by_day])
    for number in set(day_ends.searchsorted(first_rows[is_long_lived], side="right").tolist()):
        named = zip(runners_by_day[number]["runner"].tolist(), msgpack.decode(days[number].names), strict=True)
        names.update({runner_id: name for runner_id, name in named if runner_id in wanted})
    return names


def _places(runner_ids: Numbers, ids: Numbers) -> Numbers:
    """Of each among `ids`, or -1."""
    if not len(ids):
        return np.full(len(runner_ids), -1)
    order = ids.argsort()
    places = order[ids[order].searchsorted(runner_ids).clip(max=len(ids) - 1)]
    return np.where(ids[places] == runner_ids, places, -1)


def _of_machines(rows: Rows, ids: Numbers) -> Rows:
    places = _places(rows["runner"], ids)
    kept = rows.compress(places >= 0)
    kept["runner"] = places[places >= 0]
    return kept
