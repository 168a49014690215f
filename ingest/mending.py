"""Trying again what failed, when its cause may have been mended.

A new secret in the environment takes a restart. Every start therefore counts as a possible cure, and nothing about a
secret has to be stored to see that it changed. One that is entered in Settings counts as a start.
"""

from contextlib import suppress

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from ingest.errors import UserError
from ingest.events import Started
from ingest.github.listing import enqueue_scan
from ingest.github.writing import is_standing_known
from ingest.models import FollowedName, Quota, Repository
from ingest.work import kinds
from ingest.work.keys import NameKey
from ingest.work.queue import enqueue, hasten_failed
from ingest.work.types import Piece
from ingest.work.wiring import emit


def notice_start() -> None:
    _forget_quota_of_former_token()
    with transaction.atomic():
        try_again()
        emit(Started())


def try_again() -> None:
    """Work that failed, and whatever GitHub refused."""
    hasten_failed()
    for repository in Repository.objects.filter(paused=False):
        if repository.missing_permissions:
            enqueue_scan(repository.pk)
    for name in FollowedName.objects.exclude(problem="").values_list("name", flat=True):
        enqueue(kinds.FOLLOW, Piece(NameKey(name)))


def _forget_quota_of_former_token() -> None:
    """If the new one shares that quota, its first answer says so."""
    now = timezone.now()
    is_blocked = Q(blocked_until__gt=now) | Q(routine_blocked_until__gt=now) | Q(backfill_blocked_until__gt=now)
    blocked = Quota.objects.filter(is_blocked)
    with suppress(UserError):  # the work that needs the token says what is wrong with it
        if blocked.exists() and _is_token_new():
            blocked.update(blocked_until=None, routine_blocked_until=None, backfill_blocked_until=None, refusals=0)


def _is_token_new() -> bool:
    polled = [repository for repository in Repository.objects.filter(paused=False) if repository.read_only]
    return bool(polled) and not any(map(is_standing_known, polled))
