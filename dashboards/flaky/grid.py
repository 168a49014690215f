"""One test's outcomes by variant and commit, and how long its passes took."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from pyroaring import BitMap

from dashboards.flaky.executions import execution_of
from dashboards.flaky.models import TestTiming
from dashboards.flaky.rows import session_rows
from dashboards.flaky.rules.inference import infer_passes, mark_missing_shards
from dashboards.kit import marks, words
from dashboards.kit.scope import log_link
from ingest.models import Session, Test, TestFailure, Variant
from ingest.models.results import QUARANTINED
from ingest.parsers.types import FAILING
from ingest.results.passes import load_sets, seconds_of

RECENT_SESSIONS = 400  # about enough to fill the grid
GRID_COMMITS = 40  # as many as fit across the page
MAX_VARIANTS = 12  # rows of the grid
INTERRUPTED_MARK = "hung"  # a clock, which no outcome of a finished test has


class Result(StrEnum):
    """What the test did in one session, in the words that a cell's title uses."""

    PASSED = "passed"
    FAILED = "failed"
    RETRIED = "retried"
    INTERRUPTED = "interrupted"
    INFERRED_PASS = "not named as failing"


class GridSession(NamedTuple):
    id: int
    at: datetime
    variant_id: int
    job_id: int | None
    passed_id: int
    durations: bytes | memoryview
    unnamed_passes: int
    unnamed_xfails: int
    unexplained_xfails_id: int | None
    sha: str | None

    @property
    def commit(self) -> str:
        """An upload has no run, and gets a column of its own."""
        return self.sha or str(self.id)


class SessionResult(NamedTuple):
    session: GridSession
    result: Result
    failure: TestFailure | None


class GridRow(NamedTuple):
    variant: str
    strip: str


class TimedPass(NamedTuple):
    at: datetime
    seconds: float
    url: str


@dataclass
class Outcomes:
    grid: list[GridRow] = field(default_factory=list)
    durations: dict[str, list[TimedPass]] = field(default_factory=dict)  # by the variant's name


Cells = dict[str, list[SessionResult]]  # of one variant, by commit


def outcomes(test: Test, failures: Sequence[TestFailure]) -> Outcomes:
    """In the variants where it failed or is slow, or else wherever it passed lately."""
    known_variants = _variants_known_to_run(test, failures)
    sessions = _recent_sessions(test, known_variants)
    passed_sets = load_sets(session.passed_id for session in sessions)
    variants = Variant.objects.select_related("workflow").in_bulk({session.variant_id for session in sessions})
    failure_in = {failure.session_id: failure for failure in failures}
    named_in = {session.id for session in sessions if test.pk in passed_sets[session.passed_id]}
    inferred_in = _inferred_passes(sessions, failure_in.keys(), named_in) if known_variants else set()

    doubtful = _may_hide_a_failure(test, sessions, failures)

    found = Outcomes()
    cells: dict[int, Cells] = defaultdict(lambda: defaultdict(list))
    for session in sessions:
        failure = failure_in.get(session.id)
        passed = passed_sets[session.passed_id]
        result = _result_of(test, session, failure, passed, is_inferred=session.id in inferred_in)
        if not result or (result == Result.INFERRED_PASS and session.id in doubtful):
            continue

        cells[session.variant_id][session.commit].append(SessionResult(session, result, failure))

        seconds = seconds_of(test.pk, passed, session.durations)
        if seconds and result == Result.PASSED:
            passes = found.durations.setdefault(str(variants[session.variant_id]), [])
            passes.append(TimedPass(session.at, seconds, log_link(session.job_id, None)))

    commits = _latest_commits(sessions, cells)
    for variant_id in list(cells)[:MAX_VARIANTS]:
        strip = marks.strip(_cell(commit, cells[variant_id][commit]) for commit in commits)
        found.grid.append(GridRow(str(variants[variant_id]), strip))
    return found


def _variants_known_to_run(test: Test, failures: Sequence[TestFailure]) -> list[int]:
    variant_ids = [failure.session.variant_id for failure in failures]
    variant_ids += TestTiming.objects.filter(test=test).values_list("variant_id", flat=True)
    return list(dict.fromkeys(variant_ids))[:MAX_VARIANTS]


