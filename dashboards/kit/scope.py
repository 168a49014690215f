"""Which repositories and days a page or report covers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse
from django.utils import timezone

from ingest.errors import UserError
from ingest.models import Repository, Workflow

DEFAULT_WINDOW = "30d"


def start_of(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def today() -> date:
    return timezone.now().astimezone(UTC).date()


def parse_since(text: str) -> date:
    """Windows are whole UTC days, because the roll-ups are."""
    try:
        if days := re.fullmatch(r"(\d{1,4})d", text.strip().lower()):
            return today() - timedelta(days=int(days[1]))
        if date(2000, 1, 1) <= (day := datetime.fromisoformat(text.strip()).date()) <= today() + timedelta(days=1):
            return day
    except ValueError:
        pass
    raise UserError(f"{text[:40]!r} is no window; give days, as in 30d, or a past date, as in 2026-01-31.")


def whole_number(text: str, name: str) -> int:
    if not re.fullmatch(r"\d{1,18}", text, re.ASCII):
        raise UserError(f"{name} must be a whole number, not {text[:40]!r}.")
    return int(text)


def link(name: str, /, *args: object, **query: object) -> str:
    wanted = {key: value for key, value in query.items() if value not in (None, "")}
    return reverse(name, args=args) + (f"?{urlencode(wanted)}" if wanted else "")


def log_link(job_id: int | None, line: int | None) -> str:
    return "" if not job_id else link("log", job_id, line=line) + f"#L{line}" if line else link("job", job_id)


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
        parameters = {key: parameters[key].replace("\0", "")[:2000] for key in parameters}
        visible = {each.pk: each for each in Repository.objects.all() if not (public_only and each.private)}
        chosen = visible
        if name := parameters.get("repo", "").lower():
            chosen = {key: each for key, each in visible.items() if each.full_name.lower() == name}
            if not chosen:
                raise UserError(f"{name[:100]} is not among the repositories here; check the name, or `sync` it first.")
        since = parse_since(parameters.get("since") or DEFAULT_WINDOW)
        return cls(visible, chosen, since, today() + timedelta(days=1), parameters, not public_only)

    @property
    def ids(self) -> list[int]:
        return list(self.repositories)

    @property
    def start(self) -> datetime:
        return start_of(self.since)

    @property
    def end(self) -> datetime:
        return start_of(self.until)

    @property
    def days(self) -> dict[str, object]:
        """The filter for a roll-up."""
        return {"repository_id__in": self.ids, "day__gte": self.since, "day__lt": self.until}

    def previous(self) -> "Scope":
        return replace(self, since=self.since - (self.until - self.since), until=self.since)

    def last_week(self) -> "Scope":
        return replace(self, since=self.until - timedelta(days=7), parameters={})

    def is_covered(self) -> bool:
        """Whether history reaches back to the window's start, without which a comparison would mislead."""
        return all(each.listed_from and each.listed_from <= self.start for each in self.repositories.values())

    def get(self, name: str) -> str:
        return self.parameters.get(name, "")

    def name(self, repository_id: int) -> str:
        return self.visible[repository_id].full_name

    def link(self, name: str, /, *args: object, **query: object) -> str:
        """A link that keeps the repository and the window."""
        return link(name, *args, **{"repo": self.get("repo"), "since": self.get("since")} | query)


def workflow_names(scope: Scope) -> list[str]:
    workflows = Workflow.objects.filter(repository_id__in=scope.ids)
    return sorted(set(workflows.values_list("name", flat=True)))
