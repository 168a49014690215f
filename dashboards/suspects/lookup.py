"""The rankings that analyses have had made, for a page that has only what broke and its commits."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

from dashboards.suspects.models import Inquiry
from dashboards.suspects.rules.ranking import Ranking

MAX_LOADED = 30  # for one page
MAX_SUSPECTS = 10  # of each


class Rankings:
    def __init__(self, repository_ids: Collection[int]) -> None:
        self._made = Inquiry.objects.filter(repository_id__in=repository_ids, ranking__isnull=False)
        self._loaded: dict[int, Ranking | None] = {}

    def of_job(self, before_sha: str, after_sha: str, job_id: int | None, signature_id: int | None) -> Ranking | None:
        """Its own, or else that of another job that the same commits broke with the same error."""
        same = [each for each in self._by_range[before_sha, after_sha] if not each.subject.series_id]
        own = [each for each in same if job_id and each.subject.job_id == job_id]
        alike = [each for each in (*own, *same) if signature_id and each.signature_id == signature_id]
        return self._first([*alike, *own])

    def of_regression(self, before_sha: str, after_sha: str, series_id: int) -> Ranking | None:
        """Of those that began at one commit, only the largest has one."""
        same = self._by_range[before_sha, after_sha]
        return self._first([each for each in same if each.subject.series_id == series_id])

    @cached_property
    def _by_range(self) -> dict[tuple[str, str], list[Inquiry]]:
        by_range = defaultdict(list)
        for inquiry in self._made.only("before_sha", "after_sha", "subject", "signature_id").order_by("group", "pk"):
            by_range[inquiry.before_sha, inquiry.after_sha].append(inquiry)
        return by_range

    def _first(self, inquiries: Sequence[Inquiry]) -> Ranking | None:
        if not inquiries:
            return None
        pk = inquiries[0].pk
        if pk not in self._loaded and len(self._loaded) < MAX_LOADED:
            stored = self._made.filter(pk=pk).values_list("ranking", flat=True).first()
            few = stored and stored | {"suspects": stored["suspects"][:MAX_SUSPECTS]}
            self._loaded[pk] = Ranking.model_validate(few) if few else None
        return self._loaded.get(pk)
