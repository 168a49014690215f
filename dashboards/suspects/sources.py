"""What GitHub has said of a range, and the limits on asking it more."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

from django.utils import timezone
from msgspec import Struct

from dashboards.suspects.rules.search import MAX_DIFFS
from ingest.errors import Unavailable
from ingest.github import diffs, lookups
from ingest.github.diffs import Question
from ingest.github.permissions import Feature, if_permitted
from ingest.models import Repository
from ingest.parsers.diffs import Diff, History

Answer = TypeVar("Answer", bound=Struct)

# Requests for one range, however many things it broke.
LIMITS = {"history": 1, "workflow": 5, "diff": MAX_DIFFS, "pull": 5}
MAX_AN_HOUR = 300  # for one repository
MAX_AT_ONCE = 15  # so that a poll need not wait for a whole range
MAX_FAILED = 3  # questions that GitHub failed to answer, after which it is left alone for a while
PAUSE = timedelta(hours=1)


class _Spent(Struct):
    """On one range."""

    requests: dict[str, int] = {}
    failed: list[Question] = []
    failed_at: datetime | None = None


class _Hour(Struct):
    began_at: datetime
    requests: int = 0


class _Settled(Struct):
    at: datetime


class Enough(Exception):
    """No more requests for now."""

    def __init__(self, delay: timedelta) -> None:
        self.delay = delay


class Sources:
    """It asks GitHub only if it `fetches`. Otherwise it notes that it `wants` to."""

    def __init__(
        self, repository: Repository, base: str, head: str, fetches: bool = False, is_last_try: bool = False
    ) -> None:
        self.repository = repository
        self.base = base
        self.head = head
        self.fetches = fetches
        self.is_last_try = is_last_try
        self.wants = False
        self.is_exhausted = False
        self.was_refused = False
        self._made = 0
        self._answers: dict[Question, Struct | None] = {}

        self._spent = self._stored(("suspects-spent", base, head), _Spent) or _Spent()
        if self._spent.failed_at and timezone.now() - self._spent.failed_at >= PAUSE:
            self._spent.failed = []
        settled = self._stored(("suspects-settled", base, head), _Settled)
        self._is_settled = settled is not None
        self._is_reread = bool(settled and repository.reparsed_at and settled.at < repository.reparsed_at)

    @property
    def has_failures(self) -> bool:
        return bool(self._spent.failed)

    @property
    def is_permitted(self) -> bool:
        return Feature.CONTENTS not in self.repository.missing_permissions

    def settle(self) -> None:
        """Nothing more is wanted. If logs that are read again should want more, they go without."""
        if not self._is_settled and self.is_permitted and not self.has_failures:
            diffs.keep(self.repository.pk, ("suspects-settled", self.base, self.head), _Settled(timezone.now()))

    def history(self) -> History | None:
        fetch = partial(diffs.fetch_history, self.repository, self.base, self.head)
        return self._answer("history", diffs.history_question(self.base, self.head), History, fetch)

    def whole(self) -> Diff | None:
        """It comes with the history."""
        return self._stored(diffs.span_question(self.base, self.head), Diff)

    def of_commit(self, sha: str) -> Diff | None:
        return self._answer("diff", diffs.commit_question(sha), Diff, partial(diffs.fetch_commit, self.repository, sha))

    def of_span(self, base: str, head: str) -> Diff | None:
        fetch = partial(diffs.fetch_span, self.repository, base, head)
        return self._answer("diff", diffs.span_question(base, head), Diff, fetch)

    def commits_of(self, number: int) -> History | None:
        fetch = partial(diffs.fetch_pull, self.repository, number)
        return self._answer("pull", diffs.pull_question(number), History, fetch, Feature.PULLS)

    def workflow(self, path: str) -> str | None:
        fetch = partial(lookups.fetch_file, self.repository, path, self.head)
        file = self._answer("workflow", ("file", path, self.head), lookups.File, fetch)
        return file.text if file else None

    def _stored(self, question: Question, shape: type[Answer]) -> Answer | None:
        return diffs.stored(self.repository.pk, [question], shape).get(question)

    def _answer(
        self,
        topic: str,
        question: Question,
        shape: type[Answer],
        fetch: Callable[[], Answer],
        needs: Feature = Feature.CONTENTS,
    ) -> Answer | None:
        if question not in self._answers:
            self._answers |= diffs.stored(self.repository.pk, [question], shape)
        if question not in self._answers and self._may_ask(topic, question, needs):
            if self.fetches:
                self._fetch(topic, question, fetch, needs)
            else:
                self.wants = True

        answer = self._answers.get(question)
        self.was_refused |= answer is None and question in self._answers and topic in ("diff", "history")
        return answer if isinstance(answer, shape) else None

    def _may_ask(self, topic: str, question: Question, needs: Feature) -> bool:
        if self._spent.requests.get(topic, 0) >= LIMITS[topic]:
            self.is_exhausted |= topic == "diff"
            return False
        has_failed = question in self._spent.failed or len(self._spent.failed) >= MAX_FAILED
        return not (has_failed or self._is_reread or needs in self.repository.missing_permissions)

    def _fetch(self, topic: str, question: Question, fetch: Callable[[], Answer], needs: Feature) -> None:
        self._count_request()
        try:
            answer = if_permitted(self.repository, needs, fetch)
        except Unavailable:
            if not self.is_last_try:
                raise
            self._spent.failed.append(question)  # a very large commit may time out every time
            self._spent.failed_at = timezone.now()
        else:
            if needs in self.repository.missing_permissions:
                return  # that says nothing of the commit
            self._spent.requests[topic] = self._spent.requests.get(topic, 0) + 1
            self._answers[question] = answer
            diffs.keep(self.repository.pk, question, answer)
        diffs.keep(self.repository.pk, ("suspects-spent", self.base, self.head), self._spent)

    def _count_request(self) -> None:
        if self._made >= MAX_AT_ONCE:
            raise Enough(timedelta())

        now = timezone.now()
        hour = self._stored(("suspects-hour",), _Hour)
        if not hour or now - hour.began_at >= PAUSE:
            hour = _Hour(now)
        if hour.requests >= MAX_AN_HOUR:
            raise Enough(hour.began_at + PAUSE - now)

        self._made += 1
        hour.requests += 1
        diffs.keep(self.repository.pk, ("suspects-hour",), hour)
