"""Keeping what a job's log says of Weights & Biases."""

from ingest.events import TrainingLaunched
from ingest.models import Job, Launch
from ingest.parsers.redact import redact_text
from ingest.parsers.text import storable
from ingest.parsers.types import WandbMentions
from ingest.work.wiring import emit

MAX_TEXT = 300


def clean(text: str) -> str:
    """Alike for a log's text and for W&B's, which are compared."""
    return storable(redact_text(text), MAX_TEXT)


def cleaned(mentions: WandbMentions) -> WandbMentions:
    tag_sets = [[clean(tag) for tag in tags] for tags in mentions.tag_sets]
    links = [link._replace(project=clean(link.project), name=clean(link.name)) for link in mentions.links]
    return WandbMentions(tag_sets, links, mentions.experiments)


def save_launch(job: Job, mentions: WandbMentions) -> None:
    if not (mentions.tag_sets or mentions.links):
        return

    started_at = job.started_at or job.created_at
    launch = Launch(
        job_id=job.pk,
        repository_id=job.repository_id,
        started_at=started_at,
        ended_at=job.completed_at or started_at,
        mentions=cleaned(mentions),
    )
    launch.save()
    emit(TrainingLaunched(job))
