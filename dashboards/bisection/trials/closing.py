"""A trial's verdict, and its end. Each is written once, whichever worker comes first."""

from django.db import transaction
from django.utils import timezone

from dashboards.bisection.models import Phase, Trial
from dashboards.bisection.trials.judging import Judgement, silent
from ingest.models import Dispatch
from ingest.parsers.redact import redact_text
from ingest.parsers.text import storable

MAX_WHY = 500


def note_verdict(trial: Trial, judgement: Judgement) -> None:
    Trial.objects.filter(pk=trial.pk, verdict="").update(
        verdict=judgement.verdict,
        why=storable(redact_text(judgement.why), MAX_WHY),
        value=judgement.value,
        is_mishap=judgement.is_mishap,
    )
    trial.refresh_from_db(fields=["verdict", "why", "value", "is_mishap"])


def note_mishap(trial: Trial, why: str) -> None:
    note_verdict(trial, silent(why, is_mishap=True))


@transaction.atomic
def end(trial: Trial, mishap: str = "") -> None:
    """`mishap` says why it has no verdict, if it has none."""
    now = timezone.now()
    note_mishap(trial, mishap)
    trial.note(phase=Phase.ENDED, ended_at=now, jobs=[])
    Dispatch.objects.filter(pk=trial.dispatch_id or 0, ended_at=None).update(ended_at=now)
