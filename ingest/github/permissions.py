"""A permission that the token lacks turns off its own feature, until the hourly scan finds that it was granted."""

from collections.abc import Callable
from datetime import datetime
from enum import StrEnum
from typing import TypeVar

from django.db import transaction
from django.utils import timezone

from ingest.events import PermissionGranted
from ingest.github import client
from ingest.models import Repository
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task
from ingest.work.wiring import emit

T = TypeVar("T")


class Feature(StrEnum):
    ANNOTATIONS = "annotations"
    CONTENTS = "contents"
    PULLS = "pulls"
    RUNNERS = "runners"
    ORGANISATION_RUNNERS = "organisation-runners"


OPTIONAL: dict[str, str] = {
    Feature.ANNOTATIONS: "Without Checks read, which fine-grained tokens lack, a timeout is told from a cancellation "
    "by the workflow file, and a job that no runner acquired looks cancelled. Use a classic token or a GitHub App.",
    Feature.CONTENTS: "Without Contents read, schedules are inferred, commits are neither listed nor ranked, and "
    "CODEOWNERS is not read.",
    Feature.PULLS: "Without Pull requests read, runs from forks are tied to their pull request only by their logs.",
    Feature.RUNNERS: "Without Administration read, whether a machine is online is inferred from its jobs.",
    Feature.ORGANISATION_RUNNERS: "Without the organisation's Self-hosted runners read, its runners are not listed.",
}
# These listings always exist, so a 404 too means that the token may not see them.
_LISTINGS = (Feature.RUNNERS, Feature.ORGANISATION_RUNNERS, Feature.PULLS)


def if_permitted(
    repository: Repository, feature: Feature, ask: Callable[[], T], always_exists: bool = False
) -> T | None:
    if feature in repository.missing_permissions:
        return None
    try:
        return ask()
    except client.Refused as refusal:
        if refusal.status == 403 or always_exists:
            _note(repository, feature, refused=True)
        return None


def is_permitted(repository: Repository, feature: Feature) -> bool | None:
    """Asks GitHub. None if there is nothing to try it on."""
    path = path_needing(repository, feature)
    if not path:
        return None
    try:
        client.get(path, per_page=1)
    except client.Refused as refusal:
        return refusal.status != 403 and feature not in _LISTINGS
    return True


def path_needing(repository: Repository, feature: Feature) -> str | None:
    match feature:
        case Feature.ANNOTATIONS:
            job_id = repository.job_set.order_by("-created_at").values_list("id", flat=True).first()
            return f"{repository.api_path}/check-runs/{job_id}/annotations" if job_id else None
        case Feature.CONTENTS:
            return f"{repository.api_path}/contents/.github"
        case Feature.PULLS:
            return f"{repository.api_path}/pulls"
        case Feature.RUNNERS:
            return f"{repository.api_path}/actions/runners"
        case Feature.ORGANISATION_RUNNERS:
            return f"/orgs/{repository.owner}/actions/runners" if repository.in_organisation else None


def ask_again(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    for name, refused_at in sorted(repository.missing_permissions.items()):
        feature = Feature(name)
        is_fresh = repository.scan_owed_at and datetime.fromisoformat(refused_at) >= repository.scan_owed_at
        if not is_fresh and is_permitted(repository, feature) is not False:
            with transaction.atomic():
                _note(repository, feature, refused=False)
                emit(PermissionGranted(repository, feature))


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
