"""Which pull requests' training an event calls to be judged."""

from collections.abc import Iterable, Iterator

from dashboards.config import BENCHMARKS
from dashboards.training.models import TrainingVerdict
from ingest import events
from ingest.models import Launch, Repository
from ingest.wandb.config import WANDB, allowed_for
from ingest.work.keys import RepositoryKey
from ingest.work.types import Piece

Pieces = Iterator[Piece[RepositoryKey]]


def _pieces(repository_id: int, numbers: Iterable[int | None]) -> Pieces:
    if parts := set(filter(None, numbers)):
        yield Piece(RepositoryKey(repository_id), repository_id, parts=parts)


def _judged_in(repository_id: int, **more: object) -> list[int]:
    verdicts = TrainingVerdict.objects.filter(repository_id=repository_id, **more)
    return list(verdicts.values_list("pull_request", flat=True))


def pull_request_of_job(event: events.TrainingLaunched) -> Pieces:
    job = event.job
    if allowed_for(job.repository):
        yield from _pieces(job.repository_id, [job.run.pull_request])


def changed_pull_requests(event: events.TrainingChanged) -> Pieces:
    numbers = list(event.pull_requests)
    if event.baseline_since:
        numbers += _judged_in(event.repository_id, at__gte=event.baseline_since)
    return _pieces(event.repository_id, numbers)


def pull_request_that_asked(event: events.QuestionAnswered) -> Pieces:
    return _pieces(event.repository_id, [event.asker.pull_request])


def all_that_was_judged(event: events.TextsRedacted) -> Pieces:
    return _pieces(event.repository_id, _judged_in(event.repository_id))


def all_under_new_settings(event: events.SettingsChanged) -> Pieces:
    if WANDB.name not in event.sections and BENCHMARKS.name not in event.sections:
        return
    for repository in Repository.objects.all():
        numbers: list[int | None] = [*_judged_in(repository.pk)]
        if allowed_for(repository):
            numbers += Launch.objects.filter(repository=repository).values_list("job__run__pull_request", flat=True)
            numbers += repository.wandbproject_set.values_list("runs__pull_request", flat=True).distinct()
        yield from _pieces(repository.pk, numbers)
