"""A permission that the token lacks turns off its own feature, and is asked for again every few hours."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TypeVar

from django.db import transaction
from django.utils import timezone

from ingest.github.client import Refused
from ingest.models import Repository

ASK_AGAIN = timedelta(hours=6)
OPTIONAL = {
    "annotations": "Without Checks read, which fine-grained tokens lack, a timeout is told from a cancellation "
    "only by its log. Use a classic token or a GitHub App.",
    "contents": "Without Contents read, schedules are inferred and commit ranges are not listed.",
    "pulls": "Without Pull requests read, runs from forks are tied to their pull request only by their logs.",
    "runners": "Without Administration read, whether a machine is online is inferred from its jobs.",
}
T = TypeVar("T")


def if_permitted(repository: Repository, feature: str, ask: Callable[[], T]) -> T | None:
    refused = repository.missing_permissions.get(feature)
    if refused and timezone.now() - datetime.fromisoformat(refused) < ASK_AGAIN:
        return None
    try:
        answer = ask()
    except Refused as refusal:
        if refusal.status == 403 or feature in ("runners", "pulls"):
            _note(repository, feature, timezone.now().isoformat())
        return None
    if refused:
        _note(repository, feature, None)
    return answer


def _note(repository: Repository, feature: str, refused: str | None) -> None:
    with transaction.atomic():
        row = Repository.objects.select_for_update(no_key=True).filter(pk=repository.pk)
        missing = {name: time for name, time in (row.get().missing_permissions | {feature: refused}).items() if time}
        row.update(missing_permissions=missing)
    repository.missing_permissions = missing
