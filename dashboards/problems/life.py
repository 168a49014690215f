"""How a problem begins, changes and ends. These set its fields, which gathering saves."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Min
from django.utils import timezone
from msgspec.structs import replace

from dashboards.branch.findings import is_old_news
from dashboards.findings.actions import Remark, assign, record, undo
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Ending, Finding, Happening, Hold, Problem, Silence, is_by_error
from dashboards.kit import words
from ingest.models import TestFailure

KEPT_OPENINGS = 5  # enough to notice flapping
KEPT_WAYS = 100
WORSE = "worse"  # stands for a fingerprint, when a problem has reached the default branch or pull requests
WORSE_AFTER = timedelta(days=1)  # sooner than that, it is one event with one alert

_BLOCKING = (FindingKind.BROKEN, FindingKind.JOB, FindingKind.WIDESPREAD, FindingKind.ALL_RED)


def newest_way_at(findings: Sequence[Finding]) -> datetime:
    """When they had all begun to fail as they now do."""
    return max(finding.fingerprint_at or finding.evidence_at for finding in findings)


def begin(problem: Problem, findings: Sequence[Finding]) -> None:
    now = timezone.now()
    problem.is_open = True
    problem.ending = ""
    problem.joined = None
    problem.changed_at = now
    problem.openings = [*problem.openings, now][-KEPT_OPENINGS:]
    problem.fingerprint = findings[0].fingerprint
    problem.ways = _ways(findings)


def note_opening(problem: Problem, is_new: bool) -> None:
    record(problem, Happening.OPENED if is_new else Happening.REOPENED, Remark(text=problem.title))


def inherit(problem: Problem, earlier: Problem) -> None:
    """It was part of the earlier one, so what was told of that, and decided about it, holds for it too."""
    problem.silence = earlier.silence
    problem.silent_until = earlier.silent_until
    problem.assignee = earlier.assignee
    problem.told_open = earlier.told_open
    problem.told_fingerprint = problem.fingerprint
    problem.told_responsible = earlier.told_responsible
    problem.told_at = earlier.told_at
    problem.heard_by = earlier.heard_by


def go_on(problem: Problem, cause: str, findings: Sequence[Finding], known_until: datetime) -> None:
    """A new way of failing is news only if a new fact shows it."""
    leader = findings[0]
    if problem.fingerprint not in (*_ways(findings), WORSE):
        problem.fingerprint = ""  # if it was still to be told, it no longer holds

    members = [finding for finding in findings if finding.problem_id == problem.pk]
    for finding in members:
        if finding.fingerprint not in problem.ways and newest_way_at([finding]) > known_until:
            is_other_error = cause != problem.cause and is_by_error(cause)
            _fail_in_new_way(problem, finding, is_other_trouble=is_other_error or leader.kind != problem.kind)
            if is_other_error and _fails_other_tests(finding, problem):
                assign(problem, "", author="")
            break

    newcomers = [finding for finding in findings if finding.problem_id != problem.pk and finding.key != problem.key]
    if newcomers:
        subjects = [finding.diagnosis.short_subject or finding.subject for finding in newcomers]
        record(problem, Happening.SPREAD, Remark(text=words.listing(subjects)))
    problem.ways = list(dict.fromkeys([*problem.ways, *_ways(findings)]))[-KEPT_WAYS:]


def worsen(problem: Problem, findings: Sequence[Finding]) -> None:
    """That a cause breaks something more is no news, unless it has only now begun to hold up everybody's work."""
    blocking = [finding for finding in findings if finding.kind in _BLOCKING and not finding.hold]
    has_blocked = WORSE in problem.ways or problem.kind in _BLOCKING or any(each.problem_id for each in blocking)
    if has_blocked or not any(_is_fresh(problem, finding) for finding in blocking):
        return

    is_later = min(map(_blocking_since, blocking)) - problem.began_at > WORSE_AFTER
    if is_later or problem.is_silenced:
        problem.fingerprint = WORSE
        problem.ways = [*problem.ways, WORSE]
        problem.changed_at = timezone.now()
    if problem.is_silenced:
        undo(problem, Remark(text="It now breaks the default branch or pull requests."))


