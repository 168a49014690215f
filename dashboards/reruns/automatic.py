"""The policy at work: it judges a run that has just failed, asks GitHub whether that still stands, and re-runs it."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from dashboards import kinds as analyses
from dashboards.reruns import limits, policy, refusals, sending, succession
from dashboards.reruns.advice import gpu_hours
from dashboards.reruns.attempts import note_attempts
from dashboards.reruns.judging import Judge, Ruling
from dashboards.reruns.ledger import spent_today
from dashboards.reruns.limits import Party, Spend
from dashboards.reruns.models import HOLDING, Asker, Decision, Rerun, State
from dashboards.reruns.reasons import Judgement, Reason
from ingest.errors import NotYet
from ingest.github import client
from ingest.github.writing import Ability, why_read_only
from ingest.models import Artifact, FileState, Run
from ingest.work import kinds
from ingest.work.keys import JobKey, RunKey
from ingest.work.queue import is_on_its_way, names_of, pending
from ingest.work.types import Lane, Task

WITHIN = timedelta(hours=1)
MOST_REQUESTS = 2  # for one attempt, if the first came to nothing
FIRST_WAIT = timedelta(seconds=0.1)  # it doubles
MOST_WAITS = 10  # which take under two minutes; a busy repository always has something on its way

# These may yet show that the default branch has the failure, that it is a flake, or that its pull request is closed.
_BEARING_ON_IT = (
    kinds.FETCH_JOBS,
    kinds.FETCH_LOG,
    kinds.READ_JOB,
    kinds.FETCH_ARTIFACT,
    kinds.ATTRIBUTE_FILES,
    kinds.LIST_PULLS,
    analyses.JUDGE_TESTS,
    analyses.INFER_ROLE,
)


def decide(task: Task[RunKey]) -> None:
    run = Run.objects.select_related("repository", "workflow").filter(pk=task.key.run_id).first()
    if not run:
        return

    note_attempts(policy.basis_of(run.repository_id), [run.pk])
    for decision in Decision.objects.filter(run=run, is_open=True).order_by("attempt"):
        if obstacle := _obstacle(run, decision):
            _decline(decision, Ruling(obstacle))
            continue
        if task.waits < MOST_WAITS and _is_more_coming(run):
            raise NotYet(FIRST_WAIT * 2**task.waits, essential=True)
        _judge_and_send(run, decision)


def _obstacle(run: Run, decision: Decision) -> Judgement | None:
    """What needs no look at its failures."""
    if decision.attempt < run.attempt or sending.holder_of(run, decision.attempt):
        return Judgement(Reason.BY_PERSON)
    on_since = policy.on_since(run.repository)
    if not on_since or decision.ended_at < on_since:
        return Judgement(Reason.TURNED_OFF)

    if timezone.now() - decision.ended_at > WITHIN:
        if decision.reason != Reason.PENDING:  # what it waited for never came
            return Judgement(Reason(decision.reason), decision.detail)
        return Judgement(Reason.LATE, "It had ended over an hour before ciwatch could judge it.")
    if not run.repository.is_fresh(decision.ended_at):
        return Judgement(Reason.LATE, "The stored logs were read again after it had ended.")
    return None


def _is_more_coming(run: Run) -> bool:
    owed = pending().filter(repository_id=run.repository_id, kind__in=names_of(_BEARING_ON_IT), error="")
    return owed.filter(priority__lt=Lane.HISTORY.first, due_at__lte=timezone.now()).exists()


def _unread_files(run: Run) -> Judgement | None:
    """A report may hold a failure that the log does not show."""
    failed_jobs = [JobKey(pk) for pk in run.jobs.exclude(conclusion="success").values_list("id", flat=True)]
    if (
        Artifact.objects.filter(run_id=run.pk, state=FileState.OWED).exists()
        or is_on_its_way(kinds.ATTRIBUTE_FILES, [RunKey(run.pk)])
        or is_on_its_way(kinds.READ_JOB, failed_jobs)
    ):
        return Judgement(Reason.NO_LOG, "Its reports have not been read yet.", may_change=True)
    return None


def _judge_and_send(run: Run, decision: Decision) -> None:
    ruling = Judge(run.repository).rule(run, decision.attempt)
    if not ruling.judgement.is_granted:
        _decline(decision, ruling)
        return
    # The limits are looked at twice, so that what they would stop anyway costs no request.
    if objection := _unread_files(run) or _over_limit(run, decision, ruling) or _objection_of_github(run, decision):
        _decline(decision, ruling, objection)
        return

    if rerun := _reserve(run, decision, ruling):
        sending.send(rerun)
        if rerun.state == State.REFUSED:
            reopen(rerun, Judgement(Reason.REFUSED, rerun.remark, may_change=rerun.remark == refusals.RATE_LIMITED))


def _wanted(run: Run, ruling: Ruling) -> Spend:
    assert ruling.estimate
    return Spend(timezone.now(), Party.of(run), ruling.estimate.gpu_s, ruling.judgement.signature_id)


def _over_limit(run: Run, decision: Decision, ruling: Ruling) -> Judgement | None:
    settings = policy.settings_for(run.repository)
    earlier = run.reruns.filter(asker=Asker.POLICY, state__in=HOLDING, attempt__lt=decision.attempt).count()
    wanted = _wanted(run, ruling)
    spent = spent_today(run.repository_id)
    reason = limits.by_attempt(decision.attempt, earlier, settings) or limits.exceeded(wanted, spent, settings)
    if not reason:
        return None

    sentences = [ruling.judgement.detail, limits.limit_in_words(reason, settings)]
    if reason in (Reason.BUDGET, Reason.FORKS):
        used = gpu_hours(sum(each.gpu_s for each in spent if reason == Reason.BUDGET or each.party.is_fork))
        sentences.append(f"This needs {gpu_hours(wanted.gpu_s)} GPU-hours, with {used} spent or reserved.")
    return Judgement(reason, " ".join(filter(None, sentences)), may_change=reason == Reason.OUTAGE)


def _objection_of_github(run: Run, decision: Decision) -> Judgement | None:
    if reason := why_read_only(run.repository, Ability.ACTIONS):
        return Judgement(Reason.REFUSED, reason)
    try:
        moved_on = succession.superseded_on_github(run)
        succession.store_newest_runs(run)
        sending.refresh(run)
    except client.Refused as refusal:
        return Judgement(Reason.REFUSED, refusals.explained(refusal))

    if decision.attempt < run.attempt or not run.finished:
        return Judgement(Reason.BY_PERSON)
    if reason := refusals.foreseen(run, decision.attempt):
        return Judgement(Reason.REFUSED, reason)
    return moved_on or succession.superseded(run, by=timezone.now() + WITHIN)  # GitHub's clock may be ahead


@transaction.atomic
def _reserve(run: Run, decision: Decision, ruling: Ruling) -> Rerun | None:
    assert ruling.estimate
    policy.lock_budget(run.repository_id)
    row = Decision.objects.filter(pk=decision.pk, is_open=True)
    if not row.exists():
        return None  # another worker has decided
    if objection := _obstacle(run, decision) or _over_limit(run, decision, ruling):
        _decline(decision, ruling, objection)
        return None

    rerun = sending.request_for(run, decision.attempt, Asker.POLICY)
    settings = policy.settings_for(run.repository)
    rerun.reserved_gpu_s = limits.reservation(_wanted(run, ruling), spent_today(run.repository_id), settings)
    rerun.is_assumed = ruling.estimate.is_assumed
    rerun.reserved_runner_s = ruling.estimate.runner_s * limits.HEADROOM
    sending.hold(rerun)
    row.update(is_open=False, reason=ruling.judgement.reason, **ruling.as_columns())
    return rerun


def _decline(decision: Decision, ruling: Ruling, objection: Judgement | None = None) -> None:
    final = objection or ruling.judgement
    columns = ruling.as_columns() | {"reason": final.reason, "detail": final.detail, "is_open": final.may_change}
    Decision.objects.filter(pk=decision.pk, is_open=True).update(**columns)


def reopen(rerun: Rerun, judgement: Judgement) -> None:
    """The policy's request came to nothing."""
    requests = Rerun.objects.filter(run_id=rerun.run_id, attempt=rerun.attempt, asker=Asker.POLICY).count()
    Decision.objects.filter(run_id=rerun.run_id, attempt=rerun.attempt).update(
        reason=judgement.reason, detail=judgement.detail, is_open=judgement.may_change and requests < MOST_REQUESTS
    )
