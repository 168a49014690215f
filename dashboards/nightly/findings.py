"""What a schedule's nights mean for its maintainers."""

from collections.abc import Sequence
from itertools import takewhile

from dashboards.findings.models import Finding, FindingKind
from dashboards.findings.publish import publish
from dashboards.kit import words
from dashboards.kit.scope import link
from dashboards.nightly.firings import GRACE
from dashboards.nightly.models import Schedule
from dashboards.verdicts.rules import RED, Verdict, streak
from dashboards.verdicts.runs import Night, facts
from ingest.models import Job

_VERBS = {Verdict.FAILED: "failed", Verdict.HUNG: "hung", Verdict.STARVED: "got no runner"}
_NEXT_STEPS = {Verdict.HUNG: "Open the log where it stopped.", Verdict.STARVED: "Check that its runners are online."}


def publish_for(schedule: Schedule, nights: Sequence[Night], jobs: dict[int, list[Job]]) -> None:
    found = [_broken(schedule, nights, jobs), _untested(schedule, nights), _missed(schedule, nights)]
    newest = max((night.run.updated_at for night in nights if night.run), default=None)
    publish(f"schedule:{schedule.pk}", [finding for finding in found if finding], newest)


def _finding(schedule: Schedule, kind: FindingKind, nights: Sequence[Night], what: str) -> Finding:
    name, last = schedule.workflow.name, nights[-1]
    return Finding(
        key=f"{kind}:{schedule.pk}",
        kind=kind,
        repository=schedule.repository,
        workflow=name,
        subject=name,
        title=f"{name} {what}" + (f", {len(nights)} times in a row" if len(nights) > 1 else ""),
        path=link("schedule", schedule.pk),
        weight=1 / len(nights),  # a fresh break needs a person more than one that everybody knows
        began_at=nights[0].due,
        evidence_at=last.run.updated_at if last.run else last.due + GRACE,
    )


def _broken(schedule: Schedule, nights: Sequence[Night], jobs: dict[int, list[Job]]) -> Finding | None:
    red = [nights[index] for index in streak([night.judged.verdict for night in nights])]
    if not red:
        return None
    last, summary = red[-1].judged, schedule.summary
    finding = _finding(schedule, FindingKind.NIGHTLY, red, _VERBS[last.verdict])
    news = [night for night in schedule.streak_nights[1:] if night["news"]]
    finding.fingerprint = f"{red[0].due:%F %R} {news[-1]['run_id'] if news else ''}"
    by_id = {job.pk: job for night in red if night.run for job in jobs[night.run.pk]}
    tonight = schedule.streak_nights[-1]
    job = by_id.get(tonight["news"] or last.job_id or 0)
    reason = last.reason if not job or job.pk == last.job_id else f"{job.name}: {facts(job).error}"
    finding.details = [
        f"Cause ({job.cause.signature.category}): {reason}"
        if job and job.cause and last.verdict == Verdict.FAILED
        else reason
    ]
    tests = tonight["tests"]
    if (total := tests["new"]["count"] + tests["continuing"]["count"]) > 1:
        names = [name.rpartition("::")[2] for name in (*tests["new"]["first"], *tests["continuing"]["first"])][:3]
        finding.details.append(f"{total:,} tests fail: {', '.join(names)}{', …' * (total > 3)}")
    changes = summary["changes"] or {}
    if changes and last.verdict != Verdict.STARVED:
        finding.details.append(f"Since the last pass: {changes['sentence']}.")
    if summary["siblings"]:
        finding.details.append(
            f"The same error broke {words.listing(each['workflow'] for each in summary['siblings'])}."
        )
    if summary["fixed_in_run_id"]:
        finding.next_step = "A later manual run passed, so the next night should too."
    else:
        finding.next_step = (
            f"Pin {changes['pin']}."
            if changes.get("pin")
            else _NEXT_STEPS.get(last.verdict, "Open the log at the cause.")
        )
    return finding


def _untested(schedule: Schedule, nights: Sequence[Night]) -> Finding | None:
    decisive = [night for night in nights if night.judged.verdict in (Verdict.PASSED, Verdict.UNTESTED, *RED)]
    idle = list(takewhile(lambda night: night.judged.verdict == Verdict.UNTESTED, reversed(decisive)))[::-1]
    if not idle:
        return None
    finding = _finding(schedule, FindingKind.UNTESTED, idle, "is green but did not test")
    finding.details, finding.next_step = [idle[-1].judged.reason], "Find out why its tests did not run."
    return finding


def _missed(schedule: Schedule, nights: Sequence[Night]) -> Finding | None:
    missed = list(takewhile(lambda night: not night.run, reversed(nights)))[::-1]
    if not missed:
        return None
    finding = _finding(schedule, FindingKind.MISSED, missed, "did not start")
    finding.details = [f"It was due on {words.moment(missed[0].due)}.", *filter(None, [schedule.summary["note"]])]
    finding.next_step = "Start it by hand. GitHub drops schedules most often on the hour."
    return finding
