"""Starting work on GitHub, and what is known of whether the token may.

GitHub tells a user's role, a classic token's scopes and an App's permissions. Of a fine-grained token, only a refusal
shows that it cannot write.
"""

import time
from datetime import datetime, timedelta
from enum import StrEnum
from http import HTTPStatus

from django.db import transaction
from django.utils import timezone

from ingest.errors import UserError
from ingest.github import client
from ingest.github.payloads import RepositoryPayload
from ingest.models import Repository

BETWEEN_WRITES_S = 1.0  # as GitHub asks
REFUSAL_LASTS = timedelta(days=1)  # a token can be given a permission without anything showing it

# A 403 has other causes too, such as a run that is still going.
_NOT_PERMITTED = ("Resource not accessible", "Must have admin rights", "Must have push access")
_WRITING_SCOPES = {"repo", "public_repo"}
# In Repository.read_only, beside the abilities.
_ANYTHING = "anything"
_TOKEN = "token"  # that the rest is about

_next_write_at = 0.0


class Ability(StrEnum):
    ACTIONS = "Actions"  # re-run, dispatch and cancel
    CONTENTS = "Contents"  # make and remove a ref


class ReadOnly(UserError):
    """Nothing was written."""


def why_read_only(repository: Repository, ability: Ability) -> str:
    """Empty if nothing speaks against writing. It makes no request, so a page may ask."""
    if reason := repository.read_only.get(_ANYTHING) or repository.read_only.get(_withheld(ability)):
        return reason
    refused_at = repository.read_only.get(ability)
    if refused_at and timezone.now() - datetime.fromisoformat(refused_at) < REFUSAL_LASTS:
        return _lacks(ability)
    return ""


def write(repository: Repository, ability: Ability, method: str, path: str, body: object = None) -> client.Reply:
    """`path` is below the repository's. After `Unavailable`, it may or may not have happened.

    Call it outside any transaction, or a refusal is forgotten as that is rolled back.
    """
    _keep_apart()
    try:
        reply = client.request(method, f"{repository.api_path}{path}", body=body)
    except client.Refused as refusal:
        if refusal.status != HTTPStatus.FORBIDDEN or not refusal.reason.startswith(_NOT_PERMITTED):
            raise
        _note(repository, {ability: timezone.now().isoformat()})
        raise ReadOnly(_lacks(ability)) from None
    _note(repository, {ability: ""})
    return reply


def is_standing_known(repository: Repository) -> bool:
    """Whether what is noted is about the token in use."""
    return repository.read_only.get(_TOKEN) == client.token_identity()


def note_standing(repository: Repository, payload: RepositoryPayload, scopes: str | None) -> None:
    """From GitHub's description of the repository, and the header that lists a classic token's scopes."""
    notes = {_TOKEN: client.token_identity(), _ANYTHING: _against_any_write(payload, scopes)}
    granted = client.app_permissions()
    for ability in Ability:
        is_withheld = granted is not None and granted.get(ability.lower()) != "write"
        reason = f"ciwatch's GitHub App may not do this; give it {ability} write, and approve that in its installation."
        notes[_withheld(ability)] = reason if is_withheld else ""
        if not is_standing_known(repository):
            notes[ability] = ""  # it was another token that GitHub refused
    _note(repository, notes)


def _against_any_write(payload: RepositoryPayload, scopes: str | None) -> str:
    if payload.archived:
        return "The repository is archived, so nothing can run in it; unarchive it on GitHub."
    if scopes is not None and not _WRITING_SCOPES & set(scopes.replace(",", " ").split()):
        return "ciwatch's GitHub token can only read; give it the `repo` scope."
    if payload.permissions and not payload.permissions.push and not client.is_app():  # an App has no role
        return "The owner of ciwatch's GitHub token may not write to this repository; use the token of one who may."
    return ""


def _withheld(ability: Ability) -> str:
    return f"{ability} of the App"


def _lacks(ability: Ability) -> str:
    return f"ciwatch's GitHub token may not do this; give it {ability} write."


def _keep_apart() -> None:
    global _next_write_at
    time.sleep(min(BETWEEN_WRITES_S, max(0, _next_write_at - time.monotonic())))
    _next_write_at = time.monotonic() + BETWEEN_WRITES_S


def _note(repository: Repository, notes: dict[str, str]) -> None:
    """An empty one is removed."""
    if all(repository.read_only.get(key, "") == value for key, value in notes.items()):
        return
    with transaction.atomic():
        row = Repository.objects.select_for_update(no_key=True).filter(pk=repository.pk)
        known = row.get().read_only | notes
        repository.read_only = {name: text for name, text in known.items() if text}
        row.update(read_only=repository.read_only)
