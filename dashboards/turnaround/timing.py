"""How long one push took to its first failure and to all green, and on what the time went."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

from dashboards.paths.critical import Stretch, critical_path
from dashboards.turnaround.terms import Ending, PushJob, Reached, RunHistory, Split, State, Timing
from dashboards.turnaround.tries import Check, Try, checks_of, has_lost_its_start
from ingest.names import identity

# For a push with no verdict: the first of these that any check is in.
_UNDECIDED = {
    Ending.UNAPPROVED: State.UNAPPROVED,
    Ending.UNFINISHED: State.RUNNING,
    Ending.CANCELLED: State.SUPERSEDED,
}


def time_push(at: datetime, histories: Sequence[RunHistory]) -> Timing:
    """`histories` are of its runs that may test, oldest first."""
    if any(has_lost_its_start(history) and history.run.created_at == at for history in histories):
        return Timing(State.UNKNOWN)
    checks = checks_of([_begun_at(at, history) if has_lost_its_start(history) else history for history in histories])
    if not checks:
        return Timing(State.UNTESTED)

    green_at = _all_green_at(checks)
    if green_at:  # what is run again after that keeps nobody waiting
        checks = [[each for each in check if each.begun < green_at or each.ended == green_at] for check in checks]
        checks = [check for check in checks if check]

    return Timing(
        state=State.PASSED if green_at else _state_short_of_green(checks),
        green=_green(at, checks, green_at) if green_at else None,
        failure=_first_failure(at, checks),
        work_s=sum(map(_work_s, checks)),
    )


def _begun_at(at: datetime, history: RunHistory) -> RunHistory:
    return replace(history, run=history.run._replace(created_at=at))


def _all_green_at(checks: Sequence[Check]) -> datetime | None:
    ends = {each.ended for check in checks for each in check if each.ended and each.ending == Ending.GREEN}
    return next((end for end in sorted(ends) if all(_is_green_at(check, end) for check in checks)), None)


def _is_green_at(check: Check, moment: datetime) -> bool:
    begun = [each for each in check if each.begun < moment or each.ended == moment]
    if not begun or not begun[-1].ended:
        return False
    return begun[-1].ending == Ending.GREEN and begun[-1].ended <= moment


def _state_short_of_green(checks: Sequence[Check]) -> State:
    if any(each.ending == Ending.RED for check in checks for each in _since_last_green(check)):
        return State.FAILED
    endings = {check[-1].ending for check in checks}
    return next((state for ending, state in _UNDECIDED.items() if ending in endings), State.UNKNOWN)


def _since_last_green(check: Check) -> Check:
    greens = [place for place, each in enumerate(check) if each.ending == Ending.GREEN]
    return check[greens[-1] + 1 :] if greens else check


def _green(at: datetime, checks: Sequence[Check], green_at: datetime) -> Reached:
    last = next(check for check in checks if check[-1].ended == green_at)
    return Reached(_split(at, last, green_at), last[-1].run)


def _first_failure(at: datetime, checks: Sequence[Check]) -> Reached | None:
    failures = [
        (each.failed_at, check[: place + 1]) for check in checks for place, each in enumerate(check) if each.failed_at
    ]
    if not failures:
        return None

    failed_at, tries = min(failures, key=lambda failure: failure[0])
    if any(each.may_hide_failure and each.begun < failed_at for check in checks for each in check):
        return None
    red = tries[-1].first_red
    return Reached(_split(at, tries, failed_at, red), tries[-1].run, identity(red.name) if red else "")


def _split(at: datetime, tries: Check, until: datetime, last_job: PushJob | None = None) -> Split:
    """The first try that came to a verdict is followed job by job. What the other tries added is retrying."""
    place = next((place for place, each in enumerate(tries) if _had_verdict_by(each, until)), len(tries) - 1)
    main = tries[place]
    begun = min(max(at, main.begun), until)
    path = critical_path(main.jobs, begun, last_job if main is tries[-1] else None)

    split = _before(at, tries[:place], begun)
    for stretch in path:
        split = split.plus(_along(stretch))

    if main is not tries[-1]:
        split = split.plus(_first_work(tries, at + timedelta(seconds=split.whole), last_job))

    rest_s = (until - at).total_seconds() - split.whole
    if main is tries[-1]:
        return split.plus(Split(waiting=rest_s))  # some is left only if no job ran
    return split.plus(Split(retrying=rest_s, idle=min(rest_s, _idle_s(tries[place:]))))


def _first_work(tries: Check, earliest: datetime, last_job: PushJob | None) -> Split:
    """The jobs that only the last try came to are not being retried."""
    *earlier, last = tries
    tried = {identity(job.name) for each in earlier for job in each.jobs if job.ending != Ending.SKIPPED}
    split = Split()
    for stretch in critical_path(last.jobs, max(earliest, last.begun), last_job):
        if identity(stretch.job.name) not in tried:
            split = split.plus(_along(stretch))
    return split


def _had_verdict_by(attempt: Try, moment: datetime) -> bool:
    return attempt.ending in (Ending.GREEN, Ending.RED) and attempt.ended is not None and attempt.ended <= moment


def _before(at: datetime, tries: Check, until: datetime) -> Split:
    """From the push to the start of the try that is followed. `tries` came before that one."""
    seconds = (until - at).total_seconds()
    lost = [each for each in tries if each.ended or each.may_hide_failure]
    waited_s = min(seconds, max(0, (lost[0].begun - at).total_seconds())) if lost else seconds
    retried_s = seconds - waited_s

    needed_approval = bool(tries) and tries[0].ending == Ending.UNAPPROVED
    last_end = lost[-1].ended if lost else None
    idle_s = _idle_s(lost) + (max(0, (until - last_end).total_seconds()) if last_end else 0)
    return Split(
        waiting=waited_s,
        retrying=retried_s,
        approval=waited_s if needed_approval else 0,
        idle=min(retried_s, idle_s),
    )


def _idle_s(tries: Check) -> float:
    gaps = [later.begun - earlier.ended for earlier, later in pairwise(tries) if earlier.ended]
    return sum(max(0, gap.total_seconds()) for gap in gaps)


def _along(stretch: Stretch[PushJob]) -> Split:
    job = stretch.job
    waiting = stretch.held_s + stretch.waited_s
    if job.setup_s is None:
        return Split(waiting=waiting, undivided=stretch.ran_s)

    # Of a job that ran beside the one before it, only the end is on the path.
    missed_s = max(0, (job.duration_s or 0) - stretch.ran_s)
    setup = min(stretch.ran_s, max(0, job.setup_s - missed_s))
    return Split(waiting=waiting, setup=setup, testing=stretch.ran_s - setup)


def _work_s(check: Check) -> int:
    by_name: dict[str, int] = {}
    for each in check:
        of_try: dict[str, int] = defaultdict(int)  # several jobs may share a name
        for job in each.jobs:
            if job.duration_s:
                of_try[job.name] += job.duration_s
        by_name |= of_try
    return sum(by_name.values())
