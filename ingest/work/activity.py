"""Whether the workers are getting anything done."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from ingest.models import Quota, Repository, StageActivity
from ingest.work.queue import names_of, pending
from ingest.work.types import Stage
from ingest.work.wiring import pipeline

STALLED_AFTER = timedelta(minutes=5)  # five polls in a row


@dataclass(frozen=True)
class Activity:
    stage: Stage
    finished_at: datetime | None  # when a worker last came to the end of a piece
    stalled: bool  # it has had work to do for a while, and none was done


def note_finished(stage: Stage) -> None:
    row = StageActivity(stage=stage, finished_at=timezone.now())
    StageActivity.objects.bulk_create(
        [row], update_conflicts=True, unique_fields=["stage"], update_fields=["finished_at"]
    )


def activity() -> list[Activity]:
    finished = dict(StageActivity.objects.values_list("stage", "finished_at"))
    a_while_ago = timezone.now() - STALLED_AFTER
    stages = []
    for stage in Stage:
        finished_at = finished.get(stage)
        is_quiet = finished_at is None or finished_at < a_while_ago
        stages.append(Activity(stage, finished_at, stalled=is_quiet and _had_work(stage, a_while_ago)))
    return stages


def _had_work(stage: Stage, at: datetime) -> bool:
    blocked_until = Quota.current().blocked_until
    out_of_quota = blocked_until is not None and blocked_until > at
    if stage == Stage.FETCH:
        # Polls are always due, though it takes a worker to enqueue them.
        return not out_of_quota and Repository.objects.filter(paused=False, added_at__lt=at).exists()

    kinds = [kind for kind in pipeline().kinds if kind.stage == stage]
    if out_of_quota:
        kinds = [kind for kind in kinds if not kind.needs_github]
    return pending().filter(kind__in=names_of(kinds), due_at__lt=at).exists()
