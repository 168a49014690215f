"""What becomes of a claimed piece: it is done, it waits, it is tried again, or it is set aside.

Work that is set aside is not lost. It shows on Status and is still tried now and then, but nothing waits for it.
"""

import logging
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from ingest.errors import NotYet, Unavailable, UserError, in_words
from ingest.models import Repository, Work, WorkPart
from ingest.models.base import batches
from ingest.work.claims import Claim, delete_unless_enqueued_again
from ingest.work.events import WorkSetAside
from ingest.work.naming import piece_in_words
from ingest.work.types import WorkKind
from ingest.work.wiring import emit

# Trouble outside ciwatch, which passes by itself.
OUTAGES = (Unavailable, OperationalError, InterfaceError, OSError)

FIRST_RETRY = timedelta(seconds=0.25)  # it doubles with each try
OUTAGE_TRIES = 9  # which take about a minute
SLOW_TRY = timedelta(seconds=25)  # as when a request times out
SLOW_OUTAGE_TRIES = 2  # which take a minute too
FAULT_TRIES = 5  # a fault of ciwatch's own may be a race, which another try wins
LAPSES = 3  # a restart or a crash of the host lapses an innocent claim now and then

OUTAGE_RETRY_AT_MOST = timedelta(minutes=10)
FAULT_RETRY = timedelta(hours=1)
# Each try of work that overruns or kills its worker is costly, so the pause doubles from one to the other.
HARMFUL_RETRY = timedelta(minutes=10)
HARMFUL_RETRY_AT_MOST = timedelta(hours=12)

LAPSED = "Its worker died or froze while doing it; look in the worker's output, and at the memory that it may use."
_NO_TROUBLE = {"claimed": False, "tries": 0, "lapses": 0, "set_aside": False, "error": ""}
log = logging.getLogger(__name__)


def finish(claim: Claim, part_ids: Sequence[int], rest: timedelta) -> None:
    """During its `rest` the row is kept, so that work which is enqueued again does not start at once."""
    if not (part_ids or rest) and delete_unless_enqueued_again(claim):
        return

    now = timezone.now()
    fresh = {"leased_until": now + rest, "waits": 0, **_NO_TROUBLE}
    with transaction.atomic():
        for batch in batches(part_ids):
            WorkPart.objects.filter(pk__in=batch).delete()
        if rest:
            was_up_to_date = bool(_row(claim).filter(generation=claim.generation).update(done=True, **fresh))
        else:
            was_up_to_date = delete_unless_enqueued_again(claim)
        if not was_up_to_date:
            _row(claim).update(due_at=now, **fresh)


def wait(claim: Claim, not_yet: NotYet) -> None:
    """Waiting is not failing, and is counted apart."""
    now = timezone.now()
    released = {"leased_until": now, "waits": claim.waits + 1, **_NO_TROUBLE}
    unchanged = _row(claim).filter(generation=claim.generation)
    if not unchanged.update(due_at=now + not_yet.delay, essential=not_yet.essential, **released):
        _row(claim).update(**released)  # it was enqueued again meanwhile, so the wait may be over


def fail(kind: WorkKind[Any], claim: Claim, error: Exception, took: timedelta) -> None:
    if claim.repository_id and not Repository.objects.filter(pk=claim.repository_id).exists():
        _row(claim).delete()  # its repository was removed meanwhile
        return

    message = in_words(error)
    tries = claim.tries + 1
    if isinstance(error, OUTAGES) and took >= SLOW_TRY:
        given_up = tries >= SLOW_OUTAGE_TRIES
        delay = OUTAGE_RETRY_AT_MOST if given_up else FIRST_RETRY
    elif isinstance(error, OUTAGES):
        given_up = tries >= OUTAGE_TRIES
        delay = _doubled(FIRST_RETRY, claim.tries, OUTAGE_RETRY_AT_MOST)
    else:
        given_up = tries >= FAULT_TRIES or isinstance(error, UserError)
        delay = FAULT_RETRY if given_up else _doubled(FIRST_RETRY, claim.tries, FAULT_RETRY)

    is_expected = isinstance(error, (*OUTAGES, UserError))
    if not is_expected and message != claim.error:
        log.error("%s failed and will be tried again", _named(claim), exc_info=error)

    now = timezone.now()
    with transaction.atomic():
        _row(claim).update(claimed=False, leased_until=now, due_at=now + delay, tries=tries, error=message)
        if given_up:
            _set_aside(kind, claim)


def count_lapse(kind: WorkKind[Any], claim: Claim) -> Claim | None:
    """The last worker to claim this never let go of it. Returns the claim if the work gets another try now."""
    if claim.lapses + 1 >= LAPSES:
        set_aside_as_harmful(kind, claim, LAPSED)
        return None
    counted = claim._replace(tries=claim.tries + 1, lapses=claim.lapses + 1)
    _row(claim).update(tries=counted.tries, lapses=counted.lapses)
    return counted


def set_aside_as_harmful(kind: WorkKind[Any], claim: Claim, message: str) -> None:
    log.error("%s is set aside. %s", _named(claim), message)
    lapses = max(claim.lapses + 1, LAPSES)
    # The lease holds it back, since enqueuing it again would bring a due time forward.
    until = timezone.now() + _doubled(HARMFUL_RETRY, lapses - LAPSES, HARMFUL_RETRY_AT_MOST)
    with transaction.atomic():
        _row(claim).update(claimed=False, leased_until=until, tries=claim.tries + 1, lapses=lapses, error=message)
        _set_aside(kind, claim)


def _set_aside(kind: WorkKind[Any], claim: Claim) -> None:
    if not claim.set_aside:
        _row(claim).update(set_aside=True)
        emit(WorkSetAside(kind, claim.key, claim.repository_id, claim.priority))


def _doubled(first: timedelta, times: int, at_most: timedelta) -> timedelta:
    return min(at_most, first * 2 ** min(times, 20))  # any more would overflow


def _named(claim: Claim) -> str:
    return piece_in_words(claim.kind, claim.key, claim.repository_id)


def _row(claim: Claim) -> QuerySet[Work]:
    return Work.objects.filter(pk=claim.id)
