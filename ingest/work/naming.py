"""A piece of work in words, for Status, the workers' output and the errors of `sync`."""

import msgspec

from ingest.models import Repository
from ingest.work.wiring import pipeline

# The fields of keys that a person can look up, and what to call each.
_SUBJECTS = {
    "job_id": "job",
    "run_id": "run",
    "artifact_id": "artifact",
    "workflow_id": "workflow",
    "number": "pull request",
    "bisection_id": "bisection",
    "channel_id": "channel",
    "week": "week",
    "path": "W&B project",
}


def piece_in_words(kind_name: str, key: str, repository_id: int | None) -> str:
    """As in "Fetch a log (job 12, octo/shop)"."""
    kind = pipeline().handlers_by_kind[kind_name].kind
    try:
        values = msgspec.structs.asdict(kind.key_type.parse(key))
    except msgspec.MsgspecError:  # which may be why it fails
        values = {}

    details = [f"{noun} {values[field]}" for field, noun in _SUBJECTS.items() if field in values]
    details += Repository.objects.filter(pk=repository_id or 0).values_list("full_name", flat=True)
    return f"{kind.title} ({', '.join(details)})" if details else kind.title
