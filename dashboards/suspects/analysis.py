"""The suspects' work: ranking from what is stored, and fetching what a ranking lacks."""

from django.db import transaction

from dashboards.kinds import FETCH_SUSPECTS, RANK_SUSPECTS, RangeKey
from dashboards.suspects.models import Inquiry
from dashboards.suspects.news import touched_by
from dashboards.suspects.sources import PAUSE, Enough, Sources
from dashboards.suspects.study import break_behind, study
from ingest.errors import NotYet
from ingest.events import QuestionAnswered
from ingest.work.keys import RepositoryKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Priority, Task
from ingest.work.wiring import emit

# The parts of ranking are the ids of inquiries, those of runs with this before them, and this word.
RUN = "run:"
EVERY = "every"
IN_BRIEF = 10  # suspects
QUICK_TRIES = 3  # after which a request that keeps failing holds nothing up


def rank_suspects(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    inquiries = Inquiry.objects.filter(repository=repository)
    due = {int(part) for part in task.parts if part.isdigit()}
    due |= touched_by(repository, [int(part.removeprefix(RUN)) for part in task.parts if part.startswith(RUN)])
    if EVERY in task.parts:
        due.update(inquiries.values_list("pk", flat=True))

    for inquiry_id in sorted(due):
        if inquiry := inquiries.filter(pk=inquiry_id).first():
            inquiry.repository = repository
            _rank(inquiry)


def _rank(inquiry: Inquiry) -> None:
    found, changes = break_behind(inquiry)
    sources = Sources(inquiry.repository, inquiry.before_sha, inquiry.after_sha)
    ranking = study(found, changes, sources, inquiry.is_open).model_dump(mode="json")

    with transaction.atomic():
        Inquiry.objects.filter(pk=inquiry.pk).update(
            ranking=ranking,
            brief=ranking | {"suspects": ranking["suspects"][:IN_BRIEF], "causes": []},
            signature_id=found.signature.pk if found.signature else None,
            passed_at=found.before.created_at if found.before else None,
            failed_at=found.after.created_at if found.after else None,
        )
        if inquiry.is_open and sources.wants:
            is_news = inquiry.repository.is_news(found.after.updated_at if found.after else None)
            key = RangeKey(inquiry.repository_id, inquiry.before_sha, inquiry.after_sha)
            enqueue(FETCH_SUSPECTS, Piece(key, inquiry.repository_id, None if is_news else Priority.FAILED_LOG))
        elif inquiry.is_open:
            sources.settle()
        if ranking != inquiry.ranking:
            emit(QuestionAnswered(inquiry.repository_id, inquiry.asker))


def fetch_for_suspects(task: Task[RangeKey]) -> None:
    repository = task.repository()
    key = task.key
    of_range = Inquiry.objects.filter(repository=repository, before_sha=key.before_sha, after_sha=key.after_sha)
    sources = Sources(
        repository, key.before_sha, key.after_sha, fetches=True, is_last_try=task.tries + 1 >= QUICK_TRIES
    )

    try:
        for inquiry in of_range.filter(is_open=True).order_by("pk"):
            study(*break_behind(inquiry), sources, is_open=True)
    except Enough as enough:
        raise NotYet(enough.delay, essential=not enough.delay) from None

    parts = list(of_range.values_list("pk", flat=True))
    enqueue(RANK_SUSPECTS, Piece(RepositoryKey(repository.pk), repository.pk, parts=parts))
    if sources.has_failures:
        raise NotYet(PAUSE)
