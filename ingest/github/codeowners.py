"""Fetching a repository's CODEOWNERS, and the paths of its source files, among which a test's file is looked for."""

import base64
from datetime import datetime, timedelta
from functools import partial
from urllib.parse import quote

import msgspec
from django.db import transaction
from django.utils import timezone
from msgspec import Struct

from ingest.errors import NotYet, Unavailable
from ingest.events import CodeownersFetched
from ingest.github import client
from ingest.github.permissions import Feature, if_permitted
from ingest.github.replies import remember
from ingest.models import CachedReply, Repository
from ingest.models.base import content_id
from ingest.parsers.source_files import is_source_file
from ingest.parsers.text import decode, storable
from ingest.work import kinds
from ingest.work.keys import RepositoryKey
from ingest.work.queue import enqueue, is_on_its_way
from ingest.work.types import Piece, Task
from ingest.work.wiring import emit

PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")  # GitHub uses the first that exists
IGNORED_FROM_BYTES = 3 * 2**20  # by GitHub
KEPT_FOR = timedelta(days=1)
QUICK_TRIES = 3  # after which no alert waits for it
OUTAGE_PAUSE = timedelta(minutes=10)


class OwnersFile(Struct, kw_only=True):
    path: str = ""  # none if the repository has no such file
    text: str = ""
    is_too_large: bool = False
    source_files: list[str] | None = None  # None if GitHub did not list them all


def fetched_at(repository: Repository) -> datetime | None:
    """None until it has been. If that is a day ago or more, it is asked for again."""
    time = CachedReply.objects.filter(pk=_reply_id(repository.pk)).values_list("fetched_at", flat=True).first()
    is_due = time is None or timezone.now() - time >= KEPT_FOR
    key = RepositoryKey(repository.pk)
    if is_due and may_be_read(repository) and not is_on_its_way(kinds.FETCH_CODEOWNERS, [key]):
        enqueue(kinds.FETCH_CODEOWNERS, Piece(key, repository.pk))
    return time


def may_be_read(repository: Repository) -> bool:
    return Feature.CONTENTS not in repository.missing_permissions


def stored(repository_id: int) -> OwnersFile:
    content = CachedReply.objects.filter(pk=_reply_id(repository_id)).values_list("content", flat=True).first()
    return msgspec.convert(content or {}, OwnersFile)


def fetch_codeowners(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    try:
        file = _first_that_exists(repository)
        if file.text:
            file.source_files = _source_files(repository, is_last_try=task.tries + 1 >= QUICK_TRIES)
    except Unavailable:
        if task.tries + 1 < QUICK_TRIES:
            raise
        raise NotYet(OUTAGE_PAUSE, essential=False) from None

    with transaction.atomic():
        if may_be_read(repository):  # a refusal says nothing of the file
            remember(_reply_id(repository.pk), repository.pk, content=file)
        emit(CodeownersFetched(repository.pk))


def _reply_id(repository_id: int) -> int:
    return content_id(repository_id, "codeowners")


def _first_that_exists(repository: Repository) -> OwnersFile:
    for path in PLACES:
        if file := if_permitted(repository, Feature.CONTENTS, partial(_file_at, repository, path)):
            return file
    return OwnersFile()


def _file_at(repository: Repository, path: str) -> OwnersFile | None:
    data = client.get(f"{repository.api_path}/contents/{path}", ref=repository.default_branch).data
    if not isinstance(data, dict) or data.get("type") != "file":
        return None
    if data.get("size", 0) >= IGNORED_FROM_BYTES:
        return OwnersFile(path=path, is_too_large=True)

    if data.get("encoding") == "none":  # over 1 MB, a file comes only as a blob
        data = client.get(f"{repository.api_path}/git/blobs/{quote(data['sha'])}").data
    text = decode(base64.b64decode(data.get("content", "")))
    return OwnersFile(path=path, text=storable(text, IGNORED_FROM_BYTES))


def _source_files(repository: Repository, is_last_try: bool) -> list[str] | None:
    try:
        tree = client.get(f"{repository.api_path}/git/trees/{quote(repository.default_branch)}", recursive=1).data
    except client.Refused:
        return None
    except Unavailable:
        if not is_last_try:
            raise
        return stored(repository.pk).source_files  # a very large tree may time out every time

    if tree.get("truncated"):
        return None
    return [entry["path"] for entry in tree["tree"] if entry["type"] == "blob" and is_source_file(entry["path"])]
