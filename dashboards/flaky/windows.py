"""The part of each variant's history that is judged: its last settled chapter, as context, and all since."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import reduce
from operator import or_
from typing import NamedTuple

from django.db.models import OuterRef, Q, QuerySet, Subquery

from dashboards.flaky.models import Chapter
from ingest.models import Session, Variant
from ingest.models.base import batches

WINDOWS_A_QUERY = 100


class Window(NamedTuple):
    variant_id: int
    start: datetime | None = None  # None while no chapter is settled
    lead_in: Sequence[int] = ()  # the ids of some sessions before the start
    settled_until: datetime | None = None
    stop: datetime | None = None  # only while a chapter is being settled

    @classmethod
    def after(cls, chapter: Chapter) -> "Window":
        return cls(chapter.variant_id, chapter.start, chapter.lead_in, settled_until=chapter.end)

    def is_settled(self, at: datetime) -> bool:
        return self.settled_until is not None and at < self.settled_until


Windows = dict[int, Window]  # by variant


def windows_of(repository_id: int) -> Windows:
    newest = Chapter.objects.filter(variant=OuterRef("pk")).order_by("-start").values("pk")[:1]
    variants = Variant.objects.filter(repository_id=repository_id)
    chapter_ids = dict(variants.values_list("pk", Subquery(newest)))

    windows = {variant_id: Window(variant_id) for variant_id in chapter_ids}
    for chapter in Chapter.objects.defer("passes").in_bulk(filter(None, chapter_ids.values())).values():
        windows[chapter.variant_id] = Window.after(chapter)
    return windows


def sessions_in(windows: Iterable[Window]) -> Iterator[QuerySet[Session]]:
    """Each session is in one of these queries."""
    listed = list(windows)
    for batch in batches(listed, WINDOWS_A_QUERY):
        yield Session.objects.filter(reduce(or_, map(_span, batch)))

    lead_ins = [session_id for window in listed for session_id in window.lead_in]
    for session_ids in batches(lead_ins):
        yield Session.objects.filter(pk__in=session_ids)


def _span(window: Window) -> Q:
    span = Q(variant_id=window.variant_id)
    if window.start:
        span &= Q(at__gte=window.start)
    if window.stop:
        span &= Q(at__lt=window.stop)
    return span
