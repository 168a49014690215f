"""What people do with a problem. Each action goes into its history."""

from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from dashboards.events import ProblemsChanged
from dashboards.findings.models import Happening, HistoryEntry, Problem, Silence
from ingest.work.wiring import emit


@dataclass(frozen=True, kw_only=True)
class Remark:
    """Who acts, and what they say of it."""

    author: str = ""
    text: str = ""
    link: str = ""


def record(problem: Problem, what: Happening, remark: Remark, until: datetime | None = None) -> None:
    HistoryEntry.objects.create(
        problem=problem,
        at=timezone.now(),
        what=what,
        author=remark.author,
        text=remark.text,
        link=remark.link,
        until=until,
    )


@transaction.atomic
def silence(problem: Problem, how: Silence, until: datetime | None, remark: Remark) -> None:
    problem.silence = how
    problem.silent_until = until
    problem.save(update_fields=["silence", "silent_until"])
    record(problem, Happening(how), remark, until)


@transaction.atomic
def undo(problem: Problem, remark: Remark) -> None:
    if not problem.silence:
        return

    problem.silence = ""
    problem.silent_until = None
    problem.save(update_fields=["silence", "silent_until"])
    record(problem, Happening.UNDONE, remark)
    emit(ProblemsChanged())


@transaction.atomic
def assign(problem: Problem, assignee: str, author: str) -> None:
    """To nobody, it goes back to its owners."""
    if assignee == problem.assignee:
        return

    problem.assignee = assignee
    problem.save(update_fields=["assignee"])
    record(problem, Happening.ASSIGNED, Remark(author=author, text=assignee))
    emit(ProblemsChanged())


@transaction.atomic
def link_issue(problem: Problem, url: str, author: str) -> None:
    if url == problem.issue_url:
        return

    problem.issue_url = url
    problem.save(update_fields=["issue_url"])
    record(problem, Happening.ISSUE_OPENED, Remark(author=author, link=url))
