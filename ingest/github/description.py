"""What GitHub says of a repository itself: its name, its default branch, and whether it is private."""

from contextlib import suppress

from django.conf import settings

from ingest.errors import NotYet, UserError
from ingest.github import client
from ingest.github.payloads import RepositoryPayload, parsed
from ingest.github.quota import only_owners_share_is_left
from ingest.github.replies import remember
from ingest.github.writing import is_standing_known, note_standing
from ingest.models import CachedReply, Repository
from ingest.models.base import content_id
from ingest.work.current import working_at
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task

DESCRIPTION = ["full_name", "html_url", "default_branch", "private", "in_organisation"]


def refresh_repository(repository: Repository) -> None:
    """By id, so that a rename is followed even if another repository has taken the old name."""
    reply_id = content_id("repository", repository.pk)
    # What was remembered for another token, or by an earlier release, does not say what this one may do.
    cached = CachedReply.objects.filter(pk=reply_id).first() if is_standing_known(repository) else None
    try:
        reply = client.get(f"/repositories/{repository.pk}", cached.etag if cached else "")
    except client.Refused:
        # Anyone may see a public one, so this one has turned private, or is gone.
        Repository.objects.filter(pk=repository.pk).update(private=True)
        raise

    before = _described(repository)
    for payload in parsed([cached.content if cached and reply.unchanged else reply.data], RepositoryPayload):
        describe(repository, payload)
        if not reply.unchanged:
            remember(reply_id, repository.pk, reply.etag, payload)
        scopes = reply.headers.get("x-oauth-scopes")  # they can be edited while the token and the answer stay
        if not reply.unchanged or scopes is not None:
            note_standing(repository, payload, scopes)
    if _described(repository) != before:
        repository.save(update_fields=DESCRIPTION)


def check_still_public(task: Task[RepositoryKey]) -> None:
    """In place of a poll that waits for the quota. The next minute brings another try."""
    with suppress(NotYet, UserError), working_at(None):
        refresh_repository(task.repository())


def needs_check_while_polls_wait(repository: Repository) -> bool:
    return settings.PUBLIC_READING and not repository.private and only_owners_share_is_left()


def _described(repository: Repository) -> list[object]:
    return [getattr(repository, field) for field in DESCRIPTION]


def describe(repository: Repository, payload: RepositoryPayload) -> None:
    repository.full_name = payload.full_name
    repository.html_url = payload.html_url if payload.html_url.startswith(("https://", "http://")) else ""
    repository.default_branch = payload.default_branch
    repository.private = payload.private
    repository.in_organisation = not (payload.owner and payload.owner.type == "User")
