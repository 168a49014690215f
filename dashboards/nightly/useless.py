"""Findings for a nightly that is not red, and yet tells nothing: it does not start, finish, test or fail."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import groupby, takewhile

from dashboards.findings.diagnosis import Cost, Diagnosis
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding, error_cause
from dashboards.kit import words
from dashboards.kit.languages import Text, verbatim, zh_moment
from dashboards.nightly import pauses, wording
from dashboards.nightly.evidence import Evidence, name_tests
from dashboards.nightly.failed_tests import failed_tests, jobs_that_left_tests_failing
from dashboards.nightly.firings import GRACE
from dashboards.nightly.legs import FailedTest, Leg, Result
from dashboards.nightly.stored import CronSource
from dashboards.nightly.summary import note_on
from dashboards.verdicts.runs import MAX_ERROR, short_test_name
from dashboards.verdicts.types import Verdict
from ingest.models import TestFailure

LASTING_NIGHTS = 2  # for one job among several; a single night may be an accident
CANCELLED_NIGHTS = 3  # people do cancel a night or two
CANCELLED_FOR = timedelta(days=1)  # the runs of a frequent schedule cancel each other on any busy afternoon
GUESS_AFTER = timedelta(days=1)  # of silence; the rhythm of a frequent schedule is easily inferred wrongly


def useless_findings(evidence: Evidence) -> list[Finding]:
    candidates = [_untested(evidence), _green_while_tests_fail(evidence), _cancelled(evidence), _missed(evidence)]
    return [finding for finding in candidates if finding]


def _untested(evidence: Evidence) -> Finding | None:
    nightly = evidence.past.nightly
    idle = [leg for leg in evidence.past.legs.values() if _untested_now(leg) and not leg.is_gone]
    legs = [leg for leg in idle if not pauses.is_meant(evidence, leg, _untested_now(leg))]
    whole_spell = _wholly_untested_now(evidence)
    is_whole = bool(whole_spell) and bool(legs or not (idle or pauses.is_meant(evidence, nightly, whole_spell)))
    if not is_whole:
        legs = [leg for leg in legs if _has_stopped_testing(leg)]
    if not (is_whole or legs):
        return None

    leader = nightly if is_whole else max(legs, key=lambda leg: len(_untested_now(leg)))
    spell = whole_spell if is_whole else _untested_now(leader)
    diagnosis = Diagnosis(
        reason=evidence.reason_of(leader, spell[-1]),
        next_step=Text("Find out why its tests did not run.", "查明测试为什么没有运行。"),
        job_id=spell[-1].job_id or evidence.history.nights[spell[-1].night].judgement.job_id,
        cost=Cost(runs=len(spell)),
    )
    if is_whole:
        subject = verbatim(evidence.name)
        diagnosis.title = wording.said_of(subject, "is green but did not test", "显示成功，但没有运行测试", len(spell))
    else:
        subject = wording.jobs_of(evidence.name, [leg.name for leg in legs])
        is_most = any(len(_untested_now(leg)) < len(spell) for leg in legs)
        diagnosis.title = wording.said_of(subject, "did not test", "没有运行测试", len(spell), is_most)
        diagnosis.recovery = wording.said_of(subject, "ran tests again", "已恢复运行测试")

    for leg in legs or [nightly]:
        own = _untested_now(leg)
        state = Text(f"untested in {words.count(len(own), 'run')}", f"{len(own):,} 次运行未测试")
        diagnosis.breaks.append(evidence.breakage(state, leg.name, own[-1].job_id))
    return _finding(evidence, FindingKind.UNTESTED, "untested", diagnosis, [result.night for result in spell])


def _untested_now(leg: Leg) -> list[Result]:
    return list(takewhile(lambda result: result.verdict == Verdict.UNTESTED, reversed(leg.results)))[::-1]


def _wholly_untested_now(evidence: Evidence) -> list[Result]:
    """Without the nights on which most of its tests ran."""
    nights = evidence.history.nights
    newest_first = reversed(_untested_now(evidence.past.nightly))
    return list(takewhile(lambda result: not nights[result.night].judgement.is_partial, newest_first))[::-1]


def _has_stopped_testing(leg: Leg) -> bool:
    """Of a leg that is untested now. A pause that it has twice come back from is its habit, as with a weekly job."""
    spells = groupby(leg.results, key=lambda result: result.verdict == Verdict.UNTESTED)
    *ended, present = [len(list(spell)) for is_untested, spell in spells if is_untested]
    return present >= LASTING_NIGHTS and sum(length >= present for length in ended) < 2


def _green_while_tests_fail(evidence: Evidence) -> Finding | None:
    spells = {}
    for leg in evidence.past.legs.values():
        if not leg.is_gone and (spell := _green_with_failures(evidence, leg)):
            spells[leg.name] = spell

    # Different tests on different nights are flakes, which have findings of their own.
    tests: dict[str, FailedTest] = {}
    breaks = []
    for name, spell in spells.items():
        leg = evidence.past.legs[name]
        latest = [*_red_just_before(leg, spell), *spell][-LASTING_NIGHTS:]
        if len(latest) < LASTING_NIGHTS:
            continue
        before, tonight = (_job_ids_with_failures(evidence, leg, result) for result in latest)
        by_job = failed_tests([*before, *tonight])
        failed_before = {test for job_id in before for test in by_job[job_id]}
        for job_id in sorted(jobs_that_left_tests_failing(tonight)):
            if lasting := {test: failed for test, failed in by_job[job_id].items() if test in failed_before}:
                tests |= lasting
                state = Text(
                    f"green with failing tests in {words.count(len(spell), 'run')}",
                    f"{len(spell):,} 次运行有测试失败却显示成功",
                )
                breaks.append(evidence.breakage(state, name, job_id))
    if not breaks:
        return None

    nights = [result.night for result in max((spells[broken.job] for broken in breaks), key=len)]
    failures = TestFailure.objects.filter(session__job=breaks[0].job_id, test=next(iter(tests.values())).id)
    first = failures.select_related("signature", "test").latest("session__position", "id")
    subject = verbatim(evidence.name)
    diagnosis = Diagnosis(
        title=wording.said_of(subject, "is green while tests fail", "有测试失败，却显示成功", len(nights)),
        error=words.shortened(f"{short_test_name(first.test.name)}: {first.text}", MAX_ERROR),
        category=first.signature.category,
        reason=Text("Something discards the test runner's exit code.", "测试命令的退出码被忽略了。"),
        next_step=Text(
            "Look for `|| true`, `continue-on-error`, or a pipe without `pipefail`.",
            "检查是否有 `|| true`、`continue-on-error`，或未设置 `pipefail` 的管道。",
        ),
        recovery=wording.said_of(subject, "no longer hides failing tests", "不再掩盖失败的测试"),
        job_id=breaks[0].job_id,
        signature_id=first.signature_id,
        breaks=list({broken.job: broken for broken in breaks}.values()),
        cost=Cost(runs=len(nights)),
    )
    name_tests(diagnosis, tests)

    finding = _finding(evidence, FindingKind.UNTESTED, "swallowed", diagnosis, nights)
    finding.fingerprint = "swallowed"
    finding.fingerprint_at = evidence.known_at(nights[0])
    for broken in breaks:
        if red := _red_just_before(evidence.past.legs[broken.job], spells[broken.job]):
            finding.began_at = min(finding.began_at, evidence.due(red[-1].night))  # so that its problem can go on
    if not first.signature.generic and all(test.signature_id == first.signature_id for test in tests.values()):
        finding.cause = error_cause(first.signature_id)
    return finding


def _green_with_failures(evidence: Evidence, leg: Leg) -> list[Result]:
    """Its latest such nights in a row. One whose log is not here says nothing."""
    newest_first = []
    for result in reversed(leg.results):
        if result.verdict != Verdict.PASSED:
            break
        if _job_ids_with_failures(evidence, leg, result):
            newest_first.append(result)
        elif any(job.tests_run is not None for job in evidence.past.jobs_of(leg, result)):
            break
    return newest_first[::-1]


def _red_just_before(leg: Leg, green: Sequence[Result]) -> list[Result]:
    """The night before, if it was red. A job that turns green while the same tests fail has not been mended."""
    before = [result for result in leg.results if result.night < green[0].night][-1:]
    return [result for result in before if result.verdict == Verdict.FAILED]


def _job_ids_with_failures(evidence: Evidence, leg: Leg, result: Result) -> list[int]:
    return [job.pk for job in evidence.past.jobs_of(leg, result) if job.tests_failed]


def _cancelled(evidence: Evidence) -> Finding | None:
    cancelled = []
    for index, night in reversed(list(enumerate(evidence.history.nights))):
        if night.verdict in (Verdict.RUNNING, Verdict.MISSED):
            continue
        if night.verdict != Verdict.SUPERSEDED or (night.run and night.run.conclusion == "skipped"):
            break
        cancelled.append(index)

    nights = cancelled[::-1]
    if len(nights) < CANCELLED_NIGHTS or evidence.due(nights[-1]) - evidence.due(nights[0]) < CANCELLED_FOR:
        return None

    names = _cancelled_alone(evidence, nights)
    subject = wording.jobs_of(evidence.name, names)
    is_plural = len(names) > 1
    state = Text(f"cancelled {len(nights):,} times in a row", f"连续 {len(nights):,} 次被取消")
    last_legs = evidence.history.nights[nights[-1]].judgement.legs
    breaks = [evidence.breakage(state, name, last_legs[name].job_id) for name in names]
    since = evidence.due(nights[0])
    spent_s = sum(
        job.duration_s or 0
        for night in nights
        for name, jobs in evidence.past.jobs_by_night[night].items()
        if name in names or not names
        for job in jobs
    )
    diagnosis = Diagnosis(
        title=wording.said_of(subject, "were cancelled" if is_plural else "was cancelled", "被取消", len(nights)),
        reason=Text(
            f"No run has reached its end since {words.moment(since)}.", f"自 {zh_moment(since)} 起没有一次运行跑完。"
        ),
        next_step=Text(
            "Find out what cancels it: a `concurrency` group that it shares, a time limit, or a person.",
            "查明是什么取消了它：共用的 `concurrency` 组、时间限制，还是有人手动取消。",
        ),
        recovery=wording.said_of(
            subject, "run to their end again" if is_plural else "runs to its end again", "已能完整运行"
        ),
        breaks=breaks or [evidence.breakage(state)],
        cost=Cost(runs=len(nights), runner_s=spent_s or None),
    )
    return _finding(evidence, FindingKind.MISSED, "cancelled", diagnosis, nights)


def _cancelled_alone(evidence: Evidence, nights: Sequence[int]) -> list[str]:
    """The jobs that were cancelled on each of these nights, if another passed on each."""
    by_night = [evidence.history.nights[night].judgement.legs for night in nights]
    if not all(any(leg.verdict == Verdict.PASSED for leg in legs.values()) for legs in by_night):
        return []
    cancelled = [{name for name, leg in legs.items() if leg.verdict == Verdict.SUPERSEDED} for legs in by_night]
    return sorted(set.intersection(*cancelled))


def _missed(evidence: Evidence) -> Finding | None:
    history = evidence.history
    missed = history.missed
    if not missed:
        return None

    is_guess = history.crons.source == CronSource.INFERRED and not missed[-1].run
    if is_guess and missed[-1].due + GRACE - history.runs[-1].created_at < GUESS_AFTER:
        return None

    since = missed[0].due
    remarks = [missed[-1].judgement.reason] if missed[-1].run else []
    if is_guess:
        remarks.append(Text("Its times are inferred from its past runs.", "启动时间是根据以往的运行推断的。"))
    if note := note_on(history):
        remarks.append(note)

    diagnosis = Diagnosis(
        title=wording.said_of(verbatim(evidence.name), "did not start", "没有启动", len(missed)),
        reason=Text(f"It was due on {words.moment(since)}.", f"它本应在 {zh_moment(since)} 启动。"),
        remarks=remarks,
        next_step=Text(
            "Start it by hand. GitHub drops schedules most often on the hour.",
            "请手动启动。GitHub 最常在整点丢弃定时任务。",
        ),
        breaks=[evidence.breakage(Text(f"{words.count(len(missed), 'run')} missed", f"{len(missed):,} 次未启动"))],
        cost=Cost(runs=len(missed)),
    )
    finding = _finding(evidence, FindingKind.MISSED, "missed", diagnosis, [len(history.nights) - 1])
    finding.began_at = since
    return finding


def _finding(evidence: Evidence, kind: FindingKind, name: str, diagnosis: Diagnosis, nights: Sequence[int]) -> Finding:
    key = f"{name}:{evidence.history.workflow.pk}"
    return evidence.finding(kind, key, diagnosis, began_at=evidence.due(nights[0]), last=nights[-1])
