"""Questions that analyses have for GitHub. Each is asked once, by a worker; until then its answer is unknown.

With an `asker`, a question that has no answer, or one older than `max_age`, is enqueued, and the asker is analysed
again when the answer comes. Without one, only what is stored is looked at.
"""

import base64
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import msgspec
from django.db import transaction
from django.utils import timezone
from msgspec import Struct

from ingest.events import HistoryChanged, QuestionAnswered, SeriesChanged, SessionsChanged
from ingest.github import client, diffs
from ingest.github.permissions import Feature, if_permitted
from ingest.github.replies import remember
from ingest.models import CachedReply, Repository
from ingest.models.base import batches, content_id
from ingest.parsers.text import decode, storable
from ingest.work import kinds
from ingest.work.keys import Asker, QuestionKey, RepositoryKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Task
from ingest.work.wiring import emit

MAX_FILE = 200_000  # characters
MAX_TITLE = 200
MAX_COMMENT = 500
MAX_COMMENT_PAGES = 5

Question = tuple[str, ...]  # its topic, then its arguments
Answer = TypeVar("Answer", bound=Struct)


class File(Struct):
    text: str | None = None


class RangeCommit(Struct):
    sha: str
    title: str
    author: str | None


class CommitRange(Struct):
    commits: list[RangeCommit] = []
    total: int | None = None  # None if GitHub could not compare the two
    files: list[str] = []


class Descent(Struct):
    behind_by: int | None = None  # commits of the base that the head lacks; None if GitHub could not compare the two


class Comment(Struct):
    at: datetime
    url: str
    text: str


class _Comments(Struct):
    comments: list[Comment] = []


def file_texts(
    repository_id: int, path: str, refs: Iterable[str], asker: Asker | None, max_age: timedelta | None = None
) -> dict[str, str | None]:
    """A file at each ref. A ref is left out until it is answered, and has None if GitHub gave no such file."""
    questions = {ref: ("file", path, ref) for ref in refs}
    answers = _answers(repository_id, questions.values(), File, asker, max_age)
    return {ref: answers[question].text for ref, question in questions.items() if question in answers}


def file_text_now(repository: Repository, path: str, ref: str, max_age: timedelta | None = None) -> str | None:
    """For work that may make requests itself. None if GitHub gives no such file."""
    question = ("file", path, ref)
    reply_id = content_id(repository.pk, question)
    reply = CachedReply.objects.filter(pk=reply_id).first()
    if reply and (not max_age or reply.fetched_at > timezone.now() - max_age):
        return msgspec.convert(reply.content or {}, File).text

    answer = if_permitted(repository, Feature.CONTENTS, partial(fetch_file, repository, path, ref))
    if Feature.CONTENTS not in repository.missing_permissions:  # a refusal says nothing of the file
        remember(reply_id, repository.pk, content=answer)
    return answer.text if answer else None


def file_question(repository_id: int, path: str, ref: str, asker: Asker) -> QuestionKey:
    """The work by which `file_texts` asks."""
    return QuestionKey(repository_id, ("file", path, ref), asker)


def commit_range(repository_id: int, base: str, head: str, asker: Asker | None) -> CommitRange | None:
    """None until it is answered."""
    question = ("compare", base, head)
    return _answers(repository_id, [question], CommitRange, asker).get(question)


def descent(repository_id: int, base: str, head: str, asker: Asker | None) -> Descent | None:
    """None until it is answered."""
    question = ("descent", base, head)
    return _answers(repository_id, [question], Descent, asker).get(question)


def stored_ranges(repository_id: int, pairs: Iterable[tuple[str, str]]) -> dict[tuple[str, str], CommitRange]:
    """By base and head, those that are answered."""
    answers = _answers(repository_id, [("compare", *pair) for pair in pairs], CommitRange, asker=None)
    return {(base, head): found for (_topic, base, head), found in answers.items()}


def comments_on(repository_id: int, number: int, asker: Asker | None, max_age: timedelta) -> list[Comment]:
    question = ("comments", str(number))
    answer = _answers(repository_id, [question], _Comments, asker, max_age).get(question)
    return answer.comments if answer else []


