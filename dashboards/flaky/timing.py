"""The slowest tests, the slowing ones, and jobs that drift towards their timeout."""

import warnings
from collections.abc import Sequence
from datetime import timedelta
from statistics import median
from typing import Any

import numpy as np
from django.db import transaction
from pyroaring import BitMap

from dashboards.flaky.models import JobTiming, TestTiming
from dashboards.verdicts.workflow_file import timeout_s
from ingest.github.lookups import file_texts
from ingest.models import Session, Variant
from ingest.results.passes import all_seconds, load_sets
from ingest.work.keys import Asker

RECENT, EARLIER = 5, 40  # sessions
SLOWING_BY, SLOWING_S = 1.3, 1.0
KEPT = 50  # of the slowest and of the slowing, in each variant
LONG_JOB_S = 600
FILE_MAX_AGE = timedelta(days=1)


def rebuild(variant: Variant) -> None:
    sessions = Session.objects.filter(variant=variant).order_by("-at", "-position")
    fields = ("at", "passed_id", "durations", "job_id", "job__duration_s", "job__conclusion", "run__sha")
    trusted = sessions.filter(run__on_default=True)
    rows = list(trusted.values_list(*fields, named=True)[: 4 * EARLIER]) or list(
        sessions.values_list(*fields, named=True)[: 4 * EARLIER]
    )
    tests, job = _tests(variant, [row for row in rows if row.durations]), _job(variant, rows)
    with transaction.atomic():
        TestTiming.objects.filter(variant=variant).delete()
        TestTiming.objects.bulk_create(tests)
        JobTiming.objects.filter(variant=variant).delete()
        JobTiming.objects.bulk_create([job] if job else [])


def _tests(variant: Variant, rows: Sequence[Any]) -> list[TestTiming]:
    if not rows:
        return []
    sets = load_sets(row.passed_id for row in rows)
    ids = np.array(BitMap.union(*sets.values()).to_array())
    seconds = np.full((len(rows), len(ids)), np.nan, np.float32)
    for index, row in enumerate(rows):
        seconds[index, ids.searchsorted(np.array(sets[row.passed_id].to_array()))] = all_seconds(bytes(row.durations))
    age = np.cumsum(~np.isnan(seconds), axis=0)  # a shard runs only some tests, so each counts its own executions
    slow = np.flatnonzero((age[-1] > 0) & (np.nan_to_num(seconds).max(axis=0) >= SLOWING_S))
    seconds, age, ids = seconds[:, slow], age[:, slow], ids[slow]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a new test has no earlier executions
        recent = np.nanmedian(np.where(age <= RECENT, seconds, np.nan), axis=0)
        older = np.where(age > np.maximum(RECENT, age[-1] // 2), seconds, np.nan)
        earlier = np.where((~np.isnan(older)).sum(axis=0) >= RECENT, np.nanmedian(older, axis=0), np.nan)
    added = np.where((recent >= SLOWING_BY * earlier) & (recent - earlier >= SLOWING_S), recent - earlier, 0)
    kept = {*np.argsort(-recent)[:KEPT], *(index for index in np.argsort(-added)[:KEPT] if added[index])}
    return [
        TestTiming(
            variant=variant,
            repository_id=variant.repository_id,
            test_id=int(ids[index]),
            seconds=float(recent[index]),
            earlier_s=None if np.isnan(earlier[index]) else float(earlier[index]),
            added_s=float(added[index]),
            last_run=rows[int(np.argmax(age[:, index] > 0))].at,
        )
        for index in sorted(kept)
    ]


def _job(variant: Variant, rows: Sequence[Any]) -> JobTiming | None:
    passed = list(
        {row.job_id: row for row in rows if row.job__conclusion == "success" and row.job__duration_s}.values()
    )
    if variant.step or not variant.workflow or len(passed) < RECENT:
        return None
    recent, older = passed[:RECENT], passed[max(RECENT, len(passed) // 2) :]
    seconds = median(row.job__duration_s for row in recent)
    if seconds < LONG_JOB_S:
        return None
    timing = JobTiming(variant=variant, repository_id=variant.repository_id, seconds=seconds, last_run=recent[0].at)
    branch = variant.repository.default_branch
    texts = file_texts(
        variant.repository_id, variant.workflow.path, [branch], Asker(variant_id=variant.pk), FILE_MAX_AGE
    )
    timing.limit_s = timeout_s(texts.get(branch) or "", variant.job)
    if len(older) >= RECENT:
        timing.earlier_s = earlier = median(row.job__duration_s for row in older)
        days = (recent[len(recent) // 2].at - older[len(older) // 2].at).total_seconds() / 86400
        if timing.limit_s and days > 0 and seconds > 1.1 * earlier:
            timing.days_left = max(0, (timing.limit_s - seconds) / ((seconds - earlier) / days))
    return timing
