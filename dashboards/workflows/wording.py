"""Why a workflow takes as long as it does, in a sentence or two."""

from dashboards.kit import words
from dashboards.workflows.critical import Holder, Paths
from dashboards.workflows.shapes import Figures, WorkflowRow
from ingest.names import readable

MOST = 0.5  # of the time on the critical paths
NOTABLE = 0.15
HARDLY = 0.05  # of a job's time running
NAME_LENGTH = 90
NAMED_JOBS = 2
FEW_RUNS = 3  # too few to call anything usual
TRIGGER_NAMES = {
    "schedule": "scheduled",
    "pull_request": "pull requests",
    "push": "pushes",
    "workflow_dispatch": "by hand",
    "merge_group": "merge queue",
}


def why_so_long(figures: Figures, paths: Paths) -> str:
    if not figures.worked:
        return _why_unknown(figures)

    if not paths.kinds:
        return f"{_how_long(figures)} {_reasons(paths)}".strip()

    quick, long, latest = paths.kinds
    runs = "Green runs that do the work" if figures.skipped_work else "Green runs"
    if latest:
        earlier = quick if latest is long else long
        change = (
            f"the first {earlier.runs:,} took {_about(earlier)}, and the latest {latest.runs:,} take {_about(latest)}"
        )
        return f"{runs} have changed: {change}. {_reasons_in('the latest', latest)}".strip()
    kinds = f"{quick.runs:,} take {_about(quick)}, and {long.runs:,} take {_about(long)}"
    return f"{runs} are of two kinds: {kinds}. {_reasons_in('the longer ones', long)}".strip()


def _about(paths: Paths) -> str:
    return f"about {words.duration(paths.median_s)}"


def _reasons(paths: Paths) -> str:
    if not paths.holders:
        return ""
    reasons = [_who_holds_it(paths), _waiting(paths)]
    if paths.usual_waiting_share >= MOST:
        reasons.reverse()
    return " ".join(filter(None, [*reasons, _held(paths)]))


def _reasons_in(which: str, paths: Paths) -> str:
    reasons = _reasons(paths)
    return reasons and f"In {which}, {reasons[0].lower()}{reasons[1:]}"


def _why_unknown(figures: Figures) -> str:
    if not figures.passed:
        return "No run passed in this window, so how long a whole run takes cannot be told."
    if figures.skipped_work == figures.passed:
        return "Every green run in this window skipped the real work, so how long that takes cannot be told."
    if figures.untimed == figures.passed:
        return "No jobs are known of its green runs, so how long they take cannot be told."
    return "No green run in this window is known to have done all the work, so how long that takes cannot be told."


def _how_long(figures: Figures) -> str:
    length = words.duration(figures.worked_p50_s)
    if figures.worked == 1:
        return f"Only one green run shows how long the work takes: {length}."
    return f"A green run{' that does the work' if figures.skipped_work else ''} takes {length}."


def trigger_name(event: str) -> str:
    return TRIGGER_NAMES.get(event, event.replace("_", " ") or "unknown")


def by_trigger(row: WorkflowRow) -> list[str]:
    """Only where the overall success rate hides a difference."""
    if not row.triggers_differ:
        return []
    return [f"{trigger_name(each.event)}: {each.passed:,}\xa0of\xa0{each.decided:,}" for each in row.triggers]


def short_name(job_name: str) -> str:
    """On one line. Both ends stay, since a matrix's values stand between the caller and the job."""
    name = " ".join(readable(job_name).split())
    if len(name) <= NAME_LENGTH:
        return name
    return f"{name[: NAME_LENGTH // 2]}…{name[-NAME_LENGTH // 2 :]}"


def _name(holder: Holder) -> str:
    return f"“{short_name(holder.job)}”"


def _who_holds_it(paths: Paths) -> str:
    first = paths.holders[0]
    # One freak run can hold most of the time, and says nothing of the usual one.
    if first.share >= MOST and first.runs > MOST * paths.runs:
        if len(paths.holders) == 1:
            return f"One job holds it up, {_name(first)}, which {_what_it_does(first)}."
        share = words.percent(first.share)
        return f"One job, {_name(first)}, is {share} of the time in such runs: it {_what_it_does(first)}."

    largest = [first, *(holder for holder in paths.holders[1:NAMED_JOBS] if holder.share >= NOTABLE)]
    parts = [
        f"{_name(holder)} ({words.percent(holder.share)}, in {holder.runs:,} of {words.count(paths.runs, 'run')})"
        for holder in largest
    ]
    return f"No one job usually takes most of the time. The most goes to {' and '.join(parts)}."


def _what_it_does(holder: Holder) -> str:
    ran_s = holder.ran_p50_s or 0
    waited_s = holder.waited_p50_s or 0
    usually = "usually " if holder.runs > FEW_RUNS else ""
    if waited_s <= HARDLY * ran_s:
        text = f"{usually}runs for {words.duration(ran_s)} and hardly waits for a runner"
    elif waited_s > ran_s:
        text = f"{usually}waits {words.duration(waited_s)} for a runner, and runs for {words.duration(ran_s)}"
    else:
        text = f"{usually}runs for {words.duration(ran_s)}, after waiting {words.duration(waited_s)} for a runner"
    return text


def _waiting(paths: Paths) -> str:
    share = sum(holder.waiting_share for holder in paths.holders)
    if share < NOTABLE or paths.runs == 1 == len(paths.holders):
        return ""
    if paths.usual_waiting_share < NOTABLE:
        return (
            f"Most runs wait little for runners, but some wait so long that it is {words.percent(share)} of the time."
        )
    return f"Waiting for runners is {words.percent(share)} of the time."


def _held(paths: Paths) -> str:
    share = sum(holder.held_share for holder in paths.holders)
    if share < NOTABLE:
        return ""
    return f"{words.percent(share)} of the time passes before GitHub creates a job, as under a concurrency group."
