"""The rankings that analyses have had made, for a page that has only a job and its commits."""

from collections.abc import Collection

from dashboards.suspects.models import Inquiry
from dashboards.suspects.rules.ranking import Ranking

MAX_LOADED = 30  # for one page
MAX_SUSPECTS = 10


class Rankings:
    def __init__(self, repository_id: int, ranges: Collection[tuple[str, str]]) -> None:
        made = Inquiry.objects.filter(repository_id=repository_id, ranking__isnull=False)
        wanted = made.filter(after_sha__in={after for _before, after in ranges}).defer("differences", "ranking")
        self._inquiries = [each for each in wanted.order_by("group", "pk") if not each.subject.series_id]
        self._loaded: dict[int, Ranking | None] = {}

    def of(self, before_sha: str, after_sha: str, job_id: int | None, signature_id: int | None) -> Ranking | None:
        """That of this job, or else of another that the same commits broke with the same error."""
        same = [each for each in self._inquiries if (each.before_sha, each.after_sha) == (before_sha, after_sha)]
        own = [each for each in same if job_id and each.subject.job_id == job_id]
        alike = [each for each in (*own, *same) if signature_id and each.signature_id == signature_id]
        inquiry = next(iter([*alike, *own]), None)
        if inquiry and inquiry.pk not in self._loaded and len(self._loaded) < MAX_LOADED:
            self._loaded[inquiry.pk] = _first_few(inquiry.pk)
        return self._loaded.get(inquiry.pk) if inquiry else None


def _first_few(inquiry_id: int) -> Ranking | None:
    stored = Inquiry.objects.filter(pk=inquiry_id).values_list("ranking", flat=True).first()
    return Ranking.model_validate(stored | {"suspects": stored["suspects"][:MAX_SUSPECTS]}) if stored else None
