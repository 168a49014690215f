"""Which inquiries the news of some runs bears on. Most news bears on none, and then nothing is ranked again."""

from collections.abc import Collection, Sequence

from django.db.models import Q

from dashboards.suspects.between import LOOK_BACK
from dashboards.suspects.models import Inquiry
from ingest.github.lookups import stored_ranges
from ingest.models import Failure, Measurement, Repository, Run, TestFailure
from ingest.models.base import batches

RUNS_AT_ONCE = 400


def touched_by(repository: Repository, run_ids: Collection[int]) -> set[int]:
    if not run_ids:
        return set()
    inquiries = list(Inquiry.objects.filter(repository=repository).defer("differences", "ranking"))
    ranges = stored_ranges(repository.pk, {(each.before_sha, each.after_sha) for each in inquiries})

    touched = set()
    for batch in batches(sorted(run_ids), RUNS_AT_ONCE):
        runs = list(Run.objects.filter(pk__in=batch))
        shas = {run.tested_sha or run.sha for run in runs}
        signature_ids, series_ids = _shown_by(repository, runs)
        for inquiry in inquiries:
            listed = ranges.get((inquiry.before_sha, inquiry.after_sha))
            own = {inquiry.before_sha, inquiry.after_sha, *(each.sha for each in (listed.commits if listed else ()))}
            is_alike = inquiry.signature_id in signature_ids or inquiry.subject.series_id in series_ids
            if own & shas or (is_alike and any(_came_before(run, inquiry) for run in runs)):
                touched.add(inquiry.pk)
    return touched


def _shown_by(repository: Repository, runs: Sequence[Run]) -> tuple[set[int], set[int]]:
    """The signatures and series of these runs and of their pull requests, on which a pass may follow a failure."""
    pulls = {run.pull_request for run in runs if run.pull_request}
    related = Run.objects.filter(Q(pk__in=[run.pk for run in runs]) | Q(repository=repository, pull_request__in=pulls))
    signature_ids = set(Failure.objects.filter(job__run__in=related).values_list("signature_id", flat=True))
    signature_ids.update(TestFailure.objects.filter(session__run__in=related).values_list("signature_id", flat=True))
    measured = Measurement.objects.filter(on_default=False, pull_request__in=pulls)
    return signature_ids, set(measured.values_list("series_id", flat=True).distinct())


def _came_before(run: Run, inquiry: Inquiry) -> bool:
    if not (inquiry.passed_at and inquiry.failed_at):
        return False
    return inquiry.passed_at - LOOK_BACK <= run.created_at <= inquiry.failed_at
