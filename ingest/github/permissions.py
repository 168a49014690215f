"""A permission that the token lacks turns off its own feature, and is asked for again every few hours."""

from collections.abc import Callable
from datetime import datetime, timedelta
from enum import StrEnum
from typing import TypeVar

from django.db import transaction
from django.utils import timezone

from ingest.github.client import Refused
from ingest.models import Repository

ASK_AGAIN = timedelta(hours=6)
T = TypeVar("T")


class Feature(StrEnum):
    ANNOTATIONS = "annotations"
    CONTENTS = "contents"
    PULLS = "pulls"
    RUNNERS = "runners"


OPTIONAL: dict[str, str] = {
    Feature.ANNOTATIONS: "Without Checks read, which fine-grained tokens lack, a timeout is told from a cancellation "
    "by the workflow file, and a job that no runner acquired looks cancelled. Use a classic token or a GitHub App.",
    Feature.CONTENTS: "Without Contents read, schedules are inferred and commit ranges are not listed.",
    Feature.PULLS: "Without Pull requests read, runs from forks are tied to their pull request only by their logs.",
    Feature.RUNNERS: "Without Administration read, whether a machine is online is inferred from its jobs.",
}
# These listings always exist, so a 404 too means that the token may not see them.
_LISTINGS = (Feature.RUNNERS, Feature.PULLS)


def if_permitted(repository: Repository, feature: Feature, ask: Callable[[], T]) -> T | None:
    refused_at = repository.missing_permissions.get(feature)
    if refused_at and timezone.now() - datetime.fromisoformat(refused_at) < ASK_AGAIN:
        return None
    try:
        answer = ask()
    except Refused as refusal:
        if refusal.status == 403 or feature in _LISTINGS:
            _note(repository, feature, refused=True)
        return None
    if refused_at:
        _note(repository, feature, refused=False)
    return answer


@transaction.atomic
def _note(repository: Repository, feature: Feature, refused: bool) -> None:
    row = Repository.objects.select_for_update(no_key=True).filter(pk=repository.pk)
    missing = row.get().missing_permissions
    if refused:
        missing[feature] = timezone.now().isoformat()
    else:
        missing.pop(feature, None)
    row.update(missing_permissions=missing)
    repository.missing_permissions = missing