def _answers(
    repository_id: int,
    questions: Iterable[Question],
    shape: type[Answer],
    asker: Asker | None,
    max_age: timedelta | None = None,
) -> dict[Question, Answer]:
    by_id = {content_id(repository_id, question): question for question in questions}
    answers = {}
    to_ask = set(by_id.values())
    for batch in batches(list(by_id)):
        for reply in CachedReply.objects.filter(pk__in=batch):
            question = by_id[reply.pk]
            answers[question] = msgspec.convert(reply.content or {}, shape)
            if not max_age or reply.fetched_at > timezone.now() - max_age:
                to_ask.remove(question)

    if asker is not None:
        pieces = [Piece(QuestionKey(repository_id, question, asker), repository_id) for question in to_ask]
        enqueue(kinds.ASK_GITHUB, *pieces)
    return answers


def fetch_file(repository: Repository, path: str, ref: str) -> File:
    data = client.get(f"{repository.api_path}/contents/{quote(path)}", ref=ref).data
    text = decode(base64.b64decode(data.get("content", "")))
    return File(storable(text, MAX_FILE))


def _fetch_range(repository: Repository, base: str, head: str) -> CommitRange:
    data = client.get(f"{repository.api_path}/compare/{quote(base)}...{quote(head)}").data
    diffs.keep_comparison(repository.pk, base, head, data)
    commits = [_range_commit(row) for row in data["commits"]]
    files = [row["filename"] for row in data.get("files") or ()]
    return CommitRange(commits, total=data.get("total_commits", len(commits)), files=files)


def _fetch_descent(repository: Repository, base: str, head: str) -> Descent:
    data = client.get(f"{repository.api_path}/compare/{quote(base)}...{quote(head)}", per_page=1).data
    return Descent(data.get("behind_by"))


def _range_commit(row: dict[str, Any]) -> RangeCommit:
    commit = row.get("commit", {})
    account = row.get("author") or {}
    signature = commit.get("author") or {}
    title = commit.get("message", "").partition("\n")[0]
    return RangeCommit(sha=row["sha"], title=title[:MAX_TITLE], author=account.get("login") or signature.get("name"))


def _fetch_comments(repository: Repository, number: str) -> _Comments:
    comments = []
    for row in client.every(f"{repository.api_path}/issues/{int(number)}/comments", max_pages=MAX_COMMENT_PAGES):
        written_at = datetime.fromisoformat(row["created_at"])
        comments.append(Comment(at=written_at, url=row["html_url"], text=row["body"][:MAX_COMMENT]))
    return _Comments(comments)


class _Topic(NamedTuple):
    needs: Feature
    fetch: Callable[..., Struct]


_TOPICS = {
    "file": _Topic(Feature.CONTENTS, fetch_file),
    "compare": _Topic(Feature.CONTENTS, _fetch_range),
    "descent": _Topic(Feature.CONTENTS, _fetch_descent),
    "comments": _Topic(Feature.PULLS, _fetch_comments),
}


def ask_github(task: Task[QuestionKey]) -> None:
    repository = task.repository()
    name, *arguments = task.key.question
    topic = _TOPICS[name]
    answer = if_permitted(repository, topic.needs, partial(topic.fetch, repository, *arguments))
    with transaction.atomic():
        remember(content_id(repository.pk, task.key.question), repository.pk, content=answer)
        emit(QuestionAnswered(repository.pk, task.key.asker))


@transaction.atomic
def forget_refusals(task: Task[RepositoryKey]) -> None:
    """For when a permission was granted. Whatever may have asked is analysed again, and so asks again."""
    repository = task.repository()
    deleted, _by_model = CachedReply.objects.filter(repository=repository, etag="", content__isnull=True).delete()
    if deleted:
        emit(
            HistoryChanged(repository.pk),
            SessionsChanged(repository.pk, set(repository.variant_set.values_list("id", flat=True))),
            SeriesChanged(repository.pk, set(repository.series_set.values_list("id", flat=True))),
        )
