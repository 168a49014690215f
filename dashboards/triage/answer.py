"""The one answer that leads. It is made from the failures' labels, so they cannot contradict it."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from dashboards.kit import words
from dashboards.triage.items import Item
from dashboards.triage.labels import Label
from ingest.models import Job, Run


class Standing(StrEnum):
    NEW = "new"
    UNCLEAR = "unclear"
    NOT_NEW = "not_new"
    RUNNING = "running"
    CANCELLED = "cancelled"
    UNTESTED = "untested"
    PASSED = "passed"


STANDING_TEXT = {
    Standing.NEW: "New failures",
    Standing.UNCLEAR: "Can't tell",
    Standing.NOT_NEW: "Red, nothing new",
    Standing.RUNNING: "Running",
    Standing.CANCELLED: "Cancelled",
    Standing.UNTESTED: "Untested",
    Standing.PASSED: "Passed",
}


class Answer(NamedTuple):
    standing: Standing
    text: str


def error_key(item: Item) -> object:
    """Equal for failures with one error."""
    if item.label == Label.FOLLOWS:
        return Label.FOLLOWS
    return item.signature_id or item.error


def rerun_helps(items: Sequence[Item]) -> bool | None:
    """Whether a re-run is likely to turn all of it green."""
    votes = {item.rerun_helps for item in items}
    if False in votes:
        return False
    return True if votes == {True} else None


def has_baseline(items: Sequence[Item]) -> bool:
    """Whether each failure that is called new could be compared. If none is, whether any could."""
    own = [item for item in items if item.label != Label.FOLLOWS]
    if new := [item for item in own if item.label == Label.NEW]:
        return all(item.baseline for item in new)
    return not own or any(item.baseline for item in own)


def answer_for(runs: Sequence[Run], jobs: Sequence[Job], items: Sequence[Item]) -> Answer:
    standing, text = _with_failures(items)
    if any(not run.has_jobs for run in runs):
        text += " Some jobs have not finished."
    elif cancelled := _only_cancelled(jobs, items):
        text += f" {words.count(len(cancelled), 'job was', 'jobs were')} cancelled, and may hide more."
    return Answer(standing, text)


def _errors(items: Sequence[Item]) -> int:
    return len({error_key(item) for item in items})


def _with_failures(items: Sequence[Item]) -> Answer:
    new = [item for item in items if item.label == Label.NEW]
    if not new:
        return Answer(Standing.NOT_NEW, f"Nothing here looks new. {_next_step(items)}")

    if sure := [item for item in new if item.sure]:
        standing = Standing.NEW
        text = f"{words.count(_errors(sure), 'error looks', 'errors look')} new here."
    else:
        standing = Standing.UNCLEAR
        text = f"ciwatch cannot tell whether {words.count(_errors(new), 'error is', 'errors are')} new here."

    if not has_baseline(items):
        text += " That job has no run of the default branch to compare with."
    if rerun_helps(items) is False:
        return Answer(standing, f"{text} A re-run alone is unlikely to turn it green.")
    return Answer(standing, f"{text} A re-run may or may not help.")


def _next_step(items: Sequence[Item]) -> str:
    lasting = {item.label for item in items if item.rerun_helps is False}
    if Label.DEFAULT in lasting:
        return "It will stay red until the default branch is mended."
    if Label.WIDESPREAD in lasting:
        return "It will stay red until what breaks the other pull requests is mended."
    if Label.FIXED in lasting:
        return "Update the branch: the default branch has been mended, and a re-run would test the old code."
    if rerun_helps(items):
        return "A re-run is likely to help."
    return "A re-run may or may not help."


def _only_cancelled(jobs: Sequence[Job], items: Sequence[Item]) -> list[Job]:
    listed = {item.job_id for item in items}
    return [job for job in jobs if job.conclusion == "cancelled" and job.pk not in listed]
