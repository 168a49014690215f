"""Legs that a workflow no longer has. A test cannot pass there again, and no longer fails anything there."""

from collections.abc import Collection
from datetime import timedelta
from functools import cache
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Subquery
from django.utils import timezone

from ingest.models import Job, Run, Session, Variant
from ingest.models.base import batches
from ingest.results.legs import Legs

GONE_FOR = timedelta(days=10)  # a weekly leg is not yet gone
RUNS_WITHOUT_IT = 5


class _Lately(NamedTuple):
    """A workflow's latest runs of tests on the default branch, under one trigger."""

    runs: list[Run]  # newest first
    legs: set[str]


def dropped_among(variant_ids: Collection[int]) -> set[int]:
    """A leg that still starts, and fails before its tests, is not dropped."""
    latest = Session.objects.filter(variant=OuterRef("pk"), run__on_default=True, job__isnull=False).order_by("-at")
    variants = Variant.objects.annotate(
        last_at=Subquery(latest.values("at")[:1]),
        last_event=Subquery(latest.values("run__event")[:1]),
    )
    lately_in = cache(_lately_in)
    gone_before = timezone.now() - GONE_FOR  # most legs have run since, and so cost no query

    dropped = set()
    for batch in batches(list(variant_ids)):
        for variant in variants.filter(pk__in=batch):
            if not variant.last_at or variant.last_at > gone_before:
                continue

            runs, legs = lately_in(variant.workflow_id, variant.last_event)
            if len(runs) < RUNS_WITHOUT_IT or variant.job in legs:
                continue
            if runs[0].created_at - variant.last_at >= GONE_FOR:
                dropped.add(variant.pk)
    return dropped


def _lately_in(workflow_id: int, event: str) -> _Lately:
    on_default = Run.objects.filter(workflow_id=workflow_id, event=event, on_default=True)
    with_tests = on_default.filter(Exists(Session.objects.filter(run=OuterRef("pk"))))
    runs = list(with_tests.only("created_at").order_by("-created_at", "-pk")[:RUNS_WITHOUT_IT])

    legs = Legs()
    job_names = Job.objects.filter(run__in=runs).values_list("name", flat=True).distinct()
    return _Lately(runs, {legs.name(workflow_id, name) for name in job_names})