def _recent_sessions(test: Test, variant_ids: Sequence[int]) -> list[GridSession]:
    """Oldest first."""
    if variant_ids:
        candidates = Session.objects.filter(variant__in=variant_ids)
    else:
        candidates = Session.objects.filter(repository_id=test.repository_id)

    # The ids come first, so that the database sorts index entries and not whole rows with their durations.
    newest_ids = list(candidates.order_by("-at").values_list("id", flat=True)[:RECENT_SESSIONS])
    sessions = Session.objects.filter(pk__in=newest_ids).order_by("at")
    lookups = ["run__sha" if name == "sha" else name for name in GridSession._fields]
    return [GridSession._make(values) for values in sessions.values_list(*lookups)]


def _inferred_passes(sessions: Sequence[GridSession], failed_in: Set[int], passed_in: Set[int]) -> set[int]:
    """The same that judging infers. All these are ids of sessions."""
    if not any(session.unnamed_passes for session in sessions):
        return set()

    rows = session_rows(Session.objects.filter(pk__in=[session.id for session in sessions]))
    executions = [execution_of(row) for row in rows]
    for variant_id in {execution.variant for execution in executions}:
        mark_missing_shards(execution for execution in executions if execution.variant == variant_id)

    failed = [execution for execution in executions if execution.session_id in failed_in]
    passed = [execution for execution in executions if execution.session_id in passed_in]
    quiet = [execution for execution in executions if execution.quiet]
    places = {(execution.variant, execution.place) for execution in passed}
    return {execution.session_id for execution in infer_passes(failed, passed, quiet, places)}


def _may_hide_a_failure(test: Test, sessions: Sequence[GridSession], failures: Sequence[TestFailure]) -> set[int]:
    """The sessions with an xfail that may be this test's, in quarantine. Those beside its failures were others'."""
    of_others = {failure.session.variant_id: failure.session.unnamed_xfails for failure in reversed(failures)}
    xfailed = load_sets(filter(None, (session.unexplained_xfails_id for session in sessions)))

    doubtful = set()
    for session in sessions:
        is_named = test.pk in xfailed.get(session.unexplained_xfails_id or 0, ())
        if is_named or session.unnamed_xfails > of_others.get(session.variant_id, 0):
            doubtful.add(session.id)
    return doubtful


def _result_of(
    test: Test, session: GridSession, failure: TestFailure | None, passed: BitMap, is_inferred: bool
) -> Result | None:
    """None where nothing shows that the test ran."""
    if failure and failure.interrupted:
        return Result.INTERRUPTED
    if failure:
        return Result.FAILED if failure.outcome in (*FAILING, QUARANTINED) else Result.RETRIED
    if test.pk in passed:
        return Result.PASSED
    if is_inferred:
        return Result.INFERRED_PASS
    return None


def _latest_commits(sessions: Sequence[GridSession], cells: dict[int, Cells]) -> list[str]:
    commits = []
    for session in sessions:
        if session.commit in cells.get(session.variant_id, ()):
            commits.append(session.commit)
    return list(dict.fromkeys(commits))[-GRID_COMMITS:]


def _cell(commit: str, seen: Sequence[SessionResult]) -> str:
    if not seen:
        return marks.BLANK

    # An interruption says nothing of the test, so it decides a cell only where nothing else is known.
    finished = [item for item in seen if item.result != Result.INTERRUPTED]
    state = _state_of(finished) if finished else INTERRUPTED_MARK
    linked = _most_telling(finished or seen)

    results = dict.fromkeys(item.result for item in seen)
    title = f"{commit[:7]}, {words.moment(linked.session.at)}: {', then '.join(results)}"
    line = linked.failure.line if linked.failure else None
    return marks.cell(state, title, log_link(linked.session.job_id, line))


def _state_of(finished: Sequence[SessionResult]) -> str:
    results = {item.result for item in finished}
    if Result.FAILED in results and len(results) > 1:
        return "flaky"
    if Result.RETRIED in results:
        return Result.RETRIED
    return finished[0].result


def _most_telling(seen: Sequence[SessionResult]) -> SessionResult:
    """The first failure, or else the latest pass."""
    for item in seen:
        if item.failure:
            return item
    return seen[-1]
