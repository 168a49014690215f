"""Why a workflow takes as long as it does, in a sentence or two."""

from dashboards.kit import words
from dashboards.workflows.critical import Holder, Paths
from dashboards.workflows.shapes import Figures
from ingest.names import readable

MOST = 0.5  # of the time on the critical paths
NOTABLE = 0.15
HARDLY = 0.05  # of a job's time running
NAMED_JOBS = 3
FEW_RUNS = 3  # too few to call anything usual


def why_so_long(figures: Figures, paths: Paths) -> str:
    if not figures.worked:
        return _why_unknown(figures)

    sentences = [_how_long(figures)]
    if paths.holders:
        sentences += [_who_holds_it(paths), _waiting(paths)]
    return " ".join(filter(None, sentences))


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
        return f"Its one green run{' that did the work' if figures.passed > 1 else ''} took {length}."
    return f"A green run{' that does the work' if figures.skipped_work else ''} takes {length}."


def _name(holder: Holder) -> str:
    return f"“{readable(holder.job)}”"


def _who_holds_it(paths: Paths) -> str:
    first = paths.holders[0]
    # One freak run can hold most of the time, and says nothing of the usual one.
    if first.share >= MOST and first.runs >= MOST * paths.runs:
        if len(paths.holders) == 1:
            return f"All of that is one job, {_name(first)}, which {_what_it_does(first)}."
        share = words.percent(first.share)
        return f"One job, {_name(first)}, accounts for {share} of the time: it {_what_it_does(first)}."

    largest = [first, *(holder for holder in paths.holders[1:NAMED_JOBS] if holder.share >= NOTABLE)]
    parts = [
        f"{_name(holder)} ({words.percent(holder.share)}, in {holder.runs:,} of {words.count(paths.runs, 'run')})"
        for holder in largest
    ]
    return f"No single job holds every run up. The most time goes to {words.listing(parts, NAMED_JOBS)}."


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
    waiting = sum(holder.waiting_share for holder in paths.holders)
    held = sum(holder.held_share for holder in paths.holders)
    parts = []
    if waiting >= NOTABLE:
        parts.append(f"{words.percent(waiting)} of the time is spent waiting for runners")
    if held >= NOTABLE:
        share = words.percent(held)
        parts.append(f"{share} of the time passes before GitHub creates a job, as under a concurrency group")
    if not parts:
        return ""
    return f"{'Over all these runs' if paths.runs > 1 else 'In it'}, {', and '.join(parts)}."
