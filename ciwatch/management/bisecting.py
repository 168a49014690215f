"""Following a bisection in the foreground, and showing it in a terminal."""

import time
from collections.abc import Iterator

from ciwatch.terminal import print_table, say
from dashboards.bisection import course, wording
from dashboards.bisection.models import UNDER_WAY, Bisection
from dashboards.bisection.report import detail_of
from dashboards.bisection.results import chance
from dashboards.bisection.shapes import BisectionDetail
from dashboards.bisection.spending import gpu_hours
from dashboards.bisection.terms import short
from dashboards.kinds import BISECT, DELIVER, BisectionKey
from dashboards.kit import words
from dashboards.kit.scope import Scope
from ingest.models import Work
from ingest.parsers.redact import redact_text
from ingest.parsers.text import printable
from ingest.work import kinds
from ingest.work.queue import pending
from ingest.work.worker import Worker

PAUSE_S = 0.5
SHIFT_S = 5
TIDYING_S = 20  # for which one that has ended is waited for, while its run stops and its result is sent
MOST_COMMITS = 10

_VERDICTS = {"good": "is good", "bad": "is bad", "silent": "says nothing"}

# All that tells whether a pool is idle.
_POOL_KINDS = (kinds.POLL, kinds.FETCH_JOBS, kinds.REFRESH_RUN, kinds.LIST_RUNNERS)


def follow(bisection_id: int, is_brief: bool = False) -> None:
    """It does the work itself, beside any workers."""
    try:
        _follow(bisection_id, is_brief)
    except KeyboardInterrupt:
        say(f"Bisection {bisection_id} is not cancelled: workers, or `ciwatch bisect follow {bisection_id}`, go on.")
        say(f"`ciwatch bisect cancel {bisection_id}` cancels its run, and removes its branch.")
        raise


def _follow(bisection_id: int, is_brief: bool) -> None:
    bisection = course.loaded(bisection_id)
    watches_pools = bisection is not None and bisection.waits_for_idle
    worker = Worker([BISECT, DELIVER, *(_POOL_KINDS if watches_pools else ())], rests=False)
    owed = Work.objects.filter(kind=BISECT.name, key=str(BisectionKey(bisection_id)))
    said: set[str] = set()
    pauses_left = TIDYING_S / PAUSE_S
    while pauses_left > 0:
        worker.drain(SHIFT_S)
        if not (bisection := course.loaded(bisection_id)):
            return
        for line in [] if is_brief else _progress(_detail(bisection)):
            if line not in said:
                said.add(line)
                say(line)
        if bisection.state not in UNDER_WAY:
            if not owed.exists() and not pending().filter(kind=DELIVER.name).exists():
                return
            pauses_left -= 1
        time.sleep(PAUSE_S)
    if owed.exists():
        say(f"Its run or its branch is still to be seen to, by workers or by `ciwatch bisect follow {bisection_id}`.")


def _detail(bisection: Bisection) -> BisectionDetail:
    return detail_of(bisection, Scope.of({}))


def _verdict(verdict: str | None) -> str:
    return _VERDICTS[verdict].removeprefix("is ") if verdict else "going"


def _progress(detail: BisectionDetail) -> Iterator[str]:
    for trial in detail.trials:
        if trial.url:
            yield f"Run {trial.number} tries {short(trial.sha)}: {trial.url}"
        if trial.verdict:
            yield f"Run {trial.number} {_VERDICTS[trial.verdict]}. {trial.why}"
    if detail.waiting:
        yield detail.waiting


def _plan_lines(bisection: Bisection) -> Iterator[str]:
    detail = _detail(bisection)
    yield f"{detail.repository}, {detail.workflow}: {detail.target}"
    parts = {"Range": detail.range, "Bad means": detail.what_is_bad, "How": detail.how, "Expected": detail.cost}
    yield from (f"{label}: {text}" for label, text in parts.items() if text)
    if not detail.obstacles:
        idle = " Before each run it waits for an idle pool." if detail.wait_for_idle else ""
        budget = f"{words.count(detail.max_runs, 'run')} and {gpu_hours(detail.max_gpu_hours)} GPU-hours"
        yield f"Budget: {budget}.{idle} {'' if detail.started_at else wording.budget_falls_short(bisection)}".strip()
    for label, cautions in (("Note", detail.warnings), ("In the way", detail.obstacles)):
        for caution in cautions:
            yield f"{label}: {caution.text}"
            yield from (f"    {line}" for line in (caution.snippet or "").splitlines())
    if detail.obstacles and detail.recipe:
        yield "By hand, in a checkout:"
        yield from (f"    {line}" for line in detail.recipe.splitlines())


def say_plan(bisection: Bisection) -> None:
    for line in _plan_lines(bisection):
        say(line)


def _print(text: str) -> None:
    print(printable(redact_text(text)))


def print_bisection(bisection: Bisection, as_json: bool, with_plan: bool) -> None:
    detail = _detail(bisection)
    if as_json:
        print(detail.model_dump_json(ensure_ascii=True))
        return

    for line in _plan_lines(bisection) if with_plan else ():
        _print(line)
    if detail.trials:
        rows = [
            [str(each.number), short(each.sha), _verdict(each.verdict), gpu_hours(each.gpu_hours), each.why]
            for each in detail.trials
        ]
        print_table(["Run", "Commit", "Verdict", "GPU-hours", "Why"], rows)
    if detail.commits and not detail.culprits and not detail.obstacles and detail.answer in (None, "undecided"):
        likeliest = sorted(detail.commits, key=lambda commit: -commit.probability)[:MOST_COMMITS]
        rows = [[short(commit.sha), chance(commit.probability), commit.title] for commit in likeliest]
        print_table(["Commit", "Probability", "Title"], rows)

    if detail.id:
        spent = f"{words.count(detail.runs, 'run')}; GPU-hours: {gpu_hours(detail.gpu_hours)}"
        _print(f"Bisection {detail.id} is {detail.state}, after {spent}. {detail.waiting or ''}".strip())
    if detail.headline:
        _print(f"{detail.headline}. {detail.evidence}")
    if detail.can_continue:
        _print(f"`ciwatch bisect continue {detail.id} --max-runs N --max-gpu-hours H` goes on from here.")
