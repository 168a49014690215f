"""Fetching what commits change. None of it can change later, so each answer is kept for good."""

from collections.abc import Iterable
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from ingest.github import client
from ingest.github.replies import remember
from ingest.models import CachedReply, Repository
from ingest.models.base import batches, content_id
from ingest.parsers.diffs import Diff, History, diff_in, history_in

Question = tuple[str, ...]  # its topic, then its arguments
Answer = TypeVar("Answer", bound=Struct)


def commit_question(sha: str) -> Question:
    return ("commit-diff", sha)


def span_question(base: str, head: str) -> Question:
    return ("span-diff", base, head)


def history_question(base: str, head: str) -> Question:
    return ("span-history", base, head)


def pull_question(number: int) -> Question:
    return ("pull-commits", str(number))


def stored(repository_id: int, questions: Iterable[Question], shape: type[Answer]) -> dict[Question, Answer | None]:
    """Those that were asked. One has None if GitHub refused it."""
    by_id = {content_id(repository_id, question): question for question in questions}
    answers = {}
    for batch in batches(list(by_id)):
        for reply_id, content in CachedReply.objects.filter(pk__in=batch).values_list("pk", "content"):
            answers[by_id[reply_id]] = None if content is None else msgspec.convert(content, shape)
    return answers


def keep(repository_id: int, question: Question, answer: Struct | None) -> None:
    remember(content_id(repository_id, question), repository_id, content=answer)


def keep_comparison(repository_id: int, base: str, head: str, data: dict[str, Any]) -> None:
    """The answer that lists a range's commits holds these too, which pages have no need to load."""
    keep(repository_id, span_question(base, head), diff_in(data))
    keep(repository_id, history_question(base, head), history_in(data["commits"], data.get("behind_by") or 0))


def fetch_commit(repository: Repository, sha: str) -> Diff:
    return diff_in(client.get(f"{repository.api_path}/commits/{quote(sha)}").data)


def fetch_span(repository: Repository, base: str, head: str) -> Diff:
    """The first page has all the files, however few commits it lists."""
    return diff_in(client.get(_compare_path(repository, base, head), per_page=1).data)


def fetch_history(repository: Repository, base: str, head: str) -> History:
    """For a range that an earlier release listed. Its files are kept too."""
    data = client.get(_compare_path(repository, base, head)).data
    keep(repository.pk, span_question(base, head), diff_in(data))
    return history_in(data["commits"], data.get("behind_by") or 0)


def fetch_pull(repository: Repository, number: int) -> History:
    return history_in(client.get(f"{repository.api_path}/pulls/{number}/commits", per_page=client.PAGE_SIZE).data)


def _compare_path(repository: Repository, base: str, head: str) -> str:
    return f"{repository.api_path}/compare/{quote(base)}...{quote(head)}"
