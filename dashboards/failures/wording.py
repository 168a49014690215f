"""A search's match, in words."""

from collections.abc import Sequence

from dashboards.failures.spread import Place, Spread
from dashboards.kit import words


def when(spread: Spread) -> str:
    first = words.day(spread.first_seen)
    last = words.day(spread.last_seen)
    seen = f"seen on {last}" if first == last else f"first seen {first}, last seen {last}"
    return f"{_jobs(spread)}, {seen}"


def where(spread: Spread) -> str:
    pull_requests = [f"#{pull.number}" for pull in spread.pull_requests]
    parts = [
        _listed("Branch", "Branches", _names(spread.branches)),
        _listed("Pull request", "Pull requests", pull_requests),
        _listed("Machine", "Machines", _names(spread.machines)),
    ]
    return " · ".join(part for part in parts if part)


def _jobs(spread: Spread) -> str:
    jobs = words.count(spread.jobs, "job")
    only_in_tests = spread.jobs - spread.jobs_caused
    if not only_in_tests:
        return jobs
    if not spread.jobs_caused:
        return f"{jobs} (as a test's error, not as the cause)"
    return f"{jobs} (in {only_in_tests:,} as a test's error, not as the cause)"


def _names(places: Sequence[Place]) -> list[str]:
    return [place.name for place in places]


def _listed(singular: str, plural: str, names: Sequence[str]) -> str:
    if not names:
        return ""

    noun = singular if len(names) == 1 else plural
    return f"{noun} {words.listing(names)}"
