"""The rankings that analyses have had made, for a page that has only what broke and its commits."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from django.db.models import QuerySet

from dashboards.suspects.models import Inquiry
from dashboards.suspects.rules.ranking import Ranking

MAX_LOADED = 300  # for one page


class Rankings:
    """Each has only its first few suspects."""

    def __init__(self, inquiries: QuerySet[Inquiry]) -> None:
        self._by_range: dict[tuple[str, str], list[Inquiry]] = defaultdict(list)
        made = inquiries.filter(brief__isnull=False).defer("differences", "ranking")
        for inquiry in made.order_by("group", "pk")[:MAX_LOADED]:
            self._by_range[inquiry.before_sha, inquiry.after_sha].append(inquiry)

    @classmethod
    def of_breaks(cls, repository_id: int, first_red_shas: Collection[str]) -> "Rankings":
        return cls(Inquiry.objects.filter(repository_id=repository_id, after_sha__in=first_red_shas))

    @classmethod
    def of_benchmarks(cls, repository_ids: Collection[int]) -> "Rankings":
        return cls(Inquiry.objects.filter(repository_id__in=repository_ids, subject__has_key="series_id"))

    def of_job(self, before_sha: str, after_sha: str, job_id: int | None, signature_id: int | None) -> Ranking | None:
        """Its own, or else that of another job that the same commits broke with the same error."""
        same = [each for each in self._by_range[before_sha, after_sha] if not each.subject.series_id]
        own = [each for each in same if job_id and each.subject.job_id == job_id]
        alike = [each for each in (*own, *same) if signature_id and each.signature_id == signature_id]
        return _first([*alike, *own])

    def of_regression(self, before_sha: str, after_sha: str, series_id: int) -> Ranking | None:
        """Of those that began at one commit, only the largest has one."""
        same = self._by_range[before_sha, after_sha]
        return _first([each for each in same if each.subject.series_id == series_id])


def _first(inquiries: Sequence[Inquiry]) -> Ranking | None:
    return Ranking.model_validate(inquiries[0].brief) if inquiries else None
