"""Which repositories and days a page or report covers."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse
from django.utils import timezone

from dashboards.kit import words
from ingest.errors import UserError
from ingest.models import Repository, Workflow
from ingest.parsers.patterns import Pattern

DEFAULT_WINDOW = "30d"
ALL_TIME = "all"
EARLIEST_DAY = date(2000, 1, 1)  # anything before it is a slip of the hand
MAX_PARAMETER_LENGTH = 2000
CARRIED = ("repo", "since", "until")  # the parameters that go from page to page
_ONE_DAY = timedelta(days=1)
WEEK_DAYS = 7

_DAYS = Pattern(r"(\d{1,4})d")
_WHOLE_NUMBER = Pattern(r"\d{1,18}")  # with more digits, it would not fit the database's integer


def start_of(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def today() -> date:
    return timezone.now().astimezone(UTC).date()


def _tomorrow() -> date:
    return today() + _ONE_DAY


def _date_in(text: str) -> date | None:
    try:
        return datetime.fromisoformat(text).date()
    except ValueError:
        return None


def days_in(text: str) -> int | None:
    """Of a window that is given as in 30d. The shortest is one day."""
    days = _DAYS.fullmatch(text.strip().lower())
    return max(1, int(days[1])) if days else None


def first_of_last(days: int, last_day: date | None = None) -> date:
    """The first of so many days, of which today is the last unless another is given."""
    return (last_day or today()) - timedelta(days=days - 1)


def parse_since(text: str, last_day: date | None = None) -> date:
    """Windows are whole UTC days, because the roll-ups are."""
    if days := days_in(text):
        return first_of_last(days, last_day)

    # East of Greenwich it may be tomorrow already.
    day = _date_in(text.strip())
    if day and EARLIEST_DAY <= day <= _tomorrow():
        return day

    raise UserError(f"{text[:40]!r} is no window; give days, as in 30d, or a past date, as in 2026-01-31.")


def parse_reach(text: str) -> datetime:
    """How far back to pull or read. Here 30d is 30 whole days before today, so no hour of the last 720 is missed."""
    if days := _DAYS.fullmatch(text.strip().lower()):
        return start_of(today() - timedelta(days=int(days[1])))
    return start_of(parse_since(text))


def _parse_last_day(text: str) -> date:
    day = _date_in(text.strip())
    if not day or day < EARLIEST_DAY:
        raise UserError(f"{text[:40]!r} is no last day for a window; give until as a date, as in 2026-01-31.")
    return min(day, today())


def is_all_time(text: str) -> bool:
    return text.strip().lower() == ALL_TIME


def parse_window(text: str, last_day: date | None = None) -> date:
    """Of what is stored, which unlike what is pulled may be all of it."""
    if is_all_time(text):
        return EARLIEST_DAY
    try:
        return parse_since(text, last_day)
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


def carried(parameters: Mapping[str, str]) -> dict[str, str]:
    return {name: parameters[name] for name in CARRIED if parameters.get(name)}


def still_to_carry(parameters: Mapping[str, str], named: Collection[str]) -> dict[str, str]:
    """For a link or a form that has the parameters in `named`. With its own first day, it has its own last day too."""
    settled = {*named, "until"} if "since" in named else named
    return {name: value for name, value in carried(parameters).items() if name not in settled}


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


def _chosen(visible: dict[int, Repository], names: str) -> dict[int, Repository]:
    if not names:
        return visible

    by_name = {repository.full_name.lower(): repository for repository in visible.values()}
    chosen = {}
    for name in names.lower().split(","):
        if name not in by_name:
            raise UserError(f"{name[:100]} is not among the repositories here; check the name, or `sync` it first.")
        chosen[by_name[name].pk] = by_name[name]
    return chosen


@dataclass(frozen=True)
class Scope:
    visible: dict[int, Repository]  # all that this reader may see
    repositories: dict[int, Repository]  # those asked for
    since: date
    until: date  # the first day that is left out; the parameter of this name is the last that is not
    parameters: Mapping[str, str] = field(default_factory=dict)
    sees_everything: bool = True
    memo: dict[str, Any] = field(default_factory=dict, init=False)  # what several parts of one page would each query

    @classmethod
    def of(cls, parameters: Mapping[str, str], public_only: bool = False) -> "Scope":
        parameters = {name: _storable(value) for name, value in parameters.items()}
        last_day = _parse_last_day(parameters["until"]) if parameters.get("until") else today()
        since = parse_window(parameters.get("since") or DEFAULT_WINDOW, last_day)
        if last_day < min(since, today()):
            raise UserError(f"The window would end on {last_day}, before it begins on {since}; give a later until.")

        visible = _visible(public_only)
        return cls(
            visible=visible,
            repositories=_chosen(visible, parameters.get("repo", "")),
            since=since,
            until=last_day + _ONE_DAY,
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
        return min([self.last_day, *(each.since.astimezone(UTC).date() for each in self.repositories.values())])

    @property
    def end(self) -> datetime:
        return start_of(self.until)

    @property
    def last_day(self) -> date:
        return self.until - _ONE_DAY

    @property
    def is_past(self) -> bool:
        return self.last_day < today()

    def during(self, time_field: str) -> dict[str, datetime]:
        """The filter for rows that have a time."""
        return {f"{time_field}__gte": self.start, f"{time_field}__lt": self.end}

    @property
    def days(self) -> dict[str, object]:
        """The filter for a roll-up."""
        return {"repository_id__in": self.ids, "day__gte": self.since, "day__lt": self.until}

    def previous(self) -> "Scope":
        """The window of equal length just before this one."""
        length = self.until - self.since
        return replace(self, since=self.since - length, until=self.since)

    def last_week(self) -> "Scope":
        """The seven days that end today, whatever the window. Its links open them."""
        parameters = {"repo": self.get("repo"), "since": f"{WEEK_DAYS}d"}
        return replace(self, since=first_of_last(WEEK_DAYS), until=_tomorrow(), parameters=parameters)

    def whole_week(self) -> "Scope":
        """The last seven days that are over. Its links open those days of these repositories, however late."""
        last_day = today() - _ONE_DAY
        since = first_of_last(WEEK_DAYS, last_day)
        parameters = {"since": since.isoformat(), "until": last_day.isoformat()}
        if self.repositories.keys() != self.visible.keys():
            parameters["repo"] = ",".join(repository.full_name for repository in self.repositories.values())
        return replace(self, since=since, until=today(), parameters=parameters)

    def up_to_now(self) -> "Scope":
        """Its links still keep the window that was asked for."""
        return replace(self, until=_tomorrow())

    def widest(self) -> "Scope":
        """All that this reader may see, at any time."""
        return replace(self.up_to_now(), repositories=self.visible, since=EARLIEST_DAY)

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
        return link(name, *args, **(still_to_carry(self.parameters, named=query) | query))


def period(scope: Scope) -> str:
    """The window in words."""
    if not scope.get("until"):
        return "all time" if scope.is_all_time else f"since {words.day(scope.since)}"
    if scope.is_all_time:
        return f"up to {words.day(scope.last_day)}"
    return f"{words.day(scope.since)} to {words.day(scope.last_day)}"


def workflow_names(scope: Scope) -> list[str]:
    workflows = Workflow.objects.filter(repository_id__in=scope.ids)
    return sorted(set(workflows.values_list("name", flat=True)))
