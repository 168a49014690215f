"""What has happened to a problem, what people did with it, and what the channels were sent."""

from datetime import datetime

from pydantic import BaseModel, Field

from dashboards.findings.models import Happening, HistoryEntry, Problem
from dashboards.flaky.models import Stay
from dashboards.flaky.quarantine.report import moves_of
from dashboards.kit import words
from dashboards.kit.scope import Scope
from dashboards.notify.config import channels
from dashboards.notify.models import Alert

MAX_ENTRIES = 200  # the latest, of each of its own entries and its alerts
ALERT = "alert"
QUARANTINE = "quarantine"

# What the public may see. The rest holds people's names and notes.
_SEEN_BY_CIWATCH = {
    Happening.OPENED: "Opened",
    Happening.REOPENED: "Came back",
    Happening.CHANGED: "Began to fail in a new way",
    Happening.SPREAD: "Spread",
    Happening.RECOVERED: "Recovered",
    Happening.WITHDRAWN: "No longer found, though not seen to recover",
    Happening.JOINED: "Proved to be part of another problem",
    Happening.BISECTED: "A bisection ended",
}
_DONE_BY_PEOPLE = {
    Happening.ACKNOWLEDGED: "Acknowledged",
    Happening.MUTED: "Muted",
    Happening.UNDONE: "No longer acknowledged or muted",
    Happening.INTENDED: "Marked as intended",
    Happening.NOT_INTENDED: "No longer marked as intended",
    Happening.ASSIGNED: "Assigned",
    Happening.NOTED: "Note",
    Happening.ISSUE_OPENED: "Issue",
    Happening.BISECTING: "Bisection started",
    Happening.NOT_BISECTING: "Bisection cancelled",
}


class HistoryRow(BaseModel):
    at: datetime
    what: str = Field(description=f"One of {', '.join([*Happening.values, ALERT, QUARANTINE])}")
    summary: str
    author: str | None = None
    text: str | None = None
    link: str | None = None
    until: datetime | None = None


def history_of(problem: Problem, scope: Scope) -> list[HistoryRow]:
    """Newest first."""
    entries = problem.history.order_by("-at", "-id")
    if not scope.sees_everything:
        return [_of_entry(entry) for entry in entries.filter(what__in=list(_SEEN_BY_CIWATCH))[:MAX_ENTRIES]]

    alerts = Alert.objects.filter(repository_id=problem.repository_id, item__path=problem.path).order_by("-id")
    rows = [*map(_of_alert, alerts[:MAX_ENTRIES]), *map(_of_entry, entries[:MAX_ENTRIES]), *_moves(problem, scope)]
    return sorted(rows, key=lambda row: row.at, reverse=True)


def _moves(problem: Problem, scope: Scope) -> list[HistoryRow]:
    """Of its tests, into quarantine and out."""
    stays = Stay.objects.filter(test__in=[test.id for test in problem.diagnosis.tests]).select_related("test")
    return [
        HistoryRow(
            at=move.at,
            what=QUARANTINE,
            summary=f"Quarantine {move.move}: {move.test}",
            author=move.by,
            text=move.why or None,
        )
        for move in moves_of(list(stays.order_by("-id")[:MAX_ENTRIES]), scope)
        if move.at >= problem.began_at
    ]


def _of_entry(entry: HistoryEntry) -> HistoryRow:
    what = Happening(entry.what)
    summary = (_SEEN_BY_CIWATCH | _DONE_BY_PEOPLE).get(what, what.label)
    text = entry.text
    if what == Happening.ASSIGNED:
        summary = f"Assigned to {entry.text or 'nobody'}"
        text = ""
    elif entry.until:
        summary += f" until {words.day(entry.until)}"

    return HistoryRow(
        at=entry.at,
        what=what,
        summary=summary,
        author=entry.author or None,
        text=text or None,
        link=entry.link or None,
        until=entry.until,
    )


def _of_alert(alert: Alert) -> HistoryRow:
    if alert.sent_at and not alert.error:
        standing = "sent"
    elif alert.error:
        standing = "could not be sent"
    elif alert.channel not in channels():
        standing = "was not sent"
    else:
        standing = "waits to be sent"
    summary = f"Alert ({alert.event}) {standing} to {alert.channel}"
    return HistoryRow(at=alert.sent_at or alert.created_at, what=ALERT, summary=summary)
