"""Questions that analyses have for GitHub. Each is asked once, by a worker; until then its answer is unknown."""

import base64
import json
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from django.db import transaction
from django.utils import timezone

from ingest.github import client
from ingest.github.permissions import if_permitted
from ingest.models import CachedReply, Repository
from ingest.models.base import batches, content_id
from ingest.work import Change, Priority, Task, consequences, kind, owe

Question = tuple[str, ...]  # its name in ASKERS, then its arguments


def _file(repository: Repository, path: str, ref: str) -> dict[str, Any]:
    data = client.get(f"{repository.api_path}/contents/{quote(path)}", ref=ref).data
    return {"text": base64.b64decode(data.get("content", "")).decode(errors="replace").replace("\0", "")[:200_000]}


def _compare(repository: Repository, base: str, head: str) -> dict[str, Any]:
    data = client.get(f"{repository.api_path}/compare/{quote(base)}...{quote(head)}").data
    commits = [
        {
            "sha": each["sha"],
            "title": each.get("commit", {}).get("message", "").partition("\n")[0][:200],
            "author": (each.get("author") or {}).get("login")
            or (each.get("commit", {}).get("author") or {}).get("name"),
        }
        for each in data["commits"]
    ]
    files = [each["filename"] for each in data.get("files") or ()]
    return {"commits": commits, "total": data.get("total_commits", len(commits)), "files": files}


def _comments(repository: Repository, number: str) -> dict[str, Any]:
    rows = client.every(f"{repository.api_path}/issues/{int(number)}/comments", max_pages=5)
    return {"comments": [{"at": row["created_at"], "url": row["html_url"], "text": row["body"][:500]} for row in rows]}


ASKERS: dict[str, tuple[str, Callable[..., dict[str, Any]]]] = {
    "file": ("contents", _file),
    "compare": ("contents", _compare),
    "comments": ("pulls", _comments),
}


def answers(
    repository_id: int, questions: Sequence[Question], then: Change | None = None, max_age: timedelta | None = None
) -> dict[Question, dict[str, Any]]:
    """The answers so far; `{}` where GitHub had none. The others are owed, and each repeats the change `then`."""
    keys = {content_id(repository_id, question): question for question in questions}
    replies = [reply for batch in batches(list(keys)) for reply in CachedReply.objects.filter(pk__in=batch)]
    fresh = {reply.pk for reply in replies if not max_age or reply.fetched_at > timezone.now() - max_age}
    if then:
        follow_up = [then.workflow_id, then.scheduled, sorted(then.variants), sorted(then.series)]
        owe(
            *(
                look_up.owed(json.dumps([repository_id, question, follow_up]), repository_id, Priority.NEW_FILE)
                for key, question in keys.items()
                if key not in fresh
            )
        )
    return {keys[reply.pk]: reply.content or {} for reply in replies}


@kind("lookup", needs_github=True)
def look_up(task: Task) -> None:
    repository, (_, (name, *arguments), (workflow_id, scheduled, variants, series)) = (
        task.repository(),
        json.loads(task.key),
    )
    feature, ask = ASKERS[name]
    content = if_permitted(repository, feature, lambda: ask(repository, *arguments))
    with transaction.atomic():
        CachedReply(
            id=content_id(repository.pk, (name, *arguments)),
            repository_id=repository.pk,
            etag="",
            content=content,
            fetched_at=timezone.now(),
        ).save()
        owe(*consequences(Change(repository.pk, workflow_id, scheduled, variants=set(variants), series=set(series))))
