"""What an editor or a token asks to have done with a problem. The page's forms and the API are read alike."""

from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from enum import StrEnum
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.utils import timezone
from pydantic import BaseModel, ConfigDict, Field

from dashboards.config import TIME_ZONE, zone
from dashboards.findings import actions
from dashboards.findings.models import Happening, Problem, Silence
from dashboards.kit import words
from dashboards.problem_pages import issue
from ingest.errors import UserError
from ingest.parsers.redact import redact_text
from ingest.parsers.text import printable, storable

MAX_NOTE = 2000
MAX_LINK = 500
MAX_ASSIGNEE = 200
MAX_YEARS = 5  # a later date is a slip of the hand

_END_OF_DAY = time(23, 59, 59)
_NAMED_IN_CONFIRMATION = 100  # characters of the title


class Action(StrEnum):
    ACKNOWLEDGE = "acknowledge"
    MUTE = "mute"
    UNDO = "undo"
    ASSIGN = "assign"
    NOTE = "note"
    ISSUE = "issue"


_SILENCES = {Action.ACKNOWLEDGE: Silence.ACKNOWLEDGED, Action.MUTE: Silence.MUTED}


class Act(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt `until` must not mute for ever

    action: Action
    until: str | None = Field(default=None, description="The last day of an acknowledgement or a mute: 2026-01-31")
    note: str = Field(default="", description="For acknowledge, mute, undo and note")
    link: str = Field(default="", description="Goes with the note. For issue, one that exists already")
    assignee: str | None = Field(default=None, description="For assign. Empty gives the problem back to its owners")

    @classmethod
    def of_form(cls, form: Mapping[str, str]) -> "Act":
        if form.get("action") not in list(Action):
            raise UserError(f"The action must be one of {', '.join(Action)}.")
        return cls.model_validate({name: form[name] for name in cls.model_fields if name in form})


class Outcome(NamedTuple):
    sentence: str
    reversal: Act | None = None


def perform(problem: Problem, act: Act, author: str) -> Outcome:
    if problem.joined_id and act.action not in (Action.UNDO, Action.NOTE):
        raise UserError(f"This problem goes on as problem {problem.joined_id}; act on that one.")

    remark = checked_remark(author, act.note, act.link)
    match act.action:
        case Action.ACKNOWLEDGE | Action.MUTE:
            return _silence(problem, _SILENCES[act.action], end_of(act.until or ""), remark)
        case Action.UNDO:
            return _undo(problem, remark)
        case Action.ASSIGN:
            return _assign(problem, act.assignee, author)
        case Action.NOTE:
            return _note(problem, remark)
        case Action.ISSUE:
            return _issue(problem, remark)


def checked_remark(author: str, note: str, link: str) -> actions.Remark:
    return actions.Remark(author=author, text=_checked_note(note), link=_checked_link(link))


def local_today() -> date:
    return timezone.now().astimezone(zone()).date()


def latest_day() -> date:
    return local_today() + timedelta(days=365 * MAX_YEARS)


def end_of(day_text: str) -> datetime | None:
    """The day itself is covered, to its end in the team's time zone."""
    if not day_text.strip():
        return None
    try:
        day = date.fromisoformat(day_text.strip())
    except ValueError:
        raise UserError(f"{day_text[:40]!r} is no date; write it as in {local_today()}, or give none.") from None

    if day < local_today():
        raise UserError(f"{day} is past; choose {local_today()}, which is today in {TIME_ZONE.get()}, or a later day.")
    if day > latest_day():
        raise UserError(f"{day} is more than {MAX_YEARS} years away; give no date to have no end.")
    return datetime.combine(day, _END_OF_DAY, zone())


def _silence(problem: Problem, how: Silence, until: datetime | None, remark: actions.Remark) -> Outcome:
    is_repeated = (problem.silence, problem.silent_until) == (how, until)  # as by a double click
    reversal = Act(action=Action.UNDO) if is_repeated else _back_to_silence_of(problem)
    if not is_repeated or remark.text or remark.link:
        actions.silence(problem, how, until, remark)

    lasting = f" until {words.day(until)}" if until else ""
    return Outcome(f"{how.label}{lasting}: {_named(problem)}", reversal)


def _undo(problem: Problem, remark: actions.Remark) -> Outcome:
    if not problem.is_silenced:
        return Outcome(f"It was neither acknowledged nor muted: {_named(problem)}")

    outcome = Outcome(f"No longer {problem.silence}: {_named(problem)}", _back_to_silence_of(problem))
    actions.undo(problem, remark)
    return outcome


def _back_to_silence_of(problem: Problem) -> Act:
    if not problem.is_silenced:
        return Act(action=Action.UNDO)
    action = Action.MUTE if problem.silence == Silence.MUTED else Action.ACKNOWLEDGE
    last_day = problem.silent_until.astimezone(zone()).date().isoformat() if problem.silent_until else None
    return Act(action=action, until=last_day)


def _assign(problem: Problem, assignee: str | None, author: str) -> Outcome:
    if assignee is None:
        raise UserError("Name an assignee. An empty one gives the problem back to its owners.")
    assignee = printable(_checked_text(assignee, "assignee", MAX_ASSIGNEE)).strip()
    if assignee.count("@") > 1 or "," in assignee:
        raise UserError("A problem has one assignee; name one person, or a team such as @acme/gpu.")

    reversal = Act(action=Action.ASSIGN, assignee=problem.assignee) if assignee != problem.assignee else None
    actions.assign(problem, assignee, author)
    return Outcome(f"Assigned to {assignee}." if assignee else "It is assigned to nobody now.", reversal)


def _note(problem: Problem, remark: actions.Remark) -> Outcome:
    if not (remark.text or remark.link):
        raise UserError("The note is empty; write something first.")
    actions.record(problem, Happening.NOTED, remark)
    return Outcome("The note is in its history.")


def _issue(problem: Problem, remark: actions.Remark) -> Outcome:
    if remark.link:
        actions.link_issue(problem, remark.link, remark.author)
    else:
        issue.open_once(problem, remark.author)
    return Outcome(f"Its issue is {issue.url_of(problem)}")


def _named(problem: Problem) -> str:
    return words.shortened(problem.title, _NAMED_IN_CONFIRMATION)


def _checked_text(text: str, name: str, most: int) -> str:
    text = text.replace("\r\n", "\n").strip()
    if len(text) > most:
        raise UserError(f"The {name} has {len(text):,} characters, and may have {most:,} at most.")
    return storable(text, most)


def _checked_note(text: str) -> str:
    return redact_text(_checked_text(text, "note", MAX_NOTE))


def _checked_link(text: str) -> str:
    url = _checked_text(text, "link", MAX_LINK)
    try:
        if url:
            URLValidator(schemes=["http", "https"])(url)
    except ValidationError:
        raise UserError("The link is no web address; give one that starts with https://.") from None
    return url
