"""Taking a bisection as far as it can go now. All that it knows is in the database, so any worker can go on with it."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from django.db import IntegrityError, transaction
from django.utils import timezone

from dashboards.bisection import endings, results, waiting
from dashboards.bisection.models import UNDER_WAY, Bisection, Phase, State, Trial
from dashboards.bisection.planning.plans import PLANNED_FIELDS, make_plan
from dashboards.bisection.search.noise import Levels, Verdict
from dashboards.bisection.spending import Spent
from dashboards.bisection.trials import branches, closing, dispatching, following, relabelling, seeking
from dashboards.bisection.waiting import Wait
from dashboards.kinds import BISECT, BisectionKey
from dashboards.kit.languages import Text, verbatim
from ingest.errors import NotYet, Unavailable, UserError, in_words
from ingest.models.dispatches import TRIAL_BRANCHES
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Task

MISHAPS_IN_A_ROW = 3
SILENCES_AT_FIRST = 4  # with no run that has spoken
FAULTS_IN_A_ROW = 3  # after which it stops, so that its run and its branch are seen to
LONGEST_WAIT_FOR_IDLE = timedelta(days=1)
AFTER_REFUSAL = timedelta(minutes=30)


def wake(bisection_id: int) -> None:
    """Its work names no repository, since it must tidy up in a paused one too."""
    enqueue(BISECT, Piece(BisectionKey(bisection_id)))


def loaded(bisection_id: int) -> Bisection | None:
    bisection = Bisection.objects.select_related("repository", "workflow").filter(pk=bisection_id).first()
    if bisection:
        bisection.workflow.repository = bisection.repository
    return bisection


def advance(task: Task[BisectionKey]) -> None:
    row = Bisection.objects.filter(pk=task.key.bisection_id)
    if task.tries >= FAULTS_IN_A_ROW and (bisection := loaded(task.key.bisection_id)):
        endings.stop(bisection, endings.KEEPS_FAILING)
    try:
        while (bisection := loaded(task.key.bisection_id)) and _step_or_stop(bisection):
            pass
    except Wait as wait:
        row.update(waiting=wait.reason, troubled_since=None)
        raise
    except Unavailable as error:
        row.filter(troubled_since=None).update(troubled_since=timezone.now())
        row.update(waiting=in_words(error))
        since = row.values_list("troubled_since", flat=True).first() or timezone.now()
        raise NotYet(waiting.pause_after(5 * (timezone.now() - since))) from None
    row.update(waiting="", troubled_since=None)


def _step_or_stop(bisection: Bisection) -> bool:
    try:
        return _step(bisection)
    except Unavailable:
        raise
    except UserError as error:
        if bisection.state not in UNDER_WAY:
            raise Wait(in_words(error), AFTER_REFUSAL) from None
        endings.stop(bisection, verbatim(in_words(error)))
        return True


def _step(bisection: Bisection) -> bool:
    """False when nothing is left to do."""
    if bisection.state == State.PLANNING:
        make_plan(bisection)
        planned = {name: getattr(bisection, name) for name in PLANNED_FIELDS}
        Bisection.objects.filter(pk=bisection.pk, state=State.PLANNING).update(**planned)
        return True
    if bisection.state in UNDER_WAY and bisection.repository.paused:
        endings.stop(bisection, endings.PAUSED)
        return True

    trials = list(bisection.trials.all())
    is_trial_open = bool(trials) and trials[-1].phase != Phase.ENDED
    try:
        tidy_up(bisection, trials)
    except UserError as error:
        # A branch that will not go must not keep its trial open, which would hold up other bisections.
        if isinstance(error, Unavailable) or not is_trial_open:
            raise

    if is_trial_open:
        _tend(bisection, trials[-1])
    elif bisection.state == State.QUEUED:
        waiting.wait_for_turn(bisection)
        queued = Bisection.objects.filter(pk=bisection.pk, state=State.QUEUED)
        queued.update(state=State.GOING, going_since=timezone.now())
    elif bisection.state == State.GOING:
        _go_on(bisection, trials)
    else:
        return False
    return True


def tidy_up(bisection: Bisection, trials: Sequence[Trial]) -> None:
    """Cancels the run, and removes the branches, that are of no more use."""
    for trial in trials:
        is_abandoned = bisection.state != State.GOING
        if is_abandoned and trial.phase == Phase.FOLLOWED and not trial.run_has_ended:
            following.cancel(bisection, trial)
        if trial.may_have_branch and (is_abandoned or trial.phase == Phase.ENDED):
            branches.remove(bisection, trial)


def _tend(bisection: Bisection, trial: Trial) -> None:
    if trial.phase == Phase.SENT:
        seeking.seek(bisection, trial)
    elif trial.phase == Phase.FOLLOWED:
        following.follow(bisection, trial)
    elif bisection.state == State.GOING:
        dispatching.send(bisection, trial)
    else:
        closing.end(trial, "The bisection ended before this was dispatched.")


def _go_on(bisection: Bisection, trials: Sequence[Trial]) -> None:
    belief = results.belief_of(bisection, trials)
    if isinstance(belief.noise, Levels):
        relabelling.relabel(bisection, trials, belief.noise)

    position = belief.next_position
    if position is None:
        endings.finish(bisection, results.concluded(bisection, trials, belief.likeliest))
    elif reason := _why_no_more(bisection, trials):
        if result := results.narrowed(bisection, trials):
            endings.finish(bisection, result)
        else:
            endings.stop(bisection, reason)
    else:
        if bisection.waits_for_idle:
            waiting.wait_for_idle_pools(bisection)
        _prepare(bisection, len(trials) + 1, position)


def _why_no_more(bisection: Bisection, trials: Sequence[Trial]) -> Text | None:
    since = bisection.going_since or bisection.asked_at
    recent = [trial for trial in trials if trial.created_at >= since]
    are_mishaps = len(recent) >= MISHAPS_IN_A_ROW and all(trial.is_mishap for trial in recent[-MISHAPS_IN_A_ROW:])
    is_mute = len(recent) >= SILENCES_AT_FIRST and all(trial.verdict == Verdict.SILENT for trial in trials)
    if are_mishaps or is_mute:
        why = recent[-1].why.rstrip(".")
        return Text(
            f"Its runs say nothing of their commits. The last: “{why}”.", f"多次运行都无法得出结论。最近一次：“{why}”。"
        )

    spent = Spent.of(bisection, trials)
    if spent.runs >= bisection.max_runs:
        return endings.out_of_runs(bisection)
    if spent.hours_needed > bisection.max_gpu_hours:
        return endings.out_of_gpu_hours(bisection)
    idle_since = max([since, *(trial.ended_at for trial in recent if trial.ended_at)])
    if bisection.waits_for_idle and timezone.now() - idle_since > LONGEST_WAIT_FOR_IDLE:
        return endings.NEVER_IDLE
    return None


def _prepare(bisection: Bisection, number: int, position: int) -> None:
    """Of two workers that come here together, one fails at the trial's number."""
    branch = "" if bisection.way.input else f"{TRIAL_BRANCHES}{bisection.pk}-{number}-{secrets.token_hex(3)}"
    with suppress(IntegrityError), transaction.atomic():
        Trial.objects.create(
            bisection=bisection,
            number=number,
            position=position,
            sha=bisection.sha_at(position),
            created_at=timezone.now(),
            branch=branch,
            may_have_branch=bool(branch),
        )
