"""A job's time limit, from its workflow's file. Strangers can write these, so nothing here raises."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import yaml

from ingest.parsers.patterns import Pattern

DEFAULT_TIMEOUT_S = 360 * 60  # GitHub's, for a job without `timeout-minutes`
MAX_NESTING = 10  # of reusable workflows, as on GitHub
MAX_CALLERS = 2  # jobs that may have called the one in question; each may cost a request
CALLED = " / "  # between the name of a job that calls a reusable workflow, and that of a job in it

_EXPRESSION = Pattern(r"(?s)\$\{\{.*?\}\}")
_MINUTES = Pattern(r"\d{1,6}(?:\.\d{1,6})?")

# The text of another file of the same commit, by its path.
ReadFile = Callable[[str], str | None]


class _Fit(NamedTuple):
    """How well a declared name accounts for a shown one. A better fit compares as greater."""

    plain_characters: int
    is_exact: bool


class _Candidate(NamedTuple):
    fit: _Fit
    job: dict[str, object]
    called_name: str = ""  # the rest of the shown name, if this job calls another file


@lru_cache(maxsize=32)  # many jobs share a file
def document(text: str) -> dict[str, object] | None:
    try:
        found = yaml.load(text, yaml.BaseLoader)  # every scalar stays text, so `on` is not read as true
    except (yaml.YAMLError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def mapping(value: object) -> dict[str, object]:
    """Anything that should be a mapping and is not counts as an empty one."""
    return value if isinstance(value, dict) else {}


def timeout_s(text: str, job_name: str, read_file: ReadFile = lambda _path: None) -> float | None:
    """The time limit of the job that GitHub shows as `job_name`, if the files say it plainly."""
    return _timeout_s(text, job_name, read_file, MAX_NESTING)


def _timeout_s(text: str, job_name: str, read_file: ReadFile, levels: int) -> float | None:
    candidates = _best_candidates(mapping(mapping(document(text)).get("jobs")), job_name)
    callers = [candidate for candidate in candidates if candidate.called_name]
    # Only the outermost file may leave a choice, or the files to read could multiply at each level.
    most_callers = MAX_CALLERS if levels == MAX_NESTING else min(levels, 1)
    if len(callers) > most_callers:
        return None

    limits = set()
    for candidate in candidates:
        if candidate.called_name:
            called_text = _called_text(candidate.job, read_file)
            limits.add(_timeout_s(called_text, candidate.called_name, read_file, levels - 1))
        else:
            limits.add(_limit_s(candidate.job.get("timeout-minutes")))
    return limits.pop() if len(limits) == 1 else None


def declared_as(jobs: dict[str, object], job_name: str) -> dict[str, str]:
    """The keys of the jobs that GitHub may show so. One that calls another file has the rest of the name."""
    fitting = _best_candidates(jobs, job_name)
    return {key: each.called_name for key, job in jobs.items() for each in fitting if each.job is job}


def _best_candidates(jobs: dict[str, object], job_name: str) -> list[_Candidate]:
    candidates = []
    for key, job in jobs.items():
        declared_name = mapping(job).get("name", key)
        if isinstance(job, dict) and isinstance(declared_name, str):
            if candidate := _candidate(job, declared_name.strip(), job_name):
                candidates.append(candidate)

    best = max((candidate.fit for candidate in candidates), default=None)
    return [candidate for candidate in candidates if candidate.fit == best]


def _candidate(job: dict[str, object], declared_name: str, job_name: str) -> _Candidate | None:
    if "uses" not in job:
        fit = _fit(declared_name, job_name)
        return _Candidate(fit, job) if fit else None

    # The caller's own name may hold the separator too.
    parts = job_name.split(CALLED)
    own_parts = declared_name.count(CALLED) + 1
    fit = _fit(declared_name, CALLED.join(parts[:own_parts]))
    called_name = CALLED.join(parts[own_parts:])
    return _Candidate(fit, job, called_name) if fit and called_name else None


def _fit(declared_name: str, shown: str) -> _Fit | None:
    """GitHub fills in a name's expressions, and may add the matrix values in brackets."""
    pieces = _EXPRESSION.sub("\0", declared_name).split("\0")
    plain_characters = sum(map(len, pieces))
    if shown == declared_name:
        return _Fit(plain_characters, is_exact=True)

    with_values = [*pieces[:-1], pieces[-1] + " (", ""]
    if _is_made_of(shown, pieces) or _is_made_of(shown, with_values):
        return _Fit(plain_characters, is_exact=False)
    return None


def _is_made_of(text: str, pieces: list[str]) -> bool:
    """Whether it is these pieces in their order, with anything between them."""
    if len(pieces) < 2 or not text.startswith(pieces[0]):
        return False

    position = len(pieces[0])
    for piece in pieces[1:-1]:
        found_at = text.find(piece, position)
        if found_at < 0:
            return False
        position = found_at + len(piece)
    return text[position:].endswith(pieces[-1])


def _called_text(job: dict[str, object], read_file: ReadFile) -> str:
    """Another repository's file is not read: which version of it ran cannot be told."""
    path = job["uses"]
    if not (isinstance(path, str) and path.startswith("./.github/workflows/")) or ".." in path:
        return ""
    return read_file(path.removeprefix("./")) or ""


def _limit_s(minutes: object) -> float | None:
    if minutes is None:
        return DEFAULT_TIMEOUT_S
    if isinstance(minutes, str) and _MINUTES.fullmatch(minutes):
        return 60 * float(minutes) or None
    return None
