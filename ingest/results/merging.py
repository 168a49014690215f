"""A test seen in both a log and a report is one test with one result."""

from dataclasses import dataclass

from ingest.parsers.identity import match_key
from ingest.parsers.logs.sessions import tally
from ingest.parsers.types import FAILING, Session


@dataclass
class Sourced:
    session: Session
    file_id: int | None = None  # None for the job's log


def _keys(session: Session) -> set[str]:
    return {match_key(test.id) for test in session.tests}


def _totals(session: Session) -> tuple[int, int]:
    counts = session.counts
    return counts.get("passed", 0) + counts.get("xpassed", 0), counts.get("failed", 0) + counts.get("error", 0)


def _tail(test_id: str) -> str:
    """Logs and reports may be rooted in different folders, but agree from the file's name on."""
    path, separator, name = test_id.partition("::")
    return match_key(path.rpartition("/")[2] + separator + name) if separator else test_id


def likeness(logged: Session, reported: Session) -> float:
    """Above 0 if the two may be one invocation, and higher the better they agree."""
    named = {_tail(test.id): test.outcome in FAILING for test in logged.tests}
    shared = [(named[key], test.outcome in FAILING) for test in reported.tests if (key := _tail(test.id)) in named]
    same_totals = _totals(logged) == _totals(reported) and any(_totals(logged))
    if not named:
        return float(same_totals)
    if len(shared) < min(len(named), len(reported.tests)) / 2 or not shared:
        return 0
    return sum(one == other for one, other in shared) / max(len(named), len(reported.tests)) + same_totals + 0.01


def merged(logged: list[Session], reported: list[Sourced]) -> list[Sourced]:
    sessions, taken = [Sourced(session) for session in logged], set()
    for report in reported:
        # One invocation may write several formats, but each only once.
        options = [
            (likeness(each.session, report.session), -index)
            for index, each in enumerate(sessions)
            if index not in taken or _is_twin(each.session, report.session)
            if each.file_id is None or _is_twin(each.session, report.session)
        ]
        options.sort(key=lambda option: (option[0] > 0 and -option[1] not in taken, *option))
        if options and options[-1][0] > 0:
            taken.add(-options[-1][1])
            _absorb(sessions[-options[-1][1]].session, report.session)
        else:
            sessions.append(report)
    return sessions


def _is_twin(one: Session, other: Session) -> bool:
    return _totals(one) == _totals(other) and _keys(one) == _keys(other)


def _absorb(session: Session, report: Session) -> None:
    """The log knows the order, the lines and the retries; the report names every test."""
    by_tail: dict[str, list[int]] = {}
    for index, test in enumerate(session.tests):
        by_tail.setdefault(_tail(test.id), []).append(index)
    for test in report.tests:
        key = match_key(test.id)
        alike = [session.tests[index] for index in by_tail.get(_tail(test.id), ())]
        known = next((t for t in alike if key.endswith(match_key(t.id)) or match_key(t.id).endswith(key)), None)
        if not known:
            session.tests.append(test)
            continue
        known.retries, known.seconds = max(known.retries, test.retries), test.seconds or known.seconds
        if test.outcome in FAILING and known.outcome not in FAILING:
            known.outcome = test.outcome
        if test.error and (not known.error or (known.error.generic and not test.error.generic)):
            known.error = test.error
    if report.complete and not session.complete:
        session.complete, session.counts = True, tally(session.tests)
