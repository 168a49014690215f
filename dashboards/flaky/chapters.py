"""Settling a variant's old history, a chapter at a time, so that a new session is judged beside only the recent ones.

A chapter is judged between the one before it and the one after it. So what is settled depends on the stored sessions
alone, and not on when they came: a late one opens again the chapters that it bears on.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import pairwise

from django.db import transaction

from dashboards.flaky import passes, summary
from dashboards.flaky.history import History, JudgedTest
from dashboards.flaky.models import STALE, Chapter, TestRecord, TestState
from dashboards.flaky.rows import SessionRow
from dashboards.flaky.windows import Window
from ingest.models import Session, Variant
from ingest.models.base import batches

RUNS_A_CHAPTER = 250
LEAD_IN_RUNS = 10  # of the default branch, which a window of busy pull requests might otherwise hardly hold
ROWS_A_STATEMENT = 500


def bring_up_to_date(variant: Variant, changed_since: datetime) -> None:
    _reopen(variant, changed_since)

    last = Chapter.objects.filter(variant=variant).defer("passes").order_by("-start").first()
    spans = pairwise(_starts_of_chapters(variant, last.end if last else None))
    for (start, end), (_end, next_end) in pairwise(spans):
        chapter = Chapter(variant=variant, start=start, end=end, next_end=next_end)
        window = Window.after(last) if last else Window(variant.pk)
        _settle(chapter, window._replace(stop=next_end))
        last = chapter


@transaction.atomic
def _reopen(variant: Variant, changed_since: datetime) -> None:
    chapters = Chapter.objects.filter(variant=variant, next_end__gte=changed_since)
    if not chapters.exists():
        return

    test_ids = TestRecord.objects.filter(chapter__in=chapters).values("test_id")
    TestState.objects.filter(test__in=test_ids).update(patterns=STALE)
    chapters.only("pk").delete()


def _starts_of_chapters(variant: Variant, since: datetime | None) -> list[datetime]:
    """The last is that of the chapter which is still being written."""
    sessions = Session.objects.filter(variant=variant)
    if since:
        sessions = sessions.filter(at__gte=since)

    starts: list[datetime] = []
    runs: set[int] = set()
    previous_at = None
    for session_id, at, run_id in sessions.order_by("at").values_list("id", "at", "run_id"):
        if not starts or (len(runs) >= RUNS_A_CHAPTER and at != previous_at):
            starts.append(at)
            runs.clear()
        runs.add(run_id or -session_id)  # an upload counts as a run of its own
        previous_at = at
    return starts


def _settle(chapter: Chapter, window: Window) -> None:
    def is_in_chapter(at: datetime) -> bool:
        return chapter.start <= at < chapter.end

    history = History({window.variant_id: window})
    failing = {test_id for test_id, rows in history.failures.items() if any(is_in_chapter(row.at) for row in rows)}
    test_ids = sorted(failing | _left_broken(chapter.variant))
    history.load(test_ids, also_variants=[window.variant_id])

    sessions = list(history.sessions.values())
    in_chapter = [session for session in sessions if is_in_chapter(session.at)]
    chapter.passes = passes.pack(history.outcomes(in_chapter), chapter.start.timestamp())
    chapter.lead_in = _lead_in(session for session in sessions if session.at < chapter.start)
    records = [_record(chapter, history.judge(test_id)) for test_id in test_ids]

    with transaction.atomic():
        chapter.save()
        latest = TestRecord.objects.filter(variant=chapter.variant, replaced_in=None)
        for batch in batches(test_ids):
            latest.filter(test__in=batch).update(replaced_in=chapter)
        TestRecord.objects.bulk_create(records, batch_size=ROWS_A_STATEMENT)
        _mark_stale(chapter.variant.repository_id, test_ids)


def _left_broken(variant: Variant) -> set[int]:
    counted = TestRecord.objects.filter(variant=variant, replaced_in=None, is_counted=True)
    return {test_id for test_id, record in counted.values_list("test_id", "record") if record.unfixed}


def _lead_in(earlier: Iterable[SessionRow]) -> list[int]:
    """The sessions of the default branch's last runs."""
    by_run: dict[int, list[int]] = {}
    on_default = [session for session in earlier if session.on_default and session.run_id]
    for session in sorted(on_default, key=lambda session: (session.at, session.run_id), reverse=True):
        by_run.setdefault(session.run_id or 0, []).append(session.id)
    return sorted(session_id for ids in list(by_run.values())[:LEAD_IN_RUNS] for session_id in ids)


def _record(chapter: Chapter, test: JudgedTest) -> TestRecord:
    within = test.before(chapter.end)
    record = summary.record_of(within, chapter.variant_id)
    return TestRecord(
        chapter=chapter,
        variant=chapter.variant,
        test_id=test.test_id,
        record=record,
        is_counted=record.is_counted,
        reasons=summary.latest_reasons(within),
    )


def _mark_stale(repository_id: int, test_ids: Sequence[int]) -> None:
    """In the transaction that settles them, so that a crash cannot leave these tests unjudged."""
    states = [TestState(test_id=test_id, repository_id=repository_id, patterns=STALE) for test_id in test_ids]
    TestState.objects.bulk_create(
        states, batch_size=ROWS_A_STATEMENT, update_conflicts=True, unique_fields=["test"], update_fields=["patterns"]
    )