def _is_fresh(problem: Problem, finding: Finding) -> bool:
    is_old = is_old_news(finding.kind, finding.repository_id, finding.evidence_at)
    return problem.repository.is_fresh(finding.evidence_at) and not is_old


def _blocking_since(finding: Finding) -> datetime:
    """A broken test's spell may have begun in the nightly, while pushes still passed."""
    if finding.kind != FindingKind.BROKEN:
        return finding.began_at

    failures = TestFailure.objects.filter(
        test__in=[test.id for test in finding.diagnosis.tests],
        session__at__gte=finding.began_at,
        session__run__on_default=True,
    )
    outside_nightlies = failures.exclude(session__run__event="schedule")
    return outside_nightlies.aggregate(first=Min("session__at"))["first"] or finding.began_at


def _fails_other_tests(finding: Finding, problem: Problem) -> bool:
    return set(finding.diagnosis.tests).isdisjoint(problem.diagnosis.tests) and bool(finding.diagnosis.tests)


def _fail_in_new_way(problem: Problem, finding: Finding, is_other_trouble: bool) -> None:
    problem.fingerprint = finding.fingerprint
    problem.changed_at = timezone.now()
    record(problem, Happening.CHANGED, Remark(text=finding.diagnosis.error or finding.diagnosis.title.en))

    # Whoever muted a flake did not mean a test that is broken, and whoever muted one error did not mean another.
    if problem.is_silenced and (problem.silence == Silence.ACKNOWLEDGED or is_other_trouble):
        undo(problem, Remark(text="It fails in a new way."))


def end(problem: Problem, joined: Problem | None) -> None:
    last = problem.findings.filter(is_open=False).order_by("-changed_at", "has_recovered").first()
    if joined:
        problem.ending = Ending.JOINED
    elif last and not last.has_recovered:
        problem.ending = Ending.WITHDRAWN
        problem.diagnosis = replace(problem.diagnosis, why_closed=last.diagnosis.why_closed)
    else:
        problem.ending = Ending.RECOVERED  # with no finding left, its subject has since broken anew

    problem.is_open = False
    problem.joined = joined
    problem.changed_at = timezone.now()
    problem.evidence_at = last.evidence_at if last else problem.changed_at
    if last and last.hold == Hold.INTENDED:
        problem.hold = last.hold  # its history already says who accepted it
    else:
        record(
            problem, Happening(problem.ending), Remark(text=joined.title if joined else problem.diagnosis.why_closed.en)
        )
    Problem.objects.filter(pk=problem.pk, silence=Silence.ACKNOWLEDGED).update(silence="", silent_until=None)


def recovered_parts(problem: Problem) -> list[Finding]:
    """Those that ended it, and the earlier ones that have not since broken for another cause."""
    parts = list(problem.findings.filter(is_open=False, has_recovered=True, changed_at__gte=problem.openings[-1]))
    last_at = max((part.changed_at for part in parts), default=None)
    troubled = Finding.objects.filter(repository_id=problem.repository_id, is_open=True)
    troubled_subjects = set(troubled.values_list("subject", flat=True))
    red_nightlies = set(troubled.filter(kind=FindingKind.NIGHTLY).values_list("workflow", flat=True))

    def is_still_well(part: Finding) -> bool:
        is_red_again = part.kind == FindingKind.NIGHTLY and part.workflow in red_nightlies
        return not is_red_again and part.subject not in troubled_subjects

    return [part for part in parts if part.changed_at == last_at or is_still_well(part)]


def _ways(findings: Sequence[Finding]) -> list[str]:
    return list(dict.fromkeys(finding.fingerprint for finding in findings))
