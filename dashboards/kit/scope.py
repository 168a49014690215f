"""Which repositories and days a page or report covers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse
from django.utils import timezone

from ingest.errors import UserError
from ingest.models import Repository, Workflow
from ingest.parsers.patterns import Pattern

DEFAULT_WINDOW = "30d"
ALL_TIME = "all"
EARLIEST_DAY = date(2000, 1, 1)  # anything before it is a slip of the hand
MAX_PARAMETER_LENGTH = 2000

_DAYS = Pattern(r"(\d{1,4})d")
_WHOLE_NUMBER = Pattern(r"\d{1,18}")  # with more digits, it would not fit the database's integer


def start_of(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def today() -> date:
    return timezone.now().astimezone(UTC).date()


def _tomorrow() -> date:
    return today() + timedelta(days=1)


def _date_in(text: str) -> date | None:
    try:
        return datetime.fromisoformat(text).date()
    except ValueError:
        return None


def parse_since(text: str) -> date:
    """Windows are whole UTC days, because the roll-ups are."""
    if days := _DAYS.fullmatch(text.strip().lower()):
        return today() - timedelta(days=int(days[1]))

    # East of Greenwich it may be tomorrow already.
    day = _date_in(text.strip())
    if day and EARLIEST_DAY <= day <= _tomorrow():
        return day

    raise UserError(f"{text[:40]!r} is no window; give days, as in 30d, or a past date, as in 2026-01-31.")


def is_all_time(text: str) -> bool:
    return text.strip().lower() == ALL_TIME


def parse_window(text: str) -> date:
    """Of what is stored, which unlike what is pulled may be all of it."""
    if is_all_time(text):
        return EARLIEST_DAY
    try:
        return parse_since(text)
    except UserError as error:
        raise UserError(f"{error} For everything, give {ALL_TIME}.") from None


def whole_number(text: str, name: str) -> int:
    if not _WHOLE_NUMBER.fullmatch(text):
        raise UserError(f"{name} must be a whole number, not {text[:40]!r}.")
    return int(text)


def link(name: str, /, *args: object, **query: object) -> str:
    """The address of a named route. Empty parameters are left out."""
    path = reverse(name, args=args)
    wanted = {key: value for key, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(wanted)}" if wanted else path


def log_link(job_id: int | None, line: int | None) -> str:
    """To a line of a job's log, or to the job if no line is known."""
    if not job_id:
        return ""
    if not line:
        return link("job", job_id)
    return link("log", job_id, line=line) + f"#L{line}"


def _storable(text: str) -> str:
    """PostgreSQL refuses text that holds a NUL."""
    return text.replace("\0", "")[:MAX_PARAMETER_LENGTH]


def _visible(public_only: bool) -> dict[int, Repository]:
    repositories = Repository.objects.all()
    if public_only:
        repositories = repositories.filter(private=False)
    return {repository.pk: repository for repository in repositories}


def _chosen(visible: dict[int, Repository], name: str) -> dict[int, Repository]:
    if not name:
        return visible

    name = name.lower()
    chosen = {key: repository for key, repository in visible.items() if repository.full_name.lower() == name}
    if not chosen:
        raise UserError(f"{name[:100]} is not among the repositories here; check the name, or `sync` it first.")
    return chosen


@dataclass(frozen=True)
class Scope:
    visible: dict[int, Repository]  # all that this reader may see
    repositories: dict[int, Repository]  # those asked for
    since: date
    until: date  # the first day that is left out
    parameters: Mapping[str, str] = field(default_factory=dict)
    sees_everything: bool = True
    memo: dict[str, Any] = field(default_factory=dict, init=False)  # what several parts of one page would each query

    @classmethod
    def of(cls, parameters: Mapping[str, str], public_only: bool = False) -> "Scope":
        parameters = {name: _storable(value) for name, value in parameters.items()}
        visible = _visible(public_only)
        return cls(
            visible=visible,
            repositories=_chosen(visible, parameters.get("repo", "")),
            since=parse_window(parameters.get("since") or DEFAULT_WINDOW),
            until=_tomorrow(),
            parameters=parameters,
            sees_everything=not public_only,
        )

    @property
    def ids(self) -> list[int]:
        return list(self.repositories)

    @property
    def start(self) -> datetime:
        return start_of(self.since)

    @property
    def is_all_time(self) -> bool:
        return self.since == EARLIEST_DAY

    @property
    def drawn_since(self) -> date:
        """Where a line or a share of time begins. For all time that is with the history, and not decades before."""
        if not self.is_all_time:
            return self.since
        return min((each.since.astimezone(UTC).date() for each in self.repositories.values()), default=today())

    @property
    def end(self) -> datetime:
        return start_of(self.until)

    @property
    def days(self) -> dict[str, object]:
        """The filter for a roll-up."""
        return {"repository_id__in": self.ids, "day__gte": self.since, "day__lt": self.until}

    def previous(self) -> "Scope":
        """The window of equal length just before this one."""
        length = self.until - self.since
        return replace(self, since=self.since - length, until=self.since)

    def last_week(self) -> "Scope":
        return replace(self, since=self.until - timedelta(days=7), parameters={})

    def is_covered(self) -> bool:
        """Whether history reaches back to the window's start, without which a comparison would mislead."""
        for repository in self.repositories.values():
            if not repository.listed_from or repository.listed_from > self.start:
                return False
        return True

    def get(self, name: str) -> str:
        return self.parameters.get(name, "")

    def name(self, repository_id: int) -> str:
        return self.visible[repository_id].full_name

    def link(self, name: str, /, *args: object, **query: object) -> str:
        """A link that keeps the repository and the window."""
        kept = {"repo": self.get("repo"), "since": self.get("since")}
        return link(name, *args, **(kept | query))


def workflow_names(scope: Scope) -> list[str]:
    workflows = Workflow.objects.filter(repository_id__in=scope.ids)
    return sorted(set(workflows.values_list("name", flat=True)))
