"""What the comment and the commit status say of a pull request's training."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from django.utils import timezone

from dashboards.notify.message import tidy
from dashboards.notify.write_back.markdown import quoted
from dashboards.training import wording
from dashboards.training.models import TrainingVerdict
from dashboards.training.shapes import Judged, Outcome, without_badge
from ingest.models import Repository
from ingest.wandb.listing import is_fresh
from ingest.wandb.placing import SHORT_SHA, is_same_commit

CONTEXT = "ciwatch/training"
MAX_DESCRIPTION = 140  # GitHub's limit
MAX_ROWS = 25
NEWS_FOR = timedelta(days=7)  # so that allowing a project does not write on every old pull request


class CurveRow(NamedTuple):
    experiment: str
    key: str
    base: str
    value: str
    difference: str
    steps: str
    verdict: str


class Section(NamedTuple):
    verdict: str
    commit: str
    answer: str
    curves: list[CurveRow]
    newer_commit: str  # the pull request's head, if that is another


def is_news(repository: Repository, verdict: TrainingVerdict) -> bool:
    return timezone.now() - verdict.active_at < NEWS_FOR and is_fresh(repository, verdict.active_at)


def section_of(verdicts: Sequence[TrainingVerdict], head: str) -> Section | None:
    """On the newest commit that was trained."""
    if not verdicts:
        return None
    judged = verdicts[0].judged

    rows = []
    for experiment in judged.experiments:
        for curve in experiment.curves:
            row = CurveRow(
                experiment=quoted(experiment.name),
                key=quoted(curve.key),
                base=wording.number(curve.movement.base),
                value=wording.number(curve.movement.value),
                difference=wording.difference(curve.movement),
                steps=wording.judged_steps(curve.movement),
                verdict=curve.outcome.text,
            )
            rows.append(row)

    sha = verdicts[0].sha
    newer_commit = head[:SHORT_SHA] if sha and not is_same_commit(head, sha) else ""
    return Section(judged.outcome.text, sha[:SHORT_SHA], _answer(judged), rows[:MAX_ROWS], newer_commit)


def _answer(judged: Judged) -> str:
    """Only what a run chose is quoted."""
    parts = without_badge(judged.marked_answer, judged.outcome).split(wording.MARK)
    text = "".join(quoted(part) if place % 2 else part for place, part in enumerate(parts))
    return text or quoted(judged.answer)


def status_of(verdict: TrainingVerdict, url: str) -> dict[str, str]:
    """GitHub has no state for "can't tell" or "look at this", which must not be green, and so stay pending."""
    judged = verdict.judged
    if judged.outcome == Outcome.WORSE:
        state = "failure"
    elif judged.outcome == Outcome.INCOMPLETE:
        state = "error"
    else:
        state = "success" if judged.is_conclusive and not judged.needs_a_look else "pending"

    # GitHub refuses characters of four bytes here.
    description = "".join(each for each in tidy(judged.answer, MAX_DESCRIPTION) if each <= "\uffff")
    return {"state": state, "description": description, "target_url": url}
