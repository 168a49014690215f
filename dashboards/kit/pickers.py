"""What the pickers of the repository and the window offer, and which choice they show."""

from typing import NamedTuple

from django.utils.text import capfirst

from dashboards.kit import words
from dashboards.kit.scope import ALL_TIME, CARRIED, DEFAULT_WINDOW, Scope, days_in, link, period
from ingest.models import Repository

WINDOWS = {
    "7d": "7 days",
    "14d": "14 days",
    "30d": "30 days",
    "90d": "90 days",
    "365d": "A year",
    ALL_TIME: "All time",
}


class Picker(NamedTuple):
    options: dict[str, str]  # the text of each value
    chosen: str
    kept: dict[str, str]  # the page's own parameters, which outlast a choice
    action: str = ""  # where a choice leads, if to another page


def repository_picker(scope: Scope, owner: Repository | None, area: str) -> Picker:
    """On a page about a thing of `owner`, any other choice leads to the area's list."""
    names = [repository.full_name for repository in scope.visible.values()]
    options = {"": "All repositories"} | {name: name for name in names}
    if owner:
        return Picker(options, owner.full_name, kept={}, action=link(area))

    chosen_names = [repository.full_name for repository in scope.repositories.values()] if scope.get("repo") else []
    chosen = ",".join(chosen_names)
    options.setdefault(chosen, words.count(len(chosen_names), "repository", "repositories"))
    return Picker(options, chosen, _own_parameters(scope))


def window_picker(scope: Scope) -> Picker:
    days = days_in(scope.get("since") or DEFAULT_WINDOW)
    if scope.get("until") or not (days or scope.is_all_time):
        chosen = scope.since.isoformat()
        text = str(capfirst(period(scope)))
    elif days:
        chosen = f"{days}d"
        text = words.count(days, "day")
    else:
        chosen = ALL_TIME
        text = WINDOWS[ALL_TIME]

    options = dict(WINDOWS)
    options.setdefault(chosen, text)
    return Picker(options, chosen, _own_parameters(scope))


def _own_parameters(scope: Scope) -> dict[str, str]:
    return {name: value for name, value in scope.parameters.items() if name not in (*CARRIED, "page")}
